#include "compiler/loops/llvm/rom_functions.h"

#include <array>
#include <cmath>
#include <vector>

#include "compiler/loops/llvm/convert.h"
#include "core/scalar/table_functions.h"

namespace systola::loops {
namespace {

using enum DType;
using namespace table;

constexpr int kPositionMask = (1 << kPositionBits) - 1;

// One of c0, c1 and c2, for each segment of so many curves.
std::vector<int32_t> rom_words(Curve first, int curves, int coefficient) {
  std::vector<int32_t> all;
  for (int curve = 0; curve < curves; ++curve) {
    for (const Segment& s : rom(static_cast<Curve>(static_cast<int>(first) + curve)))
      all.push_back(std::array{s.c0, s.c1, s.c2}.at(coefficient));
  }
  return all;
}

// `c * t >> kOffsetBits`, in two parts that each fit 32 bits.
Number scaled(const Number& c, const Number& t) {
  constexpr int kLowBits = 12;
  const Number low = ((c & ((1 << kLowBits) - 1)) * t) >> kLowBits;
  return ((c >> kLowBits) * t + low) >> (kOffsetBits - kLowBits);
}

// Any position stays inside the ROMs. With `next`, which is 0 or 1, it may take the next curve.
Number evaluate(Curve curve, const Number& position, const std::optional<Number>& next = {}) {
  Number segment = (position.frozen() & kPositionMask) >> kOffsetBits;
  if (next) segment = segment + *next * (1 << kIndexBits);
  const auto word = [&](int i) {
    return look_up(fmt::format("lane_rom_{}_{}", static_cast<int>(curve), i),
                   rom_words(curve, next ? 2 : 1, i), segment);
  };
  const Number t = position & ((1 << kOffsetBits) - 1);
  return word(0) + scaled(word(1) + scaled(word(2), t), t);
}

Number exponent_of(const Number& x) {
  return ((x.as(i32) >> 23) & 0xff) - 127;
}

Number position_of(const Number& x) {
  return x.as(i32) << (kPositionBits - 23);
}

// A positive value from a ROM times 2^exponent, flushed below the normal range.
Number pack(const Number& value, const Number& exponent) {
  const Number bits = value.to(f32).as(i32);
  const Number shift = exponent - kValueBits;
  const Number biased = (bits >> 23) + shift;
  return choose(biased < 1, 0, choose(biased > 254, kInfinity, (bits + (shift << 23)).as(f32)));
}

Number rom_exp(const Number& x) {
  const Number bounded = clamp_number(intrinsic("fabs", {x}), 0, 127);
  const Number significand = (bounded.as(u32) & 0x7fffff) | 0x800000;
  const Number shift = at_most(23 + 31 - kPositionBits - exponent_of(bounded), 63);
  const Number magnitude = (significand.to(u64) * kLog2E) >> shift.as(u32).to(u64);
  const Number power = choose(x < 0, -magnitude, magnitude);
  return pack(evaluate(Curve::exp2, power.to(i32)), (power >> kPositionBits).to(i32));
}

// The sum has 35 bits, so float64 holds it exactly.
Number rom_log(const Number& x) {
  const Number sum = exponent_of(x).to(f64) * kLn2 + evaluate(Curve::log, position_of(x)).to(f64);
  const Number finite = sum.to(f32) * std::ldexp(1.0, -kValueBits);
  return choose(x == 0, -kInfinity, choose(x == kInfinity, x, finite));
}

Number rom_recip(const Number& x) {
  const Number finite = pack(evaluate(Curve::recip, position_of(x)), -exponent_of(x));
  return with_sign(choose(x == 0, kInfinity, finite), x);
}

// The curve for an odd exponent follows that for an even one.
Number root_mantissa(Curve even, const Number& x) {
  return evaluate(even, position_of(x), exponent_of(x).frozen() & 1);
}

Number rom_rsqrt(const Number& x) {
  const Number finite = pack(root_mantissa(Curve::rsqrt_even, x), -(exponent_of(x) >> 1));
  return choose(x == 0, with_sign(Number(kInfinity).like(x), x), choose(x == kInfinity, 0, finite));
}

Number rom_sqrt(const Number& x) {
  const Number finite = pack(root_mantissa(Curve::sqrt_even, x), exponent_of(x) >> 1);
  return choose((x == 0) | (x == kInfinity), x, finite);
}

// The product has at most 53 bits, so it too is rounded only once.
Number saturating(const Number& x, Curve curve, int range_bits) {
  const int range = 1 << range_bits;
  const Number magnitude = clamp_number(intrinsic("fabs", {x}), 0, range);
  const Number position = (magnitude * (1 << (kPositionBits - range_bits))).to(i32);
  const Number ratio = evaluate(curve, position).to(f64) * std::ldexp(1.0, -kValueBits);
  const Number inside = at_most((ratio * magnitude.to(f64)).to(f32), 1);
  return with_sign(choose(magnitude < range, inside, 1), x);
}

}  // namespace

Number rom_function(ScalarOp op, const Number& x) {
  switch (op) {
    case ScalarOp::log: return choose(x >= 0, rom_log(x), kNan);
    case ScalarOp::sqrt: return choose(x >= 0, rom_sqrt(x), kNan);
    case ScalarOp::rsqrt: return choose(x >= 0, rom_rsqrt(x), kNan);
    case ScalarOp::exp: return choose(is_nan(x), x, rom_exp(x));
    case ScalarOp::recip: return choose(is_nan(x), x, rom_recip(x));
    case ScalarOp::erf: return choose(is_nan(x), x, saturating(x, Curve::erf_over_x, 2));
    default: return choose(is_nan(x), x, saturating(x, Curve::tanh_over_x, 3));
  }
}

}  // namespace systola::loops
