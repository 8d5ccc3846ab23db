// The int8 matrix product, compiled for several instruction sets and chosen at run time.
#pragma once

#include <string_view>
#include <vector>

#include "isa/instruction.h"
#include "simulator/functional/on_chip_memory.h"

namespace systola::sim {

// Whether this processor has byte_kernel.h. The answer is kept here, where a test may change it.
bool& uses_byte_kernel();

// Buffers that outlive an instruction only so that the next need not allocate them.
struct MatrixScratch {
  std::vector<int16_t> data;
  std::vector<int32_t> weight_pairs;
  std::vector<uint32_t> sums;
  std::vector<std::byte> bytes;
};

// By default they are in the scratchpad, as `matmul` has them.
struct WeightSource {
  bool transposed = false;
  const int16_t* values = nullptr;  // as [depth][channels], with 16 to spare at the end
};

// Adds the first batch of a dense product to the accumulator.
void add_matmul(const isa::Matrix& matrix, WeightSource weights, OnChipMemory& memory,
                MatrixScratch& scratch);

std::string_view matmul_target_name();

}  // namespace systola::sim
