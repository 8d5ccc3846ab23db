// Operators whose result is known when the model is imported.
#include <algorithm>
#include <cmath>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

template <class T>
NodeId vector_constant(Context& c, const std::vector<T>& values) {
  return c.constant(Tensor::of({std::ssize(values)}, values));
}

NodeId constant(Context& c) {
  if (c.has("value_float")) return c.scalar(c.real("value_float"), DType::f32);
  if (c.has("value_floats")) return vector_constant(c, c.reals("value_floats"));
  if (c.has("value_int")) return c.constant(Tensor::of({}, Dims{c.integer("value_int")}));
  if (c.has("value_ints")) return vector_constant(c, c.integers("value_ints"));
  return c.stored(c.tensor(c.has("sparse_value") ? "sparse_value" : "value"), c.node().outputs[0]);
}

NodeId constant_of_shape(Context& c) {
  const Dims shape = c.found_sizes(c.arg(0)).most;
  check_shape(shape);
  const NodeId all =
      c.has("value")
          ? c.broadcast(c.reshape(c.stored(c.tensor("value"), c.node().outputs[0]), {}), shape)
          : c.filled(shape, 0, DType::f32);
  return with_found_size(c, all, c.arg(0));
}

NodeId shape(Context& c) {
  const int rank = c.rank(c.arg(0));
  const auto bound = [&](const char* name, int64_t fallback) {
    const int64_t given = c.integer(name, fallback);
    return static_cast<int>(std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank));
  };
  const int start = bound("start", 0);
  const int end = std::max(start, bound("end", rank));
  if (!c.extent(c.arg(0)) || start == end)
    return vector_constant(c, sizes(c.shape(c.arg(0)), start, end));
  Nodes each;
  for (int d = start; d < end; ++d) each.push_back(c.size_of(c.arg(0), d));
  return stack(c, each, 0);
}

NodeId size(Context& c) {
  const NodeId x = c.arg(0);
  const std::optional<Extent> extent = c.extent(x);
  if (!extent) return c.constant(Tensor::of({}, Dims{c.count(x)}));
  const Expr others = Expr::integer(c.count(x) / c.dim(x, extent->axis), DType::i64);
  return c.apply([&](const Expr& length) { return length * others; }, c.size_of(x, extent->axis));
}

double range_steps(Context& c) {
  if (is_float(c.dtype(c.arg(0)))) {
    return std::ceil((c.real_value(c.arg(1)) - c.real_value(c.arg(0))) / c.real_value(c.arg(2)));
  }
  // A double holds neither every int64 nor the distance between any two.
  const int64_t start = c.integer_value(c.arg(0));
  const int64_t limit = c.integer_value(c.arg(1));
  const int64_t delta = c.integer_value(c.arg(2));
  if (delta == 0) refuse("its delta cannot be 0");
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const auto distance = [](int64_t a, int64_t b) {
    return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
  };
  const uint64_t steps = (distance(start, limit) - 1) / distance(delta, 0) + 1;
  return static_cast<double>(steps);
}

// stash_type concerns only float16, which is computed in float32 in any case.
NodeId range(Context& c) {
  const NodeId start = c.reshape(c.arg(0), {});
  const NodeId delta = c.reshape(c.arg(2), {});
  const auto count = [](const Expr& first, const Expr& limit, const Expr& step) {
    const Expr steps =
        is_float(step.type()) ? -floor((first - limit) / step) : (limit - first + step - 1) / step;
    return max(steps.cast(DType::i64), 0);
  };
  const NodeId length = c.apply(count, start, c.reshape(c.arg(1), {}), delta);
  const auto [most, are_found] = c.found_sizes(length);
  if (are_found.front() && c.real_value(delta) < 0)
    unsupported("it counts down to a length that is found at run time");
  const double steps = are_found.front() ? static_cast<double>(most.front()) : range_steps(c);
  if (!std::isfinite(steps) || steps > kMaxTensorElements) refuse("the range has {} steps", steps);
  const auto formula = [](const Expr& i, const Expr& first, const Expr& step) {
    return first + i.cast(first.type()) * step;
  };
  const NodeId all =
      c.apply(formula, c.iota(static_cast<int64_t>(std::max(steps, 0.0))), start, delta);
  return are_found.front() ? c.with_extent(all, {0, length}) : all;
}

NodeId eye_like(Context& c) {
  const NodeId x = c.arg_of_rank(0, 2, 2);
  const DType type = c.has("dtype") ? computed_type(element_type(c.integer("dtype"))) : c.dtype(x);
  const auto formula = [&](const Expr& row, const Expr& column) {
    return equal(column - row, Expr::integer(c.integer("k", 0), DType::i64)).cast(type);
  };
  return c.apply(formula, c.along(c.iota(c.dim(x, 0)), 0, 2), c.iota(c.dim(x, 1)));
}

}  // namespace

NodeId with_found_size(Context& c, NodeId x, NodeId sizes) {
  const std::vector<bool> found = c.found_sizes(sizes).are_found;
  for (int i = 0; i < std::ssize(found); ++i) {
    const int axis = c.rank(x) - static_cast<int>(found.size()) + i;
    if (!found[i]) continue;
    if (const auto extent = c.extent(x); extent && extent->axis != axis)
      unsupported("its result would have two lengths that are found at run time");
    x = c.with_extent(
        x, {axis, c.cast(select_index(c, c.reshape(sizes, {c.count(sizes)}), 0, i), DType::i64)});
  }
  return x;
}

Operators constant_operators() {
  return {
      {"Constant", constant, 0, "sparse_value value value_float value_floats value_int value_ints"},
      {"ConstantOfShape", constant_of_shape, 1, "value"},
      {"EyeLike", eye_like, 1, "dtype k"},
      {"Range", range, 3, "stash_type"},
      {"Shape", shape, 1, "end start"},
      {"Size", size},
  };
}

}  // namespace systola::onnx_import
