// Arithmetic, comparisons, logic and casts.
#include <cmath>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

template <ScalarOp Op>
NodeId unary(Context& c) {
  return c.apply([](const Expr& x) { return call(Op, x); }, c.arg(0));
}

// Before opset 7, the second operand could be aligned with any axis of the first.
NodeId second_operand(Context& c) {
  const NodeId b = c.arg(1);
  if (!c.flag("broadcast") || !c.has("axis")) return b;
  const int trailing = c.rank(c.arg(0)) - c.axis(c.arg(0)) - c.rank(b);
  if (trailing < 0) refuse("the second operand does not fit at axis {}", c.integer("axis"));
  return c.reshape(b, joined({c.shape(b), Dims(trailing, 1)}));
}

template <ScalarOp Op>
NodeId binary(Context& c) {
  return c.binary(Op, c.arg(0), second_operand(c));
}

template <ScalarOp Op>
NodeId variadic(Context& c) {
  NodeId result = c.arg(0);
  for (int i = 1; i < c.arg_count(); ++i) result = c.binary(Op, result, c.arg(i));
  return result;
}

template <ScalarOp Op, bool Swapped = false>
NodeId compare(Context& c) {
  const auto formula = [](const Expr& a, const Expr& b) {
    return (Swapped ? call(Op, b, a) : call(Op, a, b)).cast(DType::boolean);
  };
  return c.apply(formula, c.arg(0), second_operand(c));
}

NodeId mean(Context& c) {
  const auto count = static_cast<double>(c.arg_count());
  return c.apply([&](const Expr& sum) { return sum / count; }, variadic<ScalarOp::add>(c));
}

NodeId power(Context& c) {
  const auto formula = [](const Expr& base, const Expr& exponent) {
    const bool fractional = is_float(exponent.type()) && !is_float(base.type());
    const DType type = fractional ? DType::f64 : base.type();
    return call(ScalarOp::pow, base.cast(type), exponent.cast(type)).cast(base.type());
  };
  return c.apply(formula, c.arg(0), second_operand(c));
}

NodeId modulo(Context& c) {
  return c.binary(c.flag("fmod") ? ScalarOp::fmod : ScalarOp::mod, c.arg(0), c.arg(1));
}

NodeId bit_shift(Context& c) {
  const bool left = c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return c.binary(left ? ScalarOp::shift_left : ScalarOp::shift_right, c.arg(0), c.arg(1));
}

NodeId bitwise_not(Context& c) {
  const auto formula = [](const Expr& x) {
    return call(ScalarOp::bit_xor, x, Expr::integer(-1, DType::i64).cast(x.type()));
  };
  return c.apply(formula, c.arg(0));
}

NodeId logical_not(Context& c) {
  return c.apply([](const Expr& x) { return equal(x, 0).cast(DType::boolean); }, c.arg(0));
}

NodeId sign(Context& c) {
  const auto formula = [](const Expr& x) {
    const Expr result = less(0, x) - less(x, 0);
    return is_float(x.type()) ? select(equal(x, x), result, x) : result;
  };
  return c.apply(formula, c.arg(0));
}

NodeId log_1p(Context& c) {
  return c.apply(log_1p_of, c.arg(0));
}

// As `log_1p_of`.
NodeId exp_m1(Context& c) {
  const auto formula = [](const Expr& x) {
    const Expr u = exp(x);
    return select(equal(u, 1), x, select(less(abs(x), 1), (u - 1) * (x / log(u)), u - 1));
  };
  return c.apply(formula, c.arg(0));
}

NodeId is_nan(Context& c) {
  return c.apply([](const Expr& x) { return equal(equal(x, x), 0).cast(DType::boolean); },
                 c.arg(0));
}

NodeId is_inf(Context& c) {
  const auto formula = [&](const Expr& x) {
    const Expr above = c.flag("detect_positive", true) ? equal(x, INFINITY) : like(x, 0);
    const Expr below = c.flag("detect_negative", true) ? equal(x, -INFINITY) : like(x, 0);
    return max(above, below).cast(DType::boolean);
  };
  return c.apply(formula, c.arg(0));
}

