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
  return c.stored(c.tensor("value"), c.node().outputs[0]);
}

NodeId constant_of_shape(Context& c) {
  const Dims shape = c.integer_values(c.arg(0));
  if (!c.has("value")) return c.filled(shape, 0, DType::f32);
  check_shape(shape);
  return c.broadcast(c.reshape(c.stored(c.tensor("value"), c.node().outputs[0]), {}), shape);
}

NodeId shape(Context& c) {
  const int rank = c.rank(c.arg(0));
  const auto bound = [&](const char* name, int64_t fallback) {
    const int64_t given = c.integer(name, fallback);
    return static_cast<int>(std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank));
  };
  const int start = bound("start", 0);
  return vector_constant(c, sizes(c.shape(c.arg(0)), start, std::max(start, bound("end", rank))));
}

NodeId size(Context& c) {
  return c.constant(Tensor::of({}, Dims{c.count(c.arg(0))}));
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
  const double steps = range_steps(c);
  if (!std::isfinite(steps) || steps > kMaxTensorElements) refuse("the range has {} steps", steps);
  const auto formula = [](const Expr& i, const Expr& start, const Expr& delta) {
    return start + i.cast(start.type()) * delta;
  };
  return c.apply(formula, c.iota(static_cast<int64_t>(std::max(steps, 0.0))),
                 c.reshape(c.arg(0), {}), c.reshape(c.arg(2), {}));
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

Operators constant_operators() {
  return {
      {"Constant", constant, 0, "value value_float value_floats value_int value_ints"},
      {"ConstantOfShape", constant_of_shape, 1, "value"},
      {"EyeLike", eye_like, 1, "dtype k"},
      {"Range", range, 3, "stash_type"},
      {"Shape", shape, 1, "end start"},
      {"Size", size},
  };
}

}  // namespace systola::onnx_import
