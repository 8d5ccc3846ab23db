// Operators that select some of their input, and so have results whose length depends on values.
#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

// Unique sorts its slices once for each of their elements.
constexpr int64_t kMostSortedColumns = 1024;

NodeId flat(Context& c, NodeId x) {
  return c.reshape(x, {c.count(x)});
}

NodeId count_of(Context& c, NodeId flags) {
  return c.reshape(c.reduce(c.cast(flags, DType::i64), ReduceOp::sum, {0}), {});
}

// The positions of a vector's true flags in order, and after them the others.
NodeId true_first(Context& c, NodeId flags) {
  return c.sort(c.cast(flags, DType::u8), 0, true);
}

// Its first `count` along an axis, which for constants is known at once.
NodeId first_of(Context& c, NodeId x, int axis, NodeId count) {
  if (c.varies(count)) return c.with_extent(x, {axis, count});
  return c.slice(x, axis, 0, c.integer_value(count));
}

// For flat positions, the index along each axis.
Nodes coordinates(Context& c, NodeId positions, const Dims& shape) {
  Nodes all;
  for (size_t d = 0; d < shape.size(); ++d) {
    const auto formula = [&](const Expr& position) {
      const Expr steps = position / Expr::integer(dense_strides(shape)[d], DType::i64);
      return d == 0 ? steps : call(ScalarOp::mod, steps, Expr::integer(shape[d], DType::i64));
    };
    all.push_back(c.apply(formula, positions));
  }
  return all;
}

NodeId non_zero(Context& c) {
  const NodeId x = c.whole(c.arg_of_rank(0, 1), 0);
  const NodeId flags = flat(c, c.cast(x, DType::boolean));
  return first_of(c, stack(c, coordinates(c, true_first(c, flags), c.shape(x)), 0), 1,
                  count_of(c, flags));
}

NodeId compress(Context& c) {
  NodeId x = c.has("axis") ? c.arg(0) : flat(c, c.arg(0));
  const int axis = c.has("axis") ? c.axis(x) : 0;
  if (const auto extent = c.extent(x); extent && extent->axis != axis)
    unsupported("its result would have two lengths that are found at run time");
  x = c.whole(x);
  NodeId flags = c.whole(c.arg_of_rank(1, 1, 1), 0);
  flags = c.slice(flags, 0, 0, std::min(c.count(flags), c.dim(x, axis)));
  return first_of(c, c.gather(x, true_first(c, flags), axis), axis, count_of(c, flags));
}

// The order of a matrix's rows, as words in a dictionary.
NodeId sorted_rows(Context& c, NodeId rows) {
  if (c.dim(rows, 1) > kMostSortedColumns)
    unsupported("its slices have {} elements, and the limit is {}", c.dim(rows, 1),
                kMostSortedColumns);
  NodeId order = c.iota(c.dim(rows, 0));
  for (int64_t column = c.dim(rows, 1); column-- > 0;) {
    const NodeId keys = c.gather(select_index(c, rows, 1, column), order, 0);
    order = c.gather(order, c.sort(keys, 0, false), 0);
  }
  return order;
}

// For each row, whether it differs from the one before.
NodeId changes(Context& c, NodeId rows) {
  const auto differ = [](const Expr& a, const Expr& b) {
    const Expr are_nan = equal(max(equal(a, a), equal(b, b)), 0);
    return equal(max(equal(a, b), are_nan), 0).cast(DType::u8);
  };
  const int64_t later = c.dim(rows, 0) - 1;
  const NodeId each = c.apply(differ, c.slice(rows, 0, 1, later), c.slice(rows, 0, 0, later));
  const NodeId any = c.dim(rows, 1) > 0 ? flat(c, c.reduce(each, ReduceOp::max, {1}))
                                        : c.filled({later}, 0, DType::u8);
  return pad_axis(c, any, 0, 1, 0, 1);
}

Nodes unique(Context& c) {
  if (c.extent(c.arg(0))) unsupported("it cannot take a tensor whose length is found at run time");
  const NodeId x = c.has("axis") ? c.arg(0) : flat(c, c.arg(0));
  const int axis = c.has("axis") ? c.axis(x) : 0;
  const int64_t size = c.dim(x, axis);
  const NodeId zeros = c.filled({size}, 0, DType::i64);
  if (size == 0) return {x, zeros, zeros, zeros};
  const NodeId rows = c.reshape(move_axis(c, x, axis, 0), {size, c.count(x) / size});
  const NodeId order = sorted_rows(c, rows);
  const NodeId starts = changes(c, c.gather(rows, order, 0));
  const NodeId found = count_of(c, starts);
  const NodeId groups = c.apply([](const Expr& so_far) { return so_far - 1; },
                                c.scan(c.cast(starts, DType::i64), ReduceOp::sum, 0));
  NodeId firsts = c.gather(order, true_first(c, starts), 0);
  NodeId counts = c.scatter(zeros, groups, c.filled({size}, 1, DType::i64), ReduceOp::sum);
  NodeId inverse = c.scatter(zeros, order, groups, std::nullopt);
  if (!c.flag("sorted", true)) {
    const NodeId keys = c.whole(c.with_extent(firsts, {0, found}), static_cast<double>(size));
    const NodeId by_appearance = c.sort(c.slice(keys, 0, 0, size), 0, false);
    firsts = c.gather(firsts, by_appearance, 0);
    counts = c.gather(counts, by_appearance, 0);
    inverse = c.gather(c.scatter(zeros, by_appearance, c.iota(size), std::nullopt), inverse, 0);
  }
  return {first_of(c, c.gather(x, firsts, axis), axis, found), first_of(c, firsts, 0, found),
          inverse, first_of(c, counts, 0, found)};
}

NodeId non_max_suppression(Context& c) {
  const NodeId given = c.arg_of_rank(0, 3, 3);
  for (const auto& [input, axis] : {std::pair(given, 1), std::pair(c.arg_of_rank(1, 3, 3), 2)}) {
    if (const auto extent = c.extent(input); extent && extent->axis != axis)
      unsupported("only the number of its boxes may be found at run time");
  }
  const NodeId boxes = c.whole(given);
  const NodeId scores = c.whole(c.arg(1));
  const int64_t most =
      std::clamp<int64_t>(c.has_arg(2) ? c.integer_value(c.arg(2)) : 0, 0, c.dim(boxes, 1));
  const auto threshold = [&](int i, double fallback) {
    return c.has_arg(i) ? c.reshape(c.arg(i), {}) : c.scalar(fallback, DType::f32);
  };
  const Dims shape{c.dim(scores, 0), c.dim(scores, 1), most};
  const NodeId picks = flat(
      c, c.suppress({boxes, scores, threshold(3, 0), threshold(4, -INFINITY), c.size_of(given, 1)},
                    most, c.flag("center_point_box")));
  const NodeId flags = c.apply([](const Expr& pick) { return less(-1, pick); }, picks);
  const NodeId positions = true_first(c, flags);
  Nodes columns = coordinates(c, positions, shape);
  columns.back() =
      c.apply([](const Expr& pick) { return max(pick, 0); }, c.gather(picks, positions, 0));
  return first_of(c, stack(c, columns, 1), 0, count_of(c, flags));
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", compress, 2, "axis"},
      {"NonMaxSuppression", non_max_suppression, 5, "center_point_box"},
      {"NonZero", non_zero},
      {"Unique", unique, 1, "axis sorted"},
  };
}

}  // namespace systola::onnx_import
