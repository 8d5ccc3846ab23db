// Bounds and conversions of generated numbers, in forms that every target vectorises.
#pragma once

#include <limits>

#include "compiler/loops/llvm/number.h"

namespace systola::loops {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// Added to a small number, these round it to a whole one, which the low bits then hold.
constexpr double kFloatRounder = 0x1.8p23;
constexpr double kDoubleRounder = 0x1.8p52;

// One instruction each. They pass on a NaN in `x`. `bound` is no NaN.
Number at_least(const Number& x, const Number& bound);
Number at_most(const Number& x, const Number& bound);
// Gives `low` for NaN.
Number clamp_number(const Number& x, const Number& low, const Number& high);
// `magnitude`, a float32 whose sign bit is clear, with the sign of `x`.
Number with_sign(const Number& magnitude, const Number& x);

// As `cast_elements`.
Number convert(const Number& x, DType to);
// The byte for a float32, which is within the type's range once the zero point is added.
Number nearest_code(const Number& bounded, DType type, int32_t zero_point);

}  // namespace systola::loops
