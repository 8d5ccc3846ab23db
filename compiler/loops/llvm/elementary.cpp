#include "compiler/loops/llvm/elementary.h"

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "compiler/loops/llvm/convert.h"

namespace systola::loops::elementary {
namespace {

using enum DType;
using std::numbers::ln2;
using std::numbers::log2e;

// Minimax fits for the relative error of the function that uses them, lowest power first.
// 2 (e^r - 1) / r, for |r| <= ln(2) / 2
constexpr std::array kExp = {1.9999994, 0.999982953, 0.333352983, 0.0837963969, 0.0165793002};
// (2^r - 1) / r, for |r| <= 1 / 2
constexpr std::array kExp2 = {0.693147182,   0.240226492,   0.0555036739,
                              0.00961830746, 0.00133873895, 0.000153836547};
// log2(1 - erf(x)) / x, for x up to 4
constexpr std::array kErf = {-1.62790704,     -0.918444693,   -0.148321569,   0.0278522093,
                             -0.000265111186, -0.00182816724, 0.000557353836, -5.97538456e-05};
// (ln(1 + f) - f) / f^2, for 1 + f within a factor of sqrt(2) of 1
constexpr std::array kLog = {-0.499999911, 0.333339483, -0.250017852, 0.199621573,
                             -0.165700302, 0.149167627, -0.143098682, 0.0874053761};

// The first has so few bits that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e4p-1;
constexpr double kLn2Low = ln2 - kLn2High;

// 1 / pi in pieces of 28 bits, so that a float32 times a piece is exact in float64.
constexpr std::array kInversePi = {0x517cc1bp-28,  0x727220ap-56,  0x94fe13ap-84, 0xbe8fa9ap-112,
                                   0x6ee06dbp-140, 0x14acc9ep-168, 0x21c820fp-196};

Number multiply_add(const Number& a, const Number& b, const Number& c) {
  return intrinsic("fmuladd", {a, b, c});
}

Number polynomial(const Number& x, std::span<const double> coefficients) {
  Number sum = coefficients.back();
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = multiply_add(sum, x, coefficients[i]);
  return sum;
}

template <class Term>
Number series(const Number& x, int terms, Term term) {
  std::vector<double> coefficients;
  for (int k = 0; k < terms; ++k) coefficients.push_back(term(k));
  return polynomial(x, coefficients);
}

// `a * b` rounded to a whole number n, and 2^(n + offset), which is 0 just below the normal range.
struct Power {
  Number exponent;
  Number value;
};

Power nearest_power(const Number& a, const Number& b, int offset = 0) {
  const bool single = a.type() == f32;
  const double rounder = (single ? kFloatRounder + 127 : kDoubleRounder + 1023) + offset;
  const Number rounded = multiply_add(a, b, rounder);
  return {rounded - rounder, (single ? rounded.as(u32) << 23 : rounded.as(u64) << 52).as(a.type())};
}

// 2^(a * b) - 1, without cancellation near 0.
Number exp2_minus_one(const Number& a, const Number& b) {
  const auto [exponent, power] = nearest_power(a, b);
  const Number r = multiply_add(a, b, -exponent);
  return multiply_add(power, r * polynomial(r, kExp2), -(1 - power));
}

// A positive normal number as `mantissa * 2^exponent`, with the mantissa as near 1 as can be.
struct Split {
  Number mantissa;
  Number exponent;
};

Split split(const Number& x) {
  if (x.type() == f32) {
    const Number exponent = (x.as(i32) - 0x3f3504f3) >> 23;
    return {(x.as(i32) - (exponent << 23)).as(f32), exponent.to(f32)};
  }
  const Number exponent = (x.as(i64) - 0x3fe6a09e667f3bcd) >> 52;
  return {(x.as(i64) - (exponent << 52)).as(f64), exponent.to(i32).to(f64)};
}

// Mends a logarithm where `x` is not both positive and finite.
Number at_the_ends(const Number& logarithm, const Number& x) {
  const Number above_zero = choose(x < kInfinity, logarithm, x);
  return choose(x < 0, kNan, choose(x == 0, -kInfinity, above_zero));
}

// sin(|x| + pi * phase). Each piece of |x| / pi gives up its whole part before it is added, so the
// rest keeps its precision however large x is, and however near to a multiple of pi.
Number shifted_sine(const Number& x, double phase) {
  const Number magnitude = intrinsic("fabs", {x}).to(f64);
  Number rest = phase;
  Number half_turns = kDoubleRounder;
  for (const double piece : kInversePi) {
    const Number turns = magnitude * (piece / 2);
    rest = multiply_add(turns - intrinsic("rint", {turns}), 2, rest);
    const Number whole = intrinsic("rint", {rest});
    rest = rest - whole;
    half_turns = half_turns + whole;
  }
  const Number angle = rest * std::numbers::pi;
  const Number sine =
      angle * series(-(angle * angle), 8, [](int k) { return 1 / std::tgamma(2 * k + 2); });
  return (sine.as(u64) ^ (half_turns.as(u64) << 63)).as(f64).to(f32);
}

// Every float32 is a normal float64.
Number wide_log2(const Number& x) {
  const auto [mantissa, exponent] = split(x);
  const Number s = (mantissa - 1) / (mantissa + 1);
  const Number sum = series(s * s, 8, [](int k) { return 2 * log2e / (2 * k + 1); });
  return at_the_ends(multiply_add(s, sum, exponent), x);
}

Number wide_exp2(const Number& x) {
  const Number bounded = at_most(at_least(x, -200), 200);
  const auto [exponent, power] = nearest_power(bounded, 1);
  return power * series(bounded - exponent, 11,
                        [](int k) { return std::pow(ln2, k) / std::tgamma(k + 1); });
}

}  // namespace

// Half the power times twice the polynomial reaches both 0 and infinity with no test.
Number exp(const Number& x) {
  const Number bounded = at_most(at_least(x, -87.25), 89);
  const auto [exponent, half_power] = nearest_power(bounded, log2e, -1);
  const Number r = multiply_add(exponent, -kLn2Low, multiply_add(exponent, -kLn2High, bounded));
  return multiply_add(polynomial(r, kExp), r, 2) * half_power;
}

Number log(const Number& x) {
  const Number is_subnormal = x < 0x1p-126;
  auto [mantissa, exponent] = split(choose(is_subnormal, x * 0x1p23, x));
  exponent = choose(is_subnormal, exponent - 23, exponent);
  const Number f = mantissa - 1;
  const Number small = multiply_add(f * f, polynomial(f, kLog), exponent * kLn2Low) + f;
  return at_the_ends(multiply_add(exponent, kLn2High, small), x);
}

Number erf(const Number& x) {
  const Number magnitude = at_most(intrinsic("fabs", {x}), 4);
  return intrinsic("copysign", {exp2_minus_one(magnitude, polynomial(magnitude, kErf)), x});
}

Number tanh(const Number& x) {
  const Number grown = exp2_minus_one(at_most(at_least(x, -10), 10), 2 * log2e);
  return grown / (grown + 2);
}

Number sin(const Number& x) {
  return (shifted_sine(x, 0).as(u32) ^ (x.as(u32) & 0x80000000)).as(f32);
}

Number cos(const Number& x) {
  return shifted_sine(x, 0.5);
}

Number pow(const Number& x, const Number& y) {
  const Number base = intrinsic("fabs", {x});
  const Number magnitude = wide_exp2(y.to(f64) * wide_log2(base.to(f64))).to(f32);
  const Number is_fraction = intrinsic("rint", {y}) != y;
  const Number is_odd = (!is_fraction) & (intrinsic("rint", {y * 0.5}) != y * 0.5);
  Number result = choose((y == 0) | (base == 1), 1, magnitude);
  result = choose(is_odd, with_sign(result, x), result);
  return choose((x < 0) & (x > -kInfinity) & is_fraction, kNan, result);
}

}  // namespace systola::loops::elementary
