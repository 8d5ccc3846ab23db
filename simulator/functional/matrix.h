// Runs a MATRIX instruction, batch by batch.
#pragma once

#include "isa/hardware.h"
#include "isa/semantics/semantics.h"
#include "simulator/functional/matmul_kernel.h"

namespace systola::sim {

class MatrixUnit final : isa::Array {
 public:
  MatrixUnit(const isa::Config& config, OnChipMemory& memory) : config_(config), memory_(memory) {}

  void execute(const isa::Hardware& hardware, isa::Semantics semantics, const isa::Matrix& matrix);

 private:
  const std::byte* scratchpad(int64_t address) const override {
    return memory_.scratchpad(address);
  }
  uint32_t* accumulator(int64_t row) override { return memory_.accumulator(row); }
  void add_product(const isa::Matrix& batch, bool transposed) override {
    add_matmul(batch, {.transposed = transposed}, memory_, scratch_);
  }
  void add_product(const isa::Matrix& batch, const int16_t* weights) override {
    add_matmul(batch, {.values = weights}, memory_, scratch_);
  }
  const isa::Config& config() const override { return config_; }

  const isa::Config& config_;
  OnChipMemory& memory_;
  MatrixScratch scratch_;
};

}  // namespace systola::sim
