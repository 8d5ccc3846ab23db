// Activation functions, and the softmax family.
#include <cmath>
#include <numbers>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

template <Expr (*Formula)(const Context&, const Expr&)>
NodeId activation(Context& c) {
  return c.apply([&](const Expr& x) { return Formula(c, x); }, c.arg(0));
}

Expr relu(const Context&, const Expr& x) {
  return max(x, 0);
}

Expr leaky(const Context& c, const Expr& x) {
  return leaky_relu(x, c.real("alpha", 0.01f));
}

Expr thresholded_relu(const Context& c, const Expr& x) {
  return select(less(c.real("alpha", 1), x), x, like(x, 0));
}

Expr elu(const Context& c, const Expr& x) {
  return select(less(x, 0), (exp(x) - 1) * c.real("alpha", 1), x);
}

Expr selu(const Context& c, const Expr& x) {
  const Expr below = (exp(x) - 1) * c.real("alpha", 1.6732632f);
  return select(less(x, 0), below, x) * c.real("gamma", 1.050701f);
}

Expr celu(const Context& c, const Expr& x) {
  const double alpha = c.real("alpha", 1);
  return max(x, 0) + min((exp(x / alpha) - 1) * alpha, 0);
}

Expr logistic(const Context&, const Expr& x) {
  return sigmoid(x);
}

Expr swish(const Context& c, const Expr& x) {
  return x * sigmoid(x * c.real("alpha", 1));
}

Expr hard_sigmoid(const Context& c, const Expr& x) {
  return clamp(x * c.real("alpha", 0.2f) + c.real("beta", 0.5f), 0, 1);
}

Expr hard_swish(const Context&, const Expr& x) {
  return x * clamp(x * (1.0 / 6) + 0.5, 0, 1);
}

// In this form exp cannot overflow.
Expr softplus(const Context&, const Expr& x) {
  return max(x, 0) + log(exp(-abs(x)) + 1);
}

Expr softsign(const Context&, const Expr& x) {
  return x / (abs(x) + 1);
}

Expr mish(const Context& c, const Expr& x) {
  return x * tanh(softplus(c, x));
}

Expr gelu_of(const Expr& x, bool exact) {
  const Expr curve = exact ? call(ScalarOp::erf, x * (1 / std::numbers::sqrt2))
                           : tanh((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi));
  return x * 0.5 * (curve + 1);
}

Expr gelu(const Context& c, const Expr& x) {
  return gelu_of(x, c.choice("approximate", {"none", "tanh"}) == "none");
}

template <bool Exact>
NodeId biased_gelu(Context& c) {
  NodeId x = c.arg(0);
  if (c.has_arg(1)) {
    c.require_broadcast(c.arg(1), c.shape(x));
    x = c.binary(ScalarOp::add, x, c.arg(1));
  }
  return c.apply([](const Expr& v) { return gelu_of(v, Exact); }, x);
}

template <Expr (*Gate)(const Context&, const Expr&)>
NodeId gated(Context& c) {
  return c.apply([&](const Expr& a, const Expr& b) { return Gate(c, a) * b; }, c.arg(0),
                 c.arg_of_shape(1, c.shape(c.arg(0))));
}

Expr quick_gelu(const Context& c, const Expr& x) {
  return x * sigmoid(x * c.real("alpha", 1.702f));
}

Expr shrink(const Context& c, const Expr& x) {
  const Expr real = is_float(x.type()) ? x : x.cast(DType::f64);
  const double limit = c.real("lambd", 0.5f);
  const double bias = c.real("bias", 0);
  const Expr above = select(less(limit, real), real - bias, like(real, 0));
  return select(less(real, -limit), real + bias, above).cast(x.type());
}

NodeId prelu(Context& c) {
  const NodeId data = c.arg(0);
  NodeId slopes = c.arg(1);
  if (c.opset() < 7 && c.rank(slopes) == 1 && c.rank(data) > 1) {
    slopes = c.along(slopes, 1, c.rank(data));
  }
  c.require_broadcast(slopes, c.shape(data));
  const auto formula = [](const Expr& x, const Expr& slope) {
    return select(less(x, 0), x * slope, x);
  };
  return c.apply(formula, data, slopes);
}

