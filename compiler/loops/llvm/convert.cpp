#include "compiler/loops/llvm/convert.h"

#include <cmath>

namespace systola::loops {
namespace {

using enum DType;

constexpr int kRebias = 112 << 23;  // from float16's exponent to float32's

// Without the instructions LLVM would call its own runtime library, which users do not link.
Number from_half(const Number& half) {
  if (half.site().target.has_float16) return half.to(f32);
  const Number bits = half.as(u16).to(i32);
  const Number magnitude = bits & 0x7fff;
  const Number normal = (magnitude << 13) + kRebias;
  const Number large = choose(magnitude > 0x7bff, normal | 0x7f800000, normal);
  const Number single = choose(magnitude < 0x400, (magnitude.to(f32) * 0x1p-24).as(i32), large);
  return (single | ((bits & 0x8000) << 16)).as(f32);
}

Number to_half(const Number& x) {
  if (x.site().target.has_float16) return x.to(f16);
  const Number magnitude = x.as(i32) & 0x7fffffff;
  const Number subnormal = (magnitude.as(f32) + 0.5).as(i32) - 0x3f000000;
  const Number normal = (magnitude + (0xfff - kRebias) + ((magnitude >> 13) & 1)) >> 13;
  Number half = choose(magnitude < 0x38800000, subnormal, normal);
  half = choose(magnitude >= 0x477ff000, 0x7c00, half);
  half = choose(magnitude > 0x7f800000, 0x7e00, half);
  return (half | ((x.as(i32) >> 16) & 0x8000)).to(u16).as(f16);
}

// llvm.fptosi.sat means the same, but x86 does that one element at a time.
Number saturate(const Number& x, DType to) {
  const bool is_signed = is_signed_integer(to);
  const int value_bits = 8 * size_bytes(to) - (is_signed ? 1 : 0);
  const int precision = x.type() == f32 ? 24 : 53;
  const double limit = std::ldexp(1.0, value_bits);
  const double high = limit - std::ldexp(1.0, std::max(value_bits - precision, 0));
  Number bounded = clamp_number(x, is_signed ? -limit : 0.0, high);
  if (is_signed) bounded = choose(is_nan(x), 0, bounded);
  const Number whole = bounded.to(size_bytes(to) < 4 ? i32 : to).to(to);
  if (value_bits <= precision) return whole;
  return choose(x >= limit, ~uint64_t{0} >> (64 - value_bits), whole);
}

}  // namespace

// These are the very selections that x86's maxps and minps make.
Number at_least(const Number& x, const Number& bound) {
  if (x.site().target.has_maximum && is_float(x.type())) return intrinsic("maximum", {x, bound});
  return choose(bound > x, bound, x);
}

Number at_most(const Number& x, const Number& bound) {
  if (x.site().target.has_maximum && is_float(x.type())) return intrinsic("minimum", {x, bound});
  return choose(bound < x, bound, x);
}

Number clamp_number(const Number& x, const Number& low, const Number& high) {
  // LLVM would make the other form AArch64's fmaxnm, which lets a signalling NaN through.
  if (x.site().target.has_maximum) return choose(x > low, at_most(x, high), low);
  return at_most(choose(x > low, x, low), high);
}

Number nearest_code(const Number& bounded, DType type, int32_t zero_point) {
  // An even zero point moves no tie.
  const int32_t odd = zero_point & 1;
  const Number code = (bounded + (kFloatRounder + zero_point - odd)).as(i32).to(type);
  return odd != 0 ? code + 1 : code;
}

Number with_sign(const Number& magnitude, const Number& x) {
  return (magnitude.as(u32) | (x.as(u32) & 0x80000000)).as(f32);
}

Number convert(const Number& x, DType to) {
  if (x.type() == to) return x;
  if (x.type() == f16) return convert(from_half(x), to);
  if (to == f16) return to_half(x.to(f32));
  if (is_float(x.type()) && !is_float(to) && to != boolean) return saturate(x, to);
  return x.to(to);
}

}  // namespace systola::loops
