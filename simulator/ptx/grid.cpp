#include "simulator/ptx/grid.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/error.h"
#include "simulator/ptx/simd.h"

namespace systola::sim::ptx {
namespace {

// Lanes of a warp that are at the same instruction. The earliest path runs first, and so catches up
// with the others where the code joins again.
struct Path {
  uint32_t next = 0;
  Mask lanes = 0;
  bool waits = false;  // for other threads, at a barrier, a shuffle or an mma
};

struct Warp {
  std::vector<Row> rows;
  int first_thread = 0;
  Mask present = 0;
  Mask live = 0;
  std::vector<Path> paths;

  void add(Path path) {
    if (path.lanes == 0) return;
    const auto same = std::ranges::find(paths, path.next, &Path::next);
    if (same == paths.end()) return paths.push_back(path);
    same->lanes |= path.lanes;
    same->waits = false;
  }
};

// The lanes that a shuffle or an mma waits for.
Mask named_lanes(const Instruction& instruction, const Warp& warp, Mask arrived) {
  if (instruction.flow == Flow::mma) return kAllLanes;
  const Row& members = warp.rows[instruction.rows[instruction.operands - 1]];
  Mask named = 0;
  for_lanes(arrived, [&](int lane) { named |= members[lane]; });
  return named & warp.present;
}

void compute_some(const Instruction& instruction, Row* rows, Context& context, Mask lanes) {
  std::array<Row, 4> before;
  for (int i = 0; i < instruction.results; ++i) before[i] = rows[instruction.rows[i]];
  instruction.run(instruction, rows, context);
  for (int i = 0; i < instruction.results; ++i) {
    Row& row = rows[instruction.rows[i]];
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint32_t kept = (lanes & kLaneBit[lane]) == 0 ? ~0U : 0;
      row[lane] = (row[lane] & ~kept) | (before[i][lane] & kept);
    }
  }
}

// Runs a path until it splits, ends, waits, or reaches `stop`, and hands its lanes back to the
// warp. `at` is where to report a fault.
void follow(const Instruction* code, Warp& warp, Path path, uint32_t stop, int64_t budget,
            Context& context, const Instruction*& at) {
  Row* rows = warp.rows.data();
  int64_t steps = 0;
  const auto leave = [&](Path some, Path others) {
    warp.add(some);
    warp.add(others);
    context.counts.warp_instructions += steps;
    context.counts.thread_instructions += steps * std::popcount(path.lanes);
  };
  while (path.next < stop) {
    const Instruction& instruction = code[path.next++];
    ++steps;
    Mask active = path.lanes;
    if (instruction.guarded) {
      const Row& guard = rows[instruction.guard];
      const Mask holds = lanes_where([&](int lane) { return (guard[lane] & 1) != 0; });
      active &= instruction.guard_negated ? ~holds : holds;
      if (active == 0) continue;
    }
    if (instruction.flow == Flow::compute) [[likely]] {
      if (active == warp.live) {
        instruction.run(instruction, rows, context);
      } else {
        compute_some(instruction, rows, context, active);
      }
      continue;
    }
    at = &instruction;
    context.active = active;
    const Path passing = {path.next, path.lanes & ~active};
    const Path waiting = {path.next - 1, active, true};
    switch (instruction.flow) {
      case Flow::branch:
        if (steps > budget) {
          throw LaneFault{std::countr_zero(active),
                          "the block has used up its budget of instructions, and seems to hang"};
        }
        if (passing.lanes != 0) return leave({instruction.setting, active}, passing);
        path.next = instruction.setting;
        break;
      case Flow::exit: warp.live &= ~active; return leave({}, passing);
      case Flow::trap: throw LaneFault{std::countr_zero(active), "it reached a trap"};
      case Flow::barrier: return leave(waiting, passing);
      case Flow::shuffle:
      case Flow::mma:
        if ((named_lanes(instruction, warp, active) & ~active) != 0) return leave(waiting, passing);
        [[fallthrough]];
      default: instruction.run(instruction, rows, context);
    }
  }
  leave(path, {});
}

class Runner {
 public:
  Runner(const Grid& grid, Context& context)
      : grid_(grid), context_(context), warps_(ceil_div(grid.threads, kLanes)) {
    int first_thread = 0;
    for (Warp& warp : warps_) {
      warp.first_thread = std::exchange(first_thread, first_thread + kLanes);
      warp.present = kAllLanes >> std::max(first_thread - grid.threads, 0);
      warp.rows.resize(grid.kernel.rows);
      for (const auto& [input, row] : grid.kernel.inputs) {
        for (int lane = 0; lane < kLanes; ++lane) {
          warp.rows[row][lane] = input_value(input, warp.first_thread + lane);
        }
      }
    }
  }