// Before opset 13, these operators covered all axes from `axis` on.
Dims softmax_axes(const Context& c) {
  const NodeId x = c.arg(0);
  return c.opset() >= 13 ? Dims{c.axis(x, -1)} : axis_range(c.axis(x, 1), c.rank(x));
}

NodeId softmax(Context& c) {
  return softmax_over(c, c.arg(0), softmax_axes(c));
}

NodeId log_softmax(Context& c) {
  return log_softmax_over(c, c.arg(0), softmax_axes(c));
}

NodeId hardmax(Context& c) {
  const Dims shape = c.shape(c.arg(0));
  const Dims axes = softmax_axes(c);
  if (c.count(c.arg(0)) == 0) return c.arg(0);
  const int first = static_cast<int>(axes.front());
  const int end = static_cast<int>(axes.back()) + 1;
  const NodeId rows = c.reshape(
      c.arg(0), {element_count(sizes(shape, 0, first)), element_count(sizes(shape, first, end)),
                 element_count(sizes(shape, end, c.rank(c.arg(0))))});
  const NodeId best = position_of_extreme(c, rows, ReduceOp::max, 1, false);
  const NodeId positions = c.cast(c.iota(c.dim(rows, 1)), c.dtype(best));
  const NodeId hits = c.binary(ScalarOp::equal, best, c.along(positions, 1, 3));
  return c.reshape(c.cast(hits, c.dtype(rows)), shape);
}

}  // namespace

Expr leaky_relu(const Expr& x, double alpha) {
  return alpha > 0 && alpha <= 1 ? max(x, x * alpha) : select(less(x, 0), x * alpha, x);
}

NodeId softmax_over(Context& c, NodeId x, const Dims& axes) {
  const NodeId powers = c.apply([](const Expr& v, const Expr& top) { return exp(v - top); }, x,
                                c.reduce(x, ReduceOp::max, axes));
  return c.binary(ScalarOp::div, powers, c.reduce(powers, ReduceOp::sum, axes));
}

NodeId log_softmax_over(Context& c, NodeId x, const Dims& axes) {
  const NodeId shifted = c.binary(ScalarOp::sub, x, c.reduce(x, ReduceOp::max, axes));
  const NodeId powers = c.apply([](const Expr& v) { return exp(v); }, shifted);
  const NodeId total = c.reduce(powers, ReduceOp::sum, axes);
  return c.binary(ScalarOp::sub, shifted, c.apply([](const Expr& s) { return log(s); }, total));
}

Operators activation_operators() {
  return {
      {"Celu", activation<celu>, 1, "alpha"},
      {"Elu", activation<elu>, 1, "alpha"},
      {"GeGLU", gated<gelu>, 2, "approximate"},
      {"Gelu", activation<gelu>, 1, "approximate"},
      {"HardSigmoid", activation<hard_sigmoid>, 1, "alpha beta"},
      {"HardSwish", activation<hard_swish>},
      {"Hardmax", hardmax, 1, "axis"},
      {"LeakyRelu", activation<leaky>, 1, "alpha"},
      {"LogSoftmax", log_softmax, 1, "axis"},
      {"Mish", activation<mish>},
      {"PRelu", prelu, 2},
      {"Relu", activation<relu>},
      {"Selu", activation<selu>, 1, "alpha gamma"},
      {"Shrink", activation<shrink>, 1, "bias lambd"},
      {"Sigmoid", activation<logistic>},
      {"Softmax", softmax, 1, "axis"},
      {"Softplus", activation<softplus>},
      {"Softsign", activation<softsign>},
      {"SwiGLU", gated<swish>, 2, "alpha"},
      {"Swish", activation<swish>, 1, "alpha"},
      {"ThresholdedRelu", activation<thresholded_relu>, 1, "alpha"},
      {"com.microsoft.BiasGelu", biased_gelu<true>, 2},
      {"com.microsoft.FastGelu", biased_gelu<false>, 2},
      {"com.microsoft.Gelu", biased_gelu<true>},
      {"com.microsoft.QuickGelu", activation<quick_gelu>, 1, "alpha"},
  };
}

}  // namespace systola::onnx_import
