// The instructions that multiply bytes know no zero points, so sums of the operands make up for
// them:
//   sum (a - za)(w - zw) = sum a w - za sum (w - zw) - zw sum a
#pragma once

#include "compiler/cpu/products/gemm.h"

namespace systola::cpu {

// The int32 terms to add to the product of the bytes, each of the epilogue's shape. A constant one
// takes a constant bias in, and leaves the product without.
std::vector<loops::Value> zero_point_terms(Schedules& schedules, Gemm& gemm);
loops::Block add_terms(loops::KernelBuilder& kernel, std::span<const loops::Value> terms,
                       std::span<const loops::Index> position, const loops::Access& sum);

}  // namespace systola::cpu
