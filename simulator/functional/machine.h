// The NPU's on-chip state while one program runs, and what each instruction does to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "isa/program.h"
#include "simulator/functional/matrix.h"
#include "simulator/functional/on_chip_memory.h"
#include "simulator/functional/vector_unit.h"

namespace systola::sim {

// Instructions are named by their index in the program, which must outlive the machine.
class Machine {
 public:
  explicit Machine(const isa::Program& program);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  // Only DMA instructions touch `dram`.
  void execute(int64_t index, std::span<std::byte> dram);
  // The table row that step `step` of a `gather` reads. Throws a ProgramFault if there is none.
  int64_t gathered_row(int64_t index, int64_t step) const;

  OnChipMemory& memory() { return memory_; }

 private:
  void execute_dma(int64_t index, isa::Semantics semantics, std::span<std::byte> dram);

  const isa::Program& program_;
  OnChipMemory memory_;
  MatrixScratch matrix_scratch_;
  VectorUnit vector_unit_;
};

}  // namespace systola::sim
