// Conversions between element types. A narrow type's values are rounded in the type that holds
// them.
#include <cmath>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

// Veltkamp's splitting, which rounds ties to even. A fused multiply-add changes nothing in it.
Expr with_mantissa(const Expr& x, int bits) {
  const int dropped = (x.type() == DType::f64 ? 52 : 23) - bits;
  const Expr raised = x * std::ldexp(1, dropped) + x;
  return raised - (raised - x);
}

Expr rounded_to_power(const NarrowType& type, const Expr& given, bool saturates,
                      std::string_view mode) {
  const Expr x = clamp(abs(given.cast(DType::f64)), type.lowest() / 4, type.largest() * 4);
  const Expr near = with_mantissa(x, 0);
  const Expr below = select(less(x, near), near * 0.5, near);
  const Expr rises = mode == "up" ? less(below, x) : less_equal(below * 1.5, x);
  const Expr power = mode == "down" ? below : select(rises, below * 2, below);
  const Expr held = clamp(power, type.lowest(), type.largest());
  return (saturates ? held : select(equal(held, power), power, like(x, NAN))).cast(DType::f32);
}

NodeId to_narrow(Context& c, const NarrowType& type) {
  const bool saturates = c.flag("saturate", true);
  const auto formula = [&](const Expr& x) {
    // ONNX leaves a float outside the range open, and its reference gives 0. Integers wrap.
    if (type.held != DType::f32 && is_float(x.type())) {
      return select(less(type.lowest() - 1, x) * less(x, type.largest() + 1), x, like(x, 0))
          .cast(type.held);
    }
    if (type.held != DType::f32) {
      const Expr above_lowest = x.cast(DType::i64) - type.lowest();
      return (call(ScalarOp::mod, above_lowest, like(above_lowest, 1 << type.bits)) + type.lowest())
          .cast(type.held);
    }
    if (type.mantissa_bits == 0)
      return rounded_to_power(type, x, saturates,
                              c.choice("round_mode", {"up", "down", "nearest"}));
    const Expr real = x.cast(DType::f32);
    if (type.bits < 16) return rounded_to(type, real, saturates);
    return c.options().rounds_to_bfloat16 ? rounded_to(type, real, false) : real;
  };
  if (c.narrow(c.arg(0)) == &type) return c.arg(0);
  const NodeId y = c.apply(formula, c.arg(0));
  if (y != c.arg(0)) c.set_narrow(y, &type);
  return y;
}

// What was narrow is so no longer, even if the graph's type stays.
NodeId to_ordinary(Context& c, DType type) {
  const NodeId x = c.arg(0);
  if (c.narrow(x) == nullptr || c.dtype(x) != type) return c.cast(x, type);
  return c.add(graph::View{Layout::dense(c.shape(x))}, {x}, c[x].type);
}

NodeId cast_to(Context& c) {
  if (const NarrowType* narrow = narrow_type(c.integer("to"))) return to_narrow(c, *narrow);
  const DType to = element_type(c.integer("to"));
  if (to != DType::f16) return to_ordinary(c, to);
  return c.apply([](const Expr& x) { return x.cast(DType::f16).cast(DType::f32); }, c.arg(0));
}

NodeId cast_like(Context& c) {
  const NodeId model = c.arg(1);
  c.extent(model);  // only its type counts
  return c.narrow(model) != nullptr ? to_narrow(c, *c.narrow(model))
                                    : to_ordinary(c, c.dtype(model));
}

}  // namespace

Expr rounded_to(const NarrowType& type, const Expr& x, bool saturates) {
  using enum NarrowType::Special;
  const double largest = type.largest();
  const double smallest = type.value_of(1);
  const double least_normal = std::ldexp(smallest, type.mantissa_bits);
  Expr normal;
  Expr subnormal;
  if (type.bits == 16) {
    // It has float32's range, in which these scalings keep every step.
    normal =
        select(less(abs(x), 0x1p64), with_mantissa(x, type.mantissa_bits),
               with_mantissa(clamp(x * 0x1p-64, -0x1p64, 0x1p64), type.mantissa_bits) * 0x1p64);
    subnormal = round(x / least_normal * (least_normal / smallest)) * smallest;
  } else {
    normal = with_mantissa(clamp(x, -2 * largest, 2 * largest), type.mantissa_bits);
    subnormal = round(x * (1 / smallest)) * smallest;
  }
  const Expr y = select(less(abs(x), least_normal), subnormal, normal);
  if (saturates || type.special == none) return clamp(y, -largest, largest);
  return select(less(largest, abs(y)), type.special == ieee ? y * INFINITY : like(y, NAN), y);
}

Operators cast_operators() {
  return {
      {"Cast", cast_to, 1, "round_mode saturate to"},
      {"CastLike", cast_like, 2, "round_mode saturate"},
  };
}

}  // namespace systola::onnx_import
