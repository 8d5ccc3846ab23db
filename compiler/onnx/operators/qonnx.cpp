// QONNX's quantisers, which Brevitas writes and FINN reads. Each ends in a DequantizeLinear of its
// own codes, so that the model's scales are kept.
#include <cmath>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

constexpr int kWidestCodes = 16;

Expr rounded(const Context& c, const Expr& x, std::string fallback) {
  std::string mode = c.text("rounding_mode", std::move(fallback));
  std::ranges::transform(mode, mode.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  const auto with_sign = [&](const Expr& size) { return select(less(x, 0), -size, size); };
  if (mode == "ROUND" || mode == "HALF_EVEN") return round(x);
  if (mode == "FLOOR") return floor(x);
  if (mode == "CEIL") return -floor(-x);
  if (mode == "DOWN") return with_sign(floor(abs(x)));
  if (mode == "UP") return with_sign(-floor(-abs(x)));
  if (mode == "HALF_UP") return with_sign(floor(abs(x) + 0.5));
  if (mode == "HALF_DOWN") return with_sign(-floor(0.5 - abs(x)));
  unsupported("rounding_mode '{}' is not supported", mode);
}

int bits_at(Context& c, int i) {
  const double bits = c.real_value(c.arg(i));
  if (bits != std::floor(bits) || bits < 1 || bits > 32)
    unsupported("a width of {} bits is not supported", bits);
  return static_cast<int>(bits);
}

struct Codes {
  double lowest = 0;
  double largest = 0;

  // The narrowest that holds them, if any suits a DequantizeLinear.
  std::optional<DType> type() const {
    for (const int bits : {8, kWidestCodes}) {
      const double half = std::ldexp(1, bits - 1);
      if (lowest >= -half && largest < half) return bits == 8 ? DType::i8 : DType::i16;
      if (lowest >= 0 && largest < 2 * half) return bits == 8 ? DType::u8 : DType::u16;
    }
    return std::nullopt;
  }
  bool are_nibbles() const { return lowest >= -8 && largest <= (type() == DType::i8 ? 7 : 15); }
};

Codes codes_of(const Context& c, int bits) {
  const double narrowing = c.flag("narrow") ? 1 : 0;
  if (!c.flag("signed", true)) return {0, std::ldexp(1, bits) - 1 - narrowing};
  return {narrowing - std::ldexp(1, bits - 1), std::ldexp(1, bits - 1) - 1};
}

// The zero point's least and greatest, if it is a constant of whole numbers.
std::optional<Codes> whole_zero_points(Context& c, NodeId zero) {
  if (!c.is_at_hand(zero) || c.count(zero) == 0) return std::nullopt;
  const Tensor numbers = c.value(zero).cast(DType::f64);
  const auto all = numbers.values<double>();
  if (!std::ranges::all_of(all, [](double x) { return x == std::floor(x); })) return std::nullopt;
  return Codes{std::ranges::min(all), std::ranges::max(all)};
}

// (codes - zero) * scale, of floats that are whole numbers.
NodeId from_codes(Context& c, NodeId codes, Codes range, NodeId scale, NodeId zero) {
  const std::optional<Codes> zeros = whole_zero_points(c, zero);
  if (zeros)
    range = {std::min(range.lowest, zeros->lowest), std::max(range.largest, zeros->largest)};
  const auto formula = [](const Expr& q, const Expr& s, const Expr& z) { return (q - z) * s; };
  if (!zeros || !range.type()) return c.apply(formula, codes, scale, zero);
  const NodeId zero_code = c.cast(zero, *range.type());
  if (!c.varies(codes))
    return c.dequantize(c.cast(codes, *range.type()), scale, zero_code, range.are_nibbles());
  const NodeId real = c.apply(formula, codes, scale, zero);
  return c.dequantize(c.quantize(real, scale, zero_code), scale, zero_code);
}

NodeId signs_times(Context& c, NodeId x, NodeId scale, NodeId zero) {
  const NodeId signs =
      c.apply([](const Expr& v) { return select(less(v, 0), like(v, -1), like(v, 1)); }, x);
  return from_codes(c, signs, {-1, 1}, scale, zero);
}

NodeId quant(Context& c) {
  const NodeId x = c.arg(0);
  const NodeId scale = c.arg(1);
  const NodeId zero = c.arg(2);
  c.require_float(x);
  const int bits = bits_at(c, 3);
  const auto unrounded = [](const Expr& v, const Expr& s, const Expr& z) { return v / s + z; };
  if (bits == 1 && c.flag("signed", true))
    return signs_times(c, c.apply(unrounded, x, scale, zero), scale, zero);
  const Codes range = codes_of(c, bits);
  const std::optional<Codes> zeros = whole_zero_points(c, zero);
  // The usual quantiser of activations is a clip and a QuantizeLinear, as in a QDQ file.
  if (c.varies(x) && range.type() && zeros && zeros->lowest == 0 && zeros->largest == 0 &&
      c.text("rounding_mode", "ROUND") == "ROUND" && c.count(scale) == 1 && c.is_at_hand(scale) &&
      c.real_value(scale) > 0) {
    const double step = c.real_value(scale);
    const NodeId held = c.apply(
        [&](const Expr& v) { return clamp(v, range.lowest * step, range.largest * step); }, x);
    const NodeId zero_code = c.scalar(0, *range.type());
    return c.dequantize(c.quantize(held, scale, zero_code), scale, zero_code);
  }
  const auto formula = [&](const Expr& v, const Expr& s, const Expr& z) {
    return rounded(c, clamp(unrounded(v, s, z), range.lowest, range.largest), "ROUND");
  };
  return from_codes(c, c.apply(formula, x, scale, zero), range, scale, zero);
}

NodeId bipolar_quant(Context& c) {
  c.require_float(c.arg(0));
  return signs_times(c, c.arg(0), c.arg(1), c.scalar(0, c.dtype(c.arg(0))));
}

// It drops the low bits of codes. Its first version has five inputs, and keeps the scale.
NodeId trunc(Context& c) {
  c.require_float(c.arg(0));
  const auto code = [](const Expr& v, const Expr& s, const Expr& z) { return round(v / s + z); };
  const NodeId codes = c.apply(code, c.arg(0), c.arg(1), c.arg(2));
  if (!c.has_arg(5)) {
    const int bits = bits_at(c, 4);
    const double divisor = std::ldexp(1, bits_at(c, 3) - bits);
    const auto formula = [&](const Expr& q, const Expr& s, const Expr& z) {
      return (rounded(c, q / divisor, "FLOOR") - z) * s;
    };
    return c.apply(formula, codes, c.arg(1), c.arg(2));
  }
  const double divisor =
      std::exp2(std::round(std::log2(c.real_value(c.arg(4)) / c.real_value(c.arg(1)))));
  const Codes range = codes_of(c, bits_at(c, 5));
  const auto formula = [&](const Expr& q) {
    return rounded(c, clamp(q / divisor, range.lowest, range.largest), "FLOOR");
  };
  const NodeId zero = c.apply([&](const Expr& z) { return z / divisor; }, c.arg(2));
  return from_codes(c, c.apply(formula, codes), range, c.arg(4), zero);
}

}  // namespace

Operators qonnx_operators() {
  constexpr std::string_view kAttributes = "narrow rounding_mode signed";
  return {
      {"qonnx.custom_op.general.BipolarQuant", bipolar_quant, 2},
      {"qonnx.custom_op.general.IntQuant", quant, 4, kAttributes},
      {"qonnx.custom_op.general.Quant", quant, 4, kAttributes},
      {"qonnx.custom_op.general.Trunc", trunc, 6, kAttributes},
  };
}

}  // namespace systola::onnx_import
