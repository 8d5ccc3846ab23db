// Batch, layer, group and local normalisation.
#include "compiler/onnx/operators/shared.h"
#include "compiler/onnx/operators/windows.h"

namespace systola::onnx_import {
namespace {

NodeId multiply_add(Context& c, NodeId x, NodeId factor, NodeId addend) {
  return c.apply([](const Expr& v, const Expr& a, const Expr& b) { return v * a + b; }, x, factor,
                 addend);
}

NodeId square(Context& c, NodeId x) {
  return c.apply([](const Expr& v) { return v * v; }, x);
}

NodeId inverse_root(Context& c, NodeId x) {
  const double epsilon = c.real("epsilon", c.node().domain.empty() ? 1e-5f : 1e-12f);
  return c.apply([&](const Expr& v) { return rsqrt(v + epsilon); }, x);
}

// Statistics are always computed in float32 or better.
void check_stash_type(const Context& c) {
  if (element_type(c.integer("stash_type", 1)) != DType::f32) {
    unsupported("stash_type {} is not supported, only float32",
                onnx_type_name(c.integer("stash_type")));
  }
}

struct Standardized {
  NodeId result;
  NodeId mean;
  NodeId inverse_deviation;
};

Standardized standardize(Context& c, NodeId x, const Dims& axes) {
  const NodeId mean = mean_over(c, x, axes);
  const NodeId centred = c.binary(ScalarOp::sub, x, mean);
  const NodeId inverse = inverse_root(c, mean_over(c, square(c, centred), axes));
  return {c.binary(ScalarOp::mul, centred, inverse), mean, inverse};
}

// Input `i`, which has a value for each position of axis 1 of `x`.
NodeId per_channel(Context& c, int i, NodeId x) {
  return c.along(c.arg_of_shape(i, {c.dim(x, 1)}), 1, c.rank(x));
}

NodeId batch_normalization(Context& c) {
  if (c.flag("training_mode")) unsupported("training_mode is not supported");
  const NodeId x = c.arg_of_rank(0, 2);
  const auto parameter = [&](int i) {
    // With spatial = 0, old models have parameters for each position as well.
    const NodeId given = c.flag("spatial", true) || c.rank(c.arg(i)) == 1
                             ? per_channel(c, i, x)
                             : c.arg_of_shape(i, sizes(c.shape(x), 1, c.rank(x)));
    return c.cast(given, c.dtype(x));
  };
  const double epsilon = c.real("epsilon", 1e-5f);
  const NodeId factor = c.apply(
      [&](const Expr& scale, const Expr& variance) { return scale / sqrt(variance + epsilon); },
      parameter(1), parameter(4));
  const NodeId addend =
      c.apply([](const Expr& bias, const Expr& mean, const Expr& a) { return bias - mean * a; },
              parameter(2), parameter(3), factor);
  return multiply_add(c, x, factor, addend);
}

NodeId instance_normalization(Context& c) {
  const NodeId x = c.arg_of_rank(0, 2);
  const NodeId standard = standardize(c, x, axis_range(2, c.rank(x))).result;
  return multiply_add(c, standard, per_channel(c, 1, x), per_channel(c, 2, x));
}

NodeId group_normalization(Context& c) {
  check_stash_type(c);
  const NodeId x = c.arg_of_rank(0, 2);
  const int64_t groups = c.positive("num_groups");
  if (c.dim(x, 1) % groups != 0) refuse("{} channels do not make {} groups", c.dim(x, 1), groups);
  const NodeId grouped = c.reshape(
      x, joined({{c.dim(x, 0), groups, c.dim(x, 1) / groups}, sizes(c.shape(x), 2, c.rank(x))}));
  NodeId y = standardize(c, grouped, axis_range(2, c.rank(grouped))).result;
  // Before opset 21, the parameters were per group.
  if (c.opset() >= 21) y = c.reshape(y, c.shape(x));
  return c.reshape(multiply_add(c, y, per_channel(c, 1, y), per_channel(c, 2, y)), c.shape(x));
}

Nodes layer_normalization(Context& c) {
  check_stash_type(c);
  const NodeId x = c.arg(0);
  const Standardized standard = standardize(c, x, axis_range(c.axis(x, -1), c.rank(x)));
  for (const NodeId parameter : c.args()) c.require_broadcast(parameter, c.shape(x));
  const NodeId y = c.has_arg(2) ? multiply_add(c, standard.result, c.arg(1), c.arg(2))
                                : c.binary(ScalarOp::mul, standard.result, c.arg(1));
  return {y, c.cast(standard.mean, DType::f32), c.cast(standard.inverse_deviation, DType::f32)};
}

NodeId rms_normalization(Context& c) {
  check_stash_type(c);
  const NodeId x = c.arg(0);
  c.require_broadcast(c.arg(1), c.shape(x));
  const NodeId power = mean_over(c, square(c, x), axis_range(c.axis(x, -1), c.rank(x)));
  const NodeId standard = c.binary(ScalarOp::mul, x, inverse_root(c, power));
  return c.binary(ScalarOp::mul, c.cast(standard, c.dtype(c.arg(1))), c.arg(1));
}

// ONNX Runtime's residual sum and norm in one. The simplified form is an RMS norm, without a shift.
template <bool Simplified>
Nodes skip_layer_normalization(Context& c) {
  if (c.wants_output(1) || c.wants_output(2)) unsupported("its statistics are not supported");
  NodeId sum = c.arg_of_rank(0, 1);
  for (int i = 1; i < c.arg_count(); ++i) {
    if (c.has_arg(i)) c.require_broadcast(c.arg(i), c.shape(sum));
  }
  const int bias = Simplified ? 3 : 4;
  if (c.has_arg(bias)) sum = c.binary(ScalarOp::add, sum, c.arg(bias));
  sum = c.binary(ScalarOp::add, sum, c.arg(1));
  const Dims axes{c.rank(sum) - 1};
  NodeId y = Simplified
                 ? c.binary(ScalarOp::mul, sum, inverse_root(c, mean_over(c, square(c, sum), axes)))
                 : standardize(c, sum, axes).result;
  y = !Simplified && c.has_arg(3) ? multiply_add(c, y, c.arg(2), c.arg(3))
                                  : c.binary(ScalarOp::mul, y, c.arg(2));
  return {y, y, y, sum};
}

NodeId mean_variance_normalization(Context& c) {
  const NodeId x = c.arg(0);
  Dims axes = normal_axes(c.integers("axes", Dims{0, 2, 3}), c.rank(x));
  if (axes.empty()) axes = axis_range(0, c.rank(x));
  const double epsilon = c.real("epsilon", 1e-9f);
  const NodeId centred = c.binary(ScalarOp::sub, x, mean_over(c, x, axes));
  return c.apply(
      [&](const Expr& v, const Expr& variance) { return v / (sqrt(variance) + epsilon); }, centred,
      mean_over(c, square(c, centred), axes));
}

NodeId lp_normalization(Context& c) {
  const NodeId x = c.arg(0);
  const int64_t p = c.integer("p", 2);
  if (p != 1 && p != 2) refuse("p is {}, but must be 1 or 2", p);
  const NodeId terms = c.apply([&](const Expr& v) { return p == 1 ? abs(v) : v * v; }, x);
  const auto formula = [&](const Expr& v, const Expr& sum) {
    return select(equal(sum, 0), like(v, 0), v / (p == 1 ? sum : sqrt(sum)));
  };
  return c.apply(formula, x, c.reduce(terms, ReduceOp::sum, {c.axis(x, -1)}));
}

NodeId local_response_normalization(Context& c) {
  const NodeId x = c.arg_of_rank(0, 2);
  const int64_t size = c.positive("size");
  std::vector<graph::WindowAxis> window(c.rank(x));
  window[1] =
      without_idle_taps({.size = size, .pad_before = (size - 1) / 2}, c.dim(x, 1), c.dim(x, 1));
  const double factor = c.real("alpha", 1e-4f) / static_cast<double>(size);
  // The lanes have exp and log, but no power.
  const auto formula = [&](const Expr& v, const Expr& sum) {
    return v * exp(log(sum * factor + c.real("bias", 1)) * -c.real("beta", 0.75f));
  };
  return c.apply(formula, x, c.pool(square(c, x), ReduceOp::sum, window, c.shape(x)));
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization, 5,
       "epsilon is_test momentum spatial training_mode"},
      {"GroupNormalization", group_normalization, 3, "epsilon num_groups stash_type"},
      {"InstanceNormalization", instance_normalization, 3, "epsilon"},
      {"LRN", local_response_normalization, 1, "alpha beta bias size"},
      {"LayerNormalization", layer_normalization, 3, "axis epsilon stash_type"},
      {"LpNormalization", lp_normalization, 1, "axis p"},
      {"MeanVarianceNormalization", mean_variance_normalization, 1, "axes epsilon"},
      {"RMSNormalization", rms_normalization, 2, "axis epsilon stash_type"},
      {"SimplifiedLayerNormalization", rms_normalization, 2, "axis epsilon stash_type"},
      {"com.microsoft.SkipLayerNormalization", skip_layer_normalization<false>, 5, "epsilon"},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_layer_normalization<true>, 4,
       "epsilon"},
  };
}

}  // namespace systola::onnx_import
