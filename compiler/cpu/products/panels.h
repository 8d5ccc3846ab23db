// Packs a product's weights in the order in which its register tiles read them: at compile time if
// they are constant, and by a kernel if not.
#pragma once

#include "compiler/cpu/products/gemm.h"

namespace systola::cpu {

// The type of a packed weight, and what packing subtracts from it.
DType panel_type(const Gemm& gemm);
int32_t packed_zero_point(const Gemm& gemm);

// Gives axes of batch, panel, depth / group, column in the panel, and depth % group. Whatever pads
// the last depth axis and the last panel is 0.
loops::Value pack_panels(Schedules& schedules, const Gemm& gemm, int64_t panel_columns);

}  // namespace systola::cpu
