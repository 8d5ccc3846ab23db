// A core's on-chip state while one program runs, and what each instruction does to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>

#include "isa/program/program.h"
#include "simulator/functional/matrix.h"
#include "simulator/functional/on_chip_memory.h"
#include "simulator/functional/vector_unit.h"
#include "simulator/write_log.h"

namespace systola::sim {

// Instructions are named by their index in the program, which must outlive the machine.
class Machine {
 public:
  explicit Machine(const isa::Program& program, WriteLog* writes = nullptr);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  // Only DMA instructions touch `dram`.
  void execute(int64_t index, std::span<std::byte> dram);
  // The step that the outermost loop of a transfer takes in DRAM. It may throw a ProgramFault.
  int64_t dram_step(int64_t index, int64_t step) const;

  void log_write(int64_t index, int64_t address, const void* data, int64_t size_bytes) {
    if (writes_ == nullptr) return;
    writes_->record(index, address,
                    {static_cast<const std::byte*>(data), static_cast<size_t>(size_bytes)});
  }

  OnChipMemory& memory() { return memory_; }

 private:
  void execute_dma(int64_t index, isa::Engine engine, std::span<std::byte> dram);
  void log_sums(int64_t index);
  void log_results(int64_t index, const isa::Vector& vector);

  const isa::Program& program_;
  WriteLog* writes_;
  OnChipMemory memory_;
  MatrixUnit matrix_unit_;
  VectorUnit vector_unit_;
};

// One for each core.
std::deque<Machine> machines_for(const isa::Program& program, WriteLog* writes);

}  // namespace systola::sim
