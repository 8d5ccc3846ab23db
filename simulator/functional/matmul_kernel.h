// The int8 matrix product, compiled for several instruction sets and chosen at run time.
#pragma once

#include <string_view>

#include "simulator/functional/matrix.h"

namespace systola::sim {

// Adds the first batch of a `matmul`, or with `transposed` of a `matmul_t`, to the accumulator.
void add_matmul(const isa::Matrix& matrix, bool transposed, OnChipMemory& memory,
                MatrixScratch& scratch);

std::string_view matmul_target_name();

}  // namespace systola::sim
