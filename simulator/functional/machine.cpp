#include "simulator/functional/machine.h"

#include <cstring>

#include "isa/derived.h"
#include "isa/footprint.h"

namespace systola::sim {

Machine::Machine(const isa::Program& program, WriteLog* writes)
    : program_(program),
      writes_(writes),
      memory_(program.hardware.config()),
      matrix_unit_(program.hardware.config(), memory_),
      vector_unit_(memory_) {}

void Machine::execute(int64_t index, std::span<std::byte> dram) {
  const isa::Instruction& instruction = program_.instructions[index];
  const isa::InstructionSpec& spec = program_.hardware.spec(instruction);
  if (instruction.is_skipped || awaited_by(instruction) != nullptr) return;
  if (const auto* matrix = std::get_if<isa::Matrix>(&instruction.fields)) {
    matrix_unit_.execute(program_.hardware, spec.semantics, *matrix);
    if (writes_ != nullptr) log_sums(index);
  } else if (const auto* vector = std::get_if<isa::Vector>(&instruction.fields)) {
    try {
      vector_unit_.execute(spec, *vector);
    } catch (const ProgramFault& fault) {
      throw ProgramFault(fmt::format("{}: {}", isa::describe(program_, index), fault.what()));
    }
    if (writes_ != nullptr) log_results(index, *vector);
  } else {
    execute_dma(index, spec.engine, dram);
  }
}

void Machine::log_sums(int64_t index) {
  const int64_t row_bytes = 4 * memory_.cols();
  for (const isa::Access& rows : isa::footprint(program_.hardware, program_.instructions[index])) {
    if (!rows.writes) continue;
    log_write(index, rows.begin * row_bytes, memory_.accumulator(rows.begin),
              (rows.end - rows.begin) * row_bytes);
  }
}

void Machine::log_results(int64_t index, const isa::Vector& vector) {
  if (vector.suspend) return;
  const isa::Stream& result = vector.result;
  const int64_t run_bytes = result_channels(vector) * size_bytes(result.type);
  for (int64_t y = 0; y < vector.first.out_height; ++y) {
    for (int64_t x = 0; x < vector.first.out_width; ++x) {
      const int64_t address = result.address + y * result.y_stride + x * result.x_stride;
      log_write(index, address, memory_.scratchpad(address), run_bytes);
    }
  }
}

int64_t Machine::dram_step(int64_t index, int64_t step) const {
  const isa::Instruction& instruction = program_.instructions[index];
  const auto look_up = code_of(program_.hardware.spec(instruction).semantics).dma->dram_step;
  if (look_up == nullptr) return step;
  try {
    return look_up(std::get<isa::Dma>(instruction.fields), step, memory_.scratchpad(0));
  } catch (const ProgramFault& fault) {
    throw ProgramFault(fmt::format("{}: {}", isa::describe(program_, index), fault.what()));
  }
}

void Machine::execute_dma(int64_t index, isa::Engine engine, std::span<std::byte> dram) {
  const auto& dma = std::get<isa::Dma>(program_.instructions[index].fields);
  const auto& [inner, middle, outer] = dma.loops;
  for (int64_t i = 0; i < outer.count; ++i) {
    const int64_t step = dram_step(index, i);
    for (int64_t j = 0; j < middle.count; ++j) {
      const int64_t dram_base =
          dma.dram_address + step * outer.dram_stride + j * middle.dram_stride;
      const int64_t scratchpad_base =
          dma.scratchpad_address + i * outer.scratchpad_stride + j * middle.scratchpad_stride;
      for (int64_t k = 0; k < inner.count; ++k) {
        std::byte* off_chip = dram.data() + (dram_base + k * inner.dram_stride);
        std::byte* on_chip = memory_.scratchpad(scratchpad_base + k * inner.scratchpad_stride);
        if (engine == isa::Engine::store) {
          std::memcpy(off_chip, on_chip, dma.run_bytes);
          log_write(index, off_chip - dram.data(), off_chip, dma.run_bytes);
        } else {
          std::memcpy(on_chip, off_chip, dma.run_bytes);
          log_write(index, on_chip - memory_.scratchpad(0), on_chip, dma.run_bytes);
        }
      }
    }
  }
}

std::deque<Machine> machines_for(const isa::Program& program, WriteLog* writes) {
  std::deque<Machine> machines;
  while (std::ssize(machines) < program.hardware.config().cores)
    machines.emplace_back(program, writes);
  return machines;
}

}  // namespace systola::sim
