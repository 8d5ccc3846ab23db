#include "simulator/ptx/temporaries.h"

namespace systola::sim::ptx {
namespace {

struct Life {
  enum class Kind : uint8_t { unused, temporary, lasting, input };
  Kind kind = Kind::unused;
  size_t block = 0;
  size_t last = 0;  // instruction
  bool placed = false;
  RowId row = 0;
};

// Calls `visit(row, is_overwritten)`, for what the instruction reads first.
template <class F>
void for_rows(Instruction& instruction, F visit) {
  if (instruction.guarded) visit(instruction.guard, false);
  for (int i = instruction.operands - 1; i >= 0; --i) {
    visit(instruction.rows[i], i < instruction.results && !instruction.guarded);
  }
}

std::vector<Life> find_lives(Kernel& kernel) {
  std::vector<bool> is_target(kernel.code.size());
  for (const Instruction& instruction : kernel.code) {
    if (instruction.flow == Flow::branch) is_target[instruction.setting] = true;
  }
  // A branch out of a block does no harm: only a label lets a thread in past the first write.
  std::vector<Life> lives(kernel.rows);
  size_t block = 0;
  for (size_t i = 0; i < kernel.code.size(); ++i) {
    if (is_target[i]) ++block;
    for_rows(kernel.code[i], [&](RowId row, bool is_overwritten) {
      Life& life = lives[row];
      if (life.kind == Life::Kind::unused && is_overwritten) {
        life = {Life::Kind::temporary, block};
      } else if (life.kind == Life::Kind::unused || life.block != block) {
        life.kind = Life::Kind::lasting;
      }
      life.last = i;
    });
  }
  for (const auto& [input, row] : kernel.inputs) lives[row].kind = Life::Kind::input;
  return lives;
}

}  // namespace

void share_temporaries(Kernel& kernel) {
  std::vector<Life> lives = find_lives(kernel);
  RowId rows = 0;
  for (Life& life : lives) {
    if (life.kind == Life::Kind::lasting) life.row = rows++;
  }
  kernel.poisoned_rows = rows;
  for (auto& [input, row] : kernel.inputs) row = lives[row].row = rows++;

  std::vector<RowId> spare;
  std::vector<RowId> ended;
  for (size_t i = 0; i < kernel.code.size(); ++i) {
    for_rows(kernel.code[i], [&](RowId& row, bool /*is_overwritten*/) {
      Life& life = lives[row];
      if (life.kind == Life::Kind::temporary && !life.placed) {
        if (spare.empty()) spare.push_back(rows++);
        life.row = spare.back();
        life.placed = true;
        spare.pop_back();
      }
      if (life.kind == Life::Kind::temporary && life.last == i) {
        ended.push_back(life.row);
        life.kind = Life::Kind::unused;
      }
      row = life.row;
    });
    spare.insert(spare.end(), ended.begin(), ended.end());
    ended.clear();
  }
  kernel.rows = rows;
}

}  // namespace systola::sim::ptx