  void run_block(int64_t block) {
    block_ = block;
    last_instruction_ = context_.counts.warp_instructions + grid_.block_budget_instructions;
    start_block();
    do {
      for (Warp& warp : warps_) run_warp(warp);
    } while (pass_barrier());
  }

 private:
  uint32_t input_value(Input input, int thread) const {
    switch (input.kind) {
      case Input::Kind::constant: return input.value;
      case Input::Kind::parameter: return grid_.parameters[input.value / 2] >> input.value % 2 * 32;
      case Input::Kind::thread: return thread;
      case Input::Kind::lane: return thread % kLanes;
      case Input::Kind::threads: return grid_.threads;
      case Input::Kind::block: return block_;
      case Input::Kind::blocks: return grid_.blocks;
    }
    fail_assertion("a known input", __FILE__, __LINE__);
  }

  void start_block() {
    const Kernel& kernel = grid_.kernel;
    const auto block_row = kernel.inputs.find({Input::Kind::block});
    for (Warp& warp : warps_) {
      for (RowId row = 0; row < kernel.poisoned_rows; ++row) warp.rows[row].fill(kPoison);
      if (block_row != kernel.inputs.end()) warp.rows[block_row->second].fill(block_);
      warp.live = warp.present;
      warp.paths = {{0, warp.present}};
    }
    for (Region* variable : grid_.variables) {
      if (variable->space == Space::local) poison(variable->bytes);
      if (variable->space == Space::shared) variable->history.start_block(variable->size_bytes);
    }
  }

  // Until each of its lanes has ended or waits at a barrier.
  void run_warp(Warp& warp) {
    const Instruction* code = grid_.kernel.code.data();
    const auto order = [](const Path& path) { return path.waits ? UINT32_MAX : path.next; };
    const Instruction* at = code;
    context_.first_thread = warp.first_thread;
    while (!warp.paths.empty()) {
      std::ranges::sort(warp.paths, std::greater<>(), order);
      const Path path = warp.paths.back();
      if (path.waits) break;
      warp.paths.pop_back();
      const uint32_t stop = warp.paths.empty() ? UINT32_MAX : order(warp.paths.back());
      try {
        follow_(code, warp, path, stop, last_instruction_ - context_.counts.warp_instructions,
                context_, at);
      } catch (const LaneFault& lane_fault) {
        fault(*at, warp.first_thread + lane_fault.lane, lane_fault.rule);
      }
    }
    for (const Path& path : warp.paths) {
      const Instruction& instruction = code[path.next];
      if (instruction.flow == Flow::barrier) continue;
      const int absent = std::countr_zero(named_lanes(instruction, warp, path.lanes) & ~path.lanes);
      fault(instruction, warp.first_thread + std::countr_zero(path.lanes),
            fmt::format("a divergent {}: {}", instruction.flow == Flow::mma ? "mma" : "shfl",
                        whereabouts(warp, absent)));
    }
  }

  // False once every thread has ended.
  bool pass_barrier() {
    const auto first = std::ranges::find_if(warps_, [](const Warp& w) { return w.live != 0; });
    if (first == warps_.end()) return false;
    const Path arrived = first->paths[0];
    for (Warp& warp : warps_) {
      const auto here = std::ranges::find(warp.paths, arrived.next, &Path::next);
      const Mask absent = warp.present & ~(here == warp.paths.end() ? 0 : here->lanes);
      if (absent != 0) {
        fault(grid_.kernel.code[arrived.next],
              first->first_thread + std::countr_zero(arrived.lanes),
              "a divergent barrier: " + whereabouts(warp, std::countr_zero(absent)));
      }
      *here = {arrived.next + 1, warp.present};
    }
    for (Region* variable : grid_.variables) variable->history.pass_barrier();
    return true;
  }

  std::string whereabouts(const Warp& warp, int lane) const {
    const int thread = warp.first_thread + lane;
    for (const Path& path : warp.paths) {
      if ((path.lanes & kLaneBit[lane]) == 0) continue;
      return fmt::format("thread {} waits at line {}", thread, grid_.kernel.code[path.next].line);
    }
    return fmt::format("thread {} {}", thread,
                       thread < grid_.threads ? "has exited" : "is not in the block");
  }

  [[noreturn]] void fault(const Instruction& instruction, int thread,
                          const std::string& rule) const {
    throw ProgramFault(fmt::format("kernel {}, PTX line {}, block {}, thread {}: {}", grid_.name,
                                   instruction.line, block_, thread, rule));
  }

  const Grid& grid_;
  Context& context_;
  std::vector<Warp> warps_;
  int64_t block_ = 0;
  int64_t last_instruction_ = 0;  // that the block's budget allows, in the launch's count
  decltype(&follow) follow_ = fastest<follow>();
};

}  // namespace

void run_grid(const Grid& grid, Context& context) {
  Runner runner(grid, context);
  for (int64_t block = 0; block < grid.blocks; ++block) runner.run_block(block);
}

}  // namespace systola::sim::ptx
