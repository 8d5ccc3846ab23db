// Reductions over whole axes, running reductions, and searches along an axis.
#include <algorithm>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

NodeId drop_reduced_axes(Context& c, NodeId x, const Dims& axes) {
  if (c.flag("keepdims", true)) return x;
  Dims shape;
  for (int d = 0; d < c.rank(x); ++d) {
    if (std::ranges::count(axes, d) == 0) shape.push_back(c.dim(x, d));
  }
  return c.reshape(x, shape);
}

template <NodeId (*Over)(Context&, NodeId, const Dims&)>
NodeId reduction(Context& c) {
  const NodeId x = c.arg(0);
  Dims axes = normal_axes(c.arg_or_attribute(1, "axes").value_or(Dims{}), c.rank(x));
  if (axes.empty() && !c.flag("noop_with_empty_axes")) axes = axis_range(0, c.rank(x));
  return drop_reduced_axes(c, Over(c, x, axes), axes);
}

template <ReduceOp Op>
NodeId plain(Context& c, NodeId x, const Dims& axes) {
  if (const auto extent = c.extent(x); extent && std::ranges::count(axes, extent->axis) > 0) {
    constexpr double kExtreme = Op == ReduceOp::max ? -INFINITY : INFINITY;
    const double extreme = c.dtype(x) == DType::boolean ? kExtreme > 0 : kExtreme;
    x = c.whole(x, Op == ReduceOp::sum ? 0 : Op == ReduceOp::product ? 1 : extreme);
  }
  return axes.empty() ? x : c.reduce(x, Op, axes);
}

constexpr auto sum = plain<ReduceOp::sum>;

NodeId l1(Context& c, NodeId x, const Dims& axes) {
  return sum(c, c.apply([](const Expr& v) { return abs(v); }, x), axes);
}

NodeId sum_square(Context& c, NodeId x, const Dims& axes) {
  return sum(c, c.apply([](const Expr& v) { return v * v; }, x), axes);
}

NodeId l2(Context& c, NodeId x, const Dims& axes) {
  return c.apply([](const Expr& v) { return sqrt(v); }, sum_square(c, x, axes));
}

NodeId log_sum(Context& c, NodeId x, const Dims& axes) {
  return c.apply([](const Expr& v) { return log(v); }, sum(c, x, axes));
}

NodeId log_sum_exp(Context& c, NodeId x, const Dims& axes) {
  // An infinite maximum cannot be subtracted.
  const auto finite = [](const Expr& v) {
    return select(equal(v - v, 0), v, like(v, 0));  // NOLINT(misc-redundant-expression)
  };
  const NodeId shift = c.apply(finite, plain<ReduceOp::max>(c, x, axes));
  const NodeId powers = c.apply([](const Expr& v, const Expr& m) { return exp(v - m); }, x, shift);
  return c.binary(ScalarOp::add, log_sum(c, powers, axes), shift);
}

template <ReduceOp Extreme>
NodeId arg_extreme(Context& c) {
  const int axis = c.axis(c.arg(0), 0);
  const NodeId best = position_of_extreme(c, c.arg(0), Extreme, axis, c.flag("select_last_index"));
  return drop_reduced_axes(c, c.cast(best, DType::i64), {axis});
}

Nodes top_k(Context& c) {
  NodeId x = c.arg(0);
  const int axis = c.axis(x, -1);
  const int64_t k =
      c.has_arg(1) ? c.found_sizes(c.reshape(c.arg(1), {})).most.front() : c.integer("k");
  if (const auto extent = c.extent(x); extent && extent->axis == axis)
    x = c.whole(x, c.flag("largest", true) ? -INFINITY : INFINITY);
  if (k < 0 || k > c.dim(x, axis)) refuse("k is {}, but the axis has size {}", k, c.dim(x, axis));
  const NodeId best = c.slice(c.sort(x, axis, c.flag("largest", true)), axis, 0, k);
  Nodes results{gather_elements(c, x, best, axis), best};
  if (!c.has_arg(1) || !c.found_sizes(c.arg(1)).are_found.front()) return results;
  if (c.extent(best)) unsupported("its result would have two lengths that are found at run time");
  for (NodeId& result : results)
    result = c.with_extent(result, {axis, c.cast(c.reshape(c.arg(1), {}), DType::i64)});
  return results;
}

