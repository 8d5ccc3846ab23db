#include "isa/program/invocation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.h"

namespace systola::isa {
namespace {

template <class Named>
std::vector<std::string> names_in(const std::vector<Named>& all) {
  std::vector<std::string> names;
  for (const Named& one : all) names.push_back(one.name);
  return names;
}

size_t find_entry(const Program& program, const std::string& name) {
  const std::vector<std::string> names = names_in(program.entries);
  if (name.empty() && names.size() == 1) return 0;
  if (name.empty()) refuse("the program has the entry points {}; choose with --entry", join(names));
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    refuse("the program has no entry point '{}' (it has {})", name,
           names.empty() ? "none" : join(names));
  }
  return found - names.begin();
}

std::vector<int64_t> register_values(const Program& program, const Invocation& invocation) {
  const std::vector<std::string> names = names_in(program.arguments);
  for (const auto& [name, value] : invocation.arguments) {
    if (std::ranges::count(names, name) > 0) continue;
    refuse("the program has no argument '{}' (it has {})", name,
           names.empty() ? "none" : join(names));
  }
  std::vector<int64_t> values;
  for (const auto& [name, min, max] : program.arguments) {
    const auto given = invocation.arguments.find(name);
    if (given == invocation.arguments.end()) {
      refuse("the program needs --argument {}=N, from {} to {}", name, min, max);
    }
    if (given->second < min || given->second > max) {
      refuse("the argument '{}' is {}, but must be from {} to {}", name, given->second, min, max);
    }
    values.push_back(given->second);
  }
  return values;
}

void apply_affines(Instruction& instruction, const std::vector<int64_t>& values) {
  for (const Affine& affine : instruction.affines) {
    if (affine.sets == AffineField::none) continue;
    const int64_t amount = (values[affine.argument] - affine.from) * affine.scale;
    int64_t* field = field_of(instruction, affine.sets);
    if (affine.sets == AffineField::dram_address) {
      *field += amount;
    } else if (amount <= 0) {
      instruction.is_skipped = true;
    } else if (field != nullptr) {
      *field = std::min(*field, amount);
    }
  }
}

double count_products(const Instruction& instruction) {
  const auto* matrix = std::get_if<Matrix>(&instruction.fields);
  if (matrix == nullptr || instruction.is_skipped) return 0;
  return static_cast<double>(count_positions(matrix->data) * count_taps(matrix->data)) *
         static_cast<double>(matrix->depth * matrix->channels) *
         static_cast<double>(matrix->batches);
}

// With the layers from the first that it uses to the last.
void take_code(const Program& program, InstructionRange range, Program& run) {
  run.instructions.assign(program.instructions.begin() + range.first,
                          program.instructions.begin() + range.end);
  run.instruction_layers.assign(program.instruction_layers.begin() + range.first,
                                program.instruction_layers.begin() + range.end);
  run.code_address += range.first * program.hardware.config().instruction_bytes;
  if (program.entries.empty() || run.instructions.empty()) {
    if (program.entries.empty()) run.layers = program.layers;
    return;
  }
  const auto [first, last] = std::ranges::minmax(run.instruction_layers);
  run.layers.assign(program.layers.begin() + first, program.layers.begin() + last + 1);
  for (int32_t& layer : run.instruction_layers) layer -= first;
}

}  // namespace

InstructionRange range_of(const Program& program, size_t entry) {
  const bool is_last = entry + 1 == program.entries.size();
  return {
      program.entries[entry].first_instruction,
      is_last ? std::ssize(program.instructions) : program.entries[entry + 1].first_instruction};
}

std::vector<InstructionRange> ranges_of(const Program& program) {
  if (program.entries.empty()) return {{0, std::ssize(program.instructions)}};
  std::vector<InstructionRange> ranges;
  for (size_t i = 0; i < program.entries.size(); ++i) ranges.push_back(range_of(program, i));
  return ranges;
}

std::vector<int64_t> core_starts(const Program& program, InstructionRange range) {
  std::vector<int64_t> starts(program.hardware.config().cores);
  for (int64_t i = range.first; i < range.end; ++i) ++starts.at(program.instructions[i].core);
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), int64_t{0});
  return starts;
}

std::vector<int64_t> code_addresses(const Program& program) {
  const int64_t word_bytes = program.hardware.config().instruction_bytes;
  std::vector<int64_t> addresses;
  addresses.reserve(program.instructions.size());
  for (const InstructionRange range : ranges_of(program)) {
    std::vector<int64_t> next = core_starts(program, range);
    for (int64_t i = range.first; i < range.end; ++i) {
      const int64_t place = range.first + next[program.instructions[i].core]++;
      addresses.push_back(program.code_address + place * word_bytes);
    }
  }
  return addresses;
}

int64_t* field_of(Instruction& instruction, AffineField field) {
  using enum AffineField;
  if (auto* dma = std::get_if<Dma>(&instruction.fields)) {
    switch (field) {
      case dram_address: return &dma->dram_address;
      case run_bytes: return &dma->run_bytes;
      case count0: return &dma->loops[0].count;
      case count1: return &dma->loops[1].count;
      case count2: return &dma->loops[2].count;
      default: return nullptr;
    }
  }
  auto* matrix = std::get_if<Matrix>(&instruction.fields);
  auto* vector = std::get_if<Vector>(&instruction.fields);
  Window& window = matrix != nullptr ? matrix->data : vector->first;
  switch (field) {
    case out_height: return &window.out_height;
    case out_width: return &window.out_width;
    case depth: return matrix != nullptr ? &matrix->depth : nullptr;
    case channels: return matrix != nullptr ? &matrix->channels : &vector->channels;
    default: return nullptr;
  }
}

Program specialize(const Program& program, const Invocation& invocation) {
  Program run{.hardware = program.hardware,
              .dram_bytes = program.dram_bytes,
              .code_address = program.code_address,
              .constants = program.constants,
              .inputs = program.inputs,
              .outputs = program.outputs,
              .timing_only = program.timing_only,
              .state = program.state};
  InstructionRange range{0, std::ssize(program.instructions)};
  if (!program.entries.empty() || !invocation.entry.empty()) {
    const size_t entry = find_entry(program, invocation.entry);
    range = range_of(program, entry);
    run.inputs = program.entries[entry].inputs;
    run.outputs = program.entries[entry].outputs;
  }
  run.argument_values = register_values(program, invocation);
  take_code(program, range, run);
  // A layer's MACs shrink as its products do.
  std::vector<double> before(run.layers.size());
  std::vector<double> after(run.layers.size());
  for (size_t i = 0; i < run.instructions.size(); ++i) {
    before[run.instruction_layers[i]] += count_products(run.instructions[i]);
    apply_affines(run.instructions[i], run.argument_values);
    after[run.instruction_layers[i]] += count_products(run.instructions[i]);
  }
  for (size_t l = 0; l < run.layers.size(); ++l) {
    int64_t& macs = run.layers[l].macs;
    if (after[l] < before[l]) macs = std::llround(static_cast<double>(macs) * after[l] / before[l]);
  }
  return run;
}

}  // namespace systola::isa