NodeId where(Context& c) {
  const auto formula = [](const Expr& condition, const Expr& a, const Expr& b) {
    return select(condition, a, b);
  };
  return c.apply(formula, c.arg(0), c.arg(1), c.arg(2));
}

// A limit that is known goes into the expression, where later stages can see it.
Expr clip_limit(Context& c, int i, const char* name, Nodes& operands) {
  const DType type = c.dtype(operands[0]);
  if (c.has(name)) return Expr::constant(c.real(name), type);
  if (!c.has_arg(i)) return {};
  const NodeId limit = c.reshape(c.arg(i), {});
  if (is_float(type) && c.is_at_hand(limit)) return Expr::constant(c.real_value(limit), type);
  operands.push_back(limit);
  return Expr::input(static_cast<int>(operands.size()) - 1, c.dtype(limit));
}

NodeId clip(Context& c) {
  Nodes operands{c.arg(0)};
  Expr x = Expr::input(0, c.dtype(c.arg(0)));
  if (const Expr low = clip_limit(c, 1, "min", operands)) x = max(x, low);
  if (const Expr high = clip_limit(c, 2, "max", operands)) x = min(x, high);
  return c.map(x, operands);
}

}  // namespace

// It divides out the error made in rounding u, which would swamp a small x.
Expr log_1p_of(const Expr& x) {
  const Expr u = x + 1;
  return select(max(equal(u, 1), equal(u, INFINITY)), x, log(u) * (x / (u - 1)));
}

Operators elementwise_operators() {
  using enum ScalarOp;
  constexpr std::string_view kAligned = "axis broadcast";
  return {
      {"Abs", unary<abs>},
      {"Acos", unary<acos>},
      {"Acosh", unary<acosh>},
      {"Add", binary<add>, 2, kAligned},
      {"And", binary<min>, 2, kAligned},
      {"Asin", unary<asin>},
      {"Asinh", unary<asinh>},
      {"Atan", unary<atan>},
      {"Atanh", unary<atanh>},
      {"BitShift", bit_shift, 2, "direction"},
      {"BitwiseAnd", binary<bit_and>, 2},
      {"BitwiseNot", bitwise_not},
      {"BitwiseOr", binary<bit_or>, 2},
      {"BitwiseXor", binary<bit_xor>, 2},
      {"Ceil", unary<ceil>},
      {"Clip", clip, 3, "max min"},
      {"Cos", unary<cos>},
      {"Cosh", unary<cosh>},
      {"Div", binary<div>, 2, kAligned},
      {"Equal", compare<equal>, 2, kAligned},
      {"Erf", unary<erf>},
      {"Exp", unary<exp>},
      {"Expm1", exp_m1},
      {"Floor", unary<floor>},
      {"Greater", compare<less, true>, 2, kAligned},
      {"GreaterOrEqual", compare<less_equal, true>, 2},
      {"IsInf", is_inf, 1, "detect_negative detect_positive"},
      {"IsNaN", is_nan},
      {"Less", compare<less>, 2, kAligned},
      {"LessOrEqual", compare<less_equal>, 2},
      {"Log", unary<log>},
      {"Log1p", log_1p},
      {"Max", variadic<max>, kVariadic},
      {"Mean", mean, kVariadic},
      {"Min", variadic<min>, kVariadic},
      {"Mod", modulo, 2, "fmod"},
      {"Mul", binary<mul>, 2, kAligned},
      {"Neg", unary<neg>},
      {"Not", logical_not},
      {"Or", binary<max>, 2, kAligned},
      {"Pow", power, 2, kAligned},
      {"Reciprocal", unary<recip>},
      {"Round", unary<round>},
      {"Sign", sign},
      {"Sin", unary<sin>},
      {"Sinh", unary<sinh>},
      {"Sqrt", unary<sqrt>},
      {"Sub", binary<sub>, 2, kAligned},
      {"Sum", variadic<add>, kVariadic},
      {"Tan", unary<tan>},
      {"Tanh", unary<tanh>},
      {"Where", where, 3},
      {"Xor", binary<bit_xor>, 2, kAligned},
  };
}

}  // namespace systola::onnx_import