template <ReduceOp Op>
NodeId cumulative(Context& c) {
  NodeId x = c.arg(0);
  const int axis = normal_axis(c.integer_value(c.arg(1)), c.rank(x));
  if (c.flag("reverse")) x = reverse_axis(c, x, axis);
  if (c.flag("exclusive")) x = pad_axis(c, x, axis, 1, -1, Op == ReduceOp::product ? 1 : 0);
  x = c.scan(x, Op, axis);
  return c.flag("reverse") ? reverse_axis(c, x, axis) : x;
}

// By doubling: each step adds what lies twice as far back.
NodeId log_cum_sum_exp(Context& c) {
  NodeId x = c.arg(0);
  c.require_float(x);
  const int axis = c.axis(x, 0);
  const auto log_sum_of = [](const Expr& a, const Expr& b) {
    const Expr top = max(a, b);
    return select(equal(abs(top), INFINITY), top, top + log_1p_of(exp(min(a, b) - top)));
  };
  for (int64_t back = 1; back < c.dim(x, axis); back *= 2)
    x = c.apply(log_sum_of, x, pad_axis(c, x, axis, back, -back, -INFINITY));
  return x;
}

}  // namespace

NodeId mean_over(Context& c, NodeId x, const Dims& axes) {
  if (const auto extent = c.extent(x); extent && std::ranges::count(axes, extent->axis) > 0)
    unsupported("it averages along an axis whose length is found at run time");
  double count = 1;
  for (const int64_t axis : axes) count *= static_cast<double>(c.shape(x)[axis]);
  return c.apply([&](const Expr& total) { return total / count; }, sum(c, x, axes));
}

NodeId position_of_extreme(Context& c, NodeId x, ReduceOp extreme, int axis, bool last) {
  const int64_t size = c.dim(x, axis);
  if (size == 0) refuse("axis {} is empty", axis);
  const DType type = size <= (1 << 24) ? DType::f32 : DType::f64;
  const auto farthest = static_cast<double>(last ? 0 : size - 1);
  // As in NumPy, a NaN is both the largest and the smallest.
  const auto formula = [&](const Expr& v, const Expr& best, const Expr& position) {
    const Expr hit = max(equal(v, best), equal(equal(v, v), 0));
    return select(hit, position, Expr::constant(farthest, type));
  };
  const NodeId best = c.reduce(x, extreme, {axis});
  const NodeId positions = c.along(c.cast(c.iota(size), type), axis, c.rank(x));
  const NodeId hits = c.apply(formula, x, best, positions);
  return c.reduce(hits, last ? ReduceOp::max : ReduceOp::min, {axis});
}

Operators reduction_operators() {
  constexpr std::string_view kReduce = "axes keepdims noop_with_empty_axes";
  return {
      {"ArgMax", arg_extreme<ReduceOp::max>, 1, "axis keepdims select_last_index"},
      {"ArgMin", arg_extreme<ReduceOp::min>, 1, "axis keepdims select_last_index"},
      {"CumProd", cumulative<ReduceOp::product>, 2, "exclusive reverse"},
      {"CumSum", cumulative<ReduceOp::sum>, 2, "exclusive reverse"},
      {"LogCumSumExp", log_cum_sum_exp, 1, "axis"},
      {"ReduceL1", reduction<l1>, 2, kReduce},
      {"ReduceL2", reduction<l2>, 2, kReduce},
      {"ReduceLogSum", reduction<log_sum>, 2, kReduce},
      {"ReduceLogSumExp", reduction<log_sum_exp>, 2, kReduce},
      {"ReduceMax", reduction<plain<ReduceOp::max>>, 2, kReduce},
      {"ReduceMean", reduction<mean_over>, 2, kReduce},
      {"ReduceMin", reduction<plain<ReduceOp::min>>, 2, kReduce},
      {"ReduceProd", reduction<plain<ReduceOp::product>>, 2, kReduce},
      {"ReduceSum", reduction<sum>, 2, kReduce},
      {"ReduceSumSquare", reduction<sum_square>, 2, kReduce},
      {"TopK", top_k, 2, "axis k largest sorted"},
  };
}

}  // namespace systola::onnx_import
