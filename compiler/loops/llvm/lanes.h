// The arithmetic of core/lanes.h as generated code, to the bit.
#pragma once

#include "compiler/loops/llvm/number.h"

namespace systola::loops {

// `to_lanes` of each input, the expression, and `from_lanes`. All types are lane types.
Number emit_lanes(const Site& site, const Expr& expr, const graph::LaneConversion& conversion,
                  std::span<const Number> inputs, DType result_type);

}  // namespace systola::loops
