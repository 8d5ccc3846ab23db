// The int8 matrix product by AVX-512 VNNI, which multiplies the bytes as they are.
#pragma once

#include "simulator/functional/matmul_kernel.h"

namespace systola::sim {

bool has_byte_kernel();
// As `add_matmul`, of weights in the scratchpad.
void add_byte_matmul(const isa::Matrix& matrix, bool transposed, OnChipMemory& memory,
                     MatrixScratch& scratch);

}  // namespace systola::sim
