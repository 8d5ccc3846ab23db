// Operators that pick or place elements by index. Most first compute flat positions in their data.
#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

// `positions + indices * stride`, for indices into an axis of size `size`. A bad index gives a
// position outside any tensor, so that it faults instead of reaching into the next row.
NodeId add_indices(Context& c, NodeId positions, NodeId indices, int64_t size, int64_t stride) {
  c.require_integer(indices);
  const auto formula = [&](const Expr& position, const Expr& given) {
    const Expr wide = given.cast(DType::i64);
    const Expr index = select(less(wide, 0), wide + Expr::integer(size, DType::i64), wide);
    const Expr outside = Expr::integer(kMaxTensorElements, DType::i64);
    return position +
           select(in_range(index, size), index * Expr::integer(stride, DType::i64), outside);
  };
  return c.apply(formula, positions, indices);
}

// For each element of `indices`, its own place in `data`, but for the index along `axis`.
NodeId element_positions(Context& c, NodeId data, NodeId indices, int axis) {
  const int rank = c.rank(data);
  if (c.rank(indices) != rank) refuse("the indices have rank {}, not {}", c.rank(indices), rank);
  const Dims strides = dense_strides(c.shape(data));
  NodeId positions = c.scalar(0, DType::i64);
  for (int d = 0; d < rank; ++d) {
    if (d == axis) continue;
    if (c.dim(indices, d) > c.dim(data, d)) {
      refuse("the indices, {}, outgrow the data, {}", shape_text(c.shape(indices)),
             shape_text(c.shape(data)));
    }
    const NodeId own = c.along(c.iota(c.dim(indices, d)), d, rank);
    positions = add_indices(c, positions, own, c.dim(data, d), strides[d]);
  }
  return add_indices(c, positions, indices, c.dim(data, axis), strides[axis]);
}

// How many leading axes of the data the batch and an index tuple address together.
int addressed_axes(const Context& c, NodeId data, NodeId tuples, int64_t batch_axes) {
  const int64_t length = c.shape(tuples).back();
  if (batch_axes < 0 || batch_axes >= c.rank(tuples) || length < 1 ||
      batch_axes + length > c.rank(data) ||
      sizes(c.shape(data), 0, static_cast<int>(batch_axes)) !=
          sizes(c.shape(tuples), 0, static_cast<int>(batch_axes))) {
    refuse("indices of {} with {} batch axes do not fit data of {}", shape_text(c.shape(tuples)),
           batch_axes, shape_text(c.shape(data)));
  }
  return static_cast<int>(batch_axes + length);
}

// For each tuple along the last axis, its flat position in a tensor of shape `addressed`.
NodeId tuple_positions(Context& c, const Dims& addressed, NodeId tuples) {
  const int last = c.rank(tuples) - 1;
  const int batch_axes = static_cast<int>(std::ssize(addressed) - c.dim(tuples, last));
  const Dims strides = dense_strides(addressed);
  NodeId positions = c.scalar(0, DType::i64);
  for (int d = 0; d < std::ssize(addressed); ++d) {
    const NodeId indices = d < batch_axes ? c.along(c.iota(addressed[d]), d, last)
                                          : select_index(c, tuples, last, d - batch_axes);
    positions = add_indices(c, positions, indices, addressed[d], strides[d]);
  }
  return positions;
}

std::optional<ReduceOp> combination(const Context& c) {
  const std::string_view name = c.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (name == "add") return ReduceOp::sum;
  if (name == "mul") return ReduceOp::product;
  if (name == "max") return ReduceOp::max;
  if (name == "min") return ReduceOp::min;
  return std::nullopt;
}

// If the data's length along this axis is found at run time, it becomes an ordinary tensor, and its
// negative indices count from that length. `applies` is 1 for the indices that are of the axis.
void index_within_extent(Context& c, int axis, std::optional<NodeId> applies = {}) {
  const std::optional<Extent> extent = c.extent(c.arg(0));
  if (!extent || extent->axis != axis) return;
  c.require_integer(c.arg(1));
  const auto formula = [](const Expr& given, const Expr& length) {
    const Expr index = given.cast(DType::i64);
    return select(less(index, 0), index + length, index);
  };
  c.replace_arg(0, c.whole(c.arg(0)));
  c.replace_arg(
      1, c.apply(formula, c.arg(1),
                 applies ? c.binary(ScalarOp::mul, extent->length, *applies) : extent->length));
}

// The same for tuples that address these axes.
void tuples_within_extent(Context& c, int64_t first, int64_t end) {
  const std::optional<Extent> extent = c.extent(c.arg(0));
  if (!extent || extent->axis < first || extent->axis >= end) return;
  const auto is_own = [&](const Expr& place) {
    return equal(place, static_cast<double>(extent->axis - first));
  };
  index_within_extent(c, extent->axis, c.apply(is_own, c.iota(end - first)));
}

// Indices beyond their length may be anything, and so are replaced.
void clear_spare_indices(Context& c) {
  if (const auto extent = c.extent(c.arg(1)))
    c.replace_arg(1, c.with_extent(c.whole(c.arg(1), 0), *extent));
}

// Updates beyond their length go to a spare element.
NodeId scatter(Context& c, NodeId data, NodeId positions, NodeId updates) {
  if (const auto extent = c.extent(data))
    return c.with_extent(scatter(c, c.whole(data), positions, updates), *extent);
  if (!c.extent(positions)) return c.scatter(data, positions, updates, combination(c));
  const int64_t count = c.count(data);
  const NodeId all =
      c.scatter(pad_axis(c, c.reshape(data, {count}), 0, 0, 1),
                c.whole(positions, static_cast<double>(count)), c.whole(updates), combination(c));
  return c.reshape(c.slice(all, 0, 0, count), c.shape(data));
}

NodeId gather(Context& c) {
  const int axis = c.axis(c.arg(0), 0);
  index_within_extent(c, axis);
  clear_spare_indices(c);
  return c.gather(c.arg(0), c.arg(1), axis);
}

NodeId gather_elements_node(Context& c) {
  const int axis = c.axis(c.arg(0), 0);
  index_within_extent(c, axis);
  clear_spare_indices(c);
  // Along another axis, the indices have the same extent.
  return gather_elements(c, c.extent(c.arg(1)) ? c.whole(c.arg(0)) : c.arg(0), c.arg(1), axis);
}

NodeId gather_nd(Context& c) {
  const int64_t batch_axes = c.integer("batch_dims", 0);
  const int axes = addressed_axes(c, c.arg(0), c.arg_of_rank(1, 1), batch_axes);
  tuples_within_extent(c, batch_axes, axes);
  clear_spare_indices(c);
  const NodeId data = c.arg(0);
  const Dims addressed = sizes(c.shape(data), 0, axes);
  const NodeId rows = c.reshape(
      data, joined({{element_count(addressed)}, sizes(c.shape(data), axes, c.rank(data))}));
  return c.gather(rows, tuple_positions(c, addressed, c.arg(1)), 0);
}

NodeId scatter_elements(Context& c) {
  const NodeId data = c.arg(0);
  index_within_extent(c, c.axis(data, 0));
  c.replace_arg(0, data);
  const NodeId positions = element_positions(c, c.arg(0), c.arg(1), c.axis(c.arg(0), 0));
  return scatter(c, c.arg(0), positions, c.arg_of_shape(2, c.shape(c.arg(1))));
}

NodeId scatter_nd(Context& c) {
  const NodeId data = c.arg(0);
  const int axes = addressed_axes(c, data, c.arg_of_rank(1, 1), 0);
  tuples_within_extent(c, 0, axes);
  if (const auto extent = c.extent(data); extent && extent->axis >= axes)
    unsupported("its rows have a length that is found at run time");
  const NodeId rows = tuple_positions(c, sizes(c.shape(data), 0, axes), c.arg(1));
  const Dims row_shape = sizes(c.shape(data), axes, c.rank(data));
  const NodeId updates = c.arg_of_shape(2, joined({c.shape(rows), row_shape}));
  const int64_t row_size = element_count(row_shape);
  // Clamping keeps a bad row bad, and its product from overflowing.
  const auto row_count = static_cast<double>(element_count(sizes(c.shape(data), 0, axes)));
  const auto formula = [&](const Expr& row, const Expr& column) {
    return min(row, row_count) * Expr::integer(row_size, DType::i64) + column;
  };
  const NodeId positions = c.apply(formula, insert_axis(c, rows, c.rank(rows)), c.iota(row_size));
  return scatter(c, data, c.reshape(positions, c.shape(updates)), updates);
}

NodeId tensor_scatter(Context& c) {
  const NodeId cache = c.arg_of_rank(0, 2);
  const int rank = c.rank(cache);
  const int axis = c.axis(cache, -2);
  if (axis == 0) refuse("its axis cannot be the batch's");
  const NodeId update = c.arg_of_rank(1, rank, rank);
  const NodeId starts = c.has_arg(2) ? c.along(c.arg_of_shape(2, {c.dim(cache, 0)}), 0, rank)
                                     : c.scalar(0, DType::i64);
  const auto formula = [&](const Expr& start, const Expr& step) {
    if (c.choice("mode", {"linear", "circular"}) == "linear") return start + step;
    return call(ScalarOp::mod, start + step, Expr::integer(c.dim(cache, axis), DType::i64));
  };
  const NodeId places = c.apply(formula, starts, c.along(c.iota(c.dim(update, axis)), axis, rank));
  return c.scatter(cache, element_positions(c, cache, c.broadcast(places, c.shape(update)), axis),
                   update, std::nullopt);
}

NodeId one_hot(Context& c) {
  const int rank = c.rank(c.arg(0)) + 1;
  const int axis = normal_axis(c.integer("axis", -1), rank);
  const int64_t depth = c.integer_value(c.cast(c.arg(1), DType::i64));
  check_shape({depth});
  const NodeId values = c.arg_of_shape(2, {2});
  const auto formula = [&](const Expr& given, const Expr& place, const Expr& off, const Expr& on) {
    const Expr index = given.cast(DType::i64);
    const Expr wrapped = select(less(index, 0), index + Expr::integer(depth, DType::i64), index);
    return select(equal(wrapped, place), on, off);
  };
  return c.apply(formula, insert_axis(c, c.arg(0), axis), c.along(c.iota(depth), axis, rank),
                 c.slice(values, 0, 0, 1), c.slice(values, 0, 1, 1));
}

NodeId trilu(Context& c) {
  const NodeId data = c.arg_of_rank(0, 2);
  const NodeId diagonal = c.has_arg(1) ? c.reshape(c.arg(1), {}) : c.scalar(0, DType::i64);
  const auto formula = [&](const Expr& x, const Expr& row, const Expr& column, const Expr& k) {
    const Expr above = column - row;
    return select(c.flag("upper", true) ? less_equal(k, above) : less_equal(above, k), x,
                  like(x, 0));
  };
  return c.apply(formula, data, c.along(c.iota(c.dim(data, c.rank(data) - 2)), 0, 2),
                 c.iota(c.shape(data).back()), diagonal);
}

NodeId reverse_sequence(Context& c) {
  const NodeId x = c.arg_of_rank(0, 2);
  const Dims axes = normal_axes({c.integer("time_axis", 0), c.integer("batch_axis", 1)}, 2);
  const int time = static_cast<int>(axes[0]);
  const int batch = static_cast<int>(axes[1]);
  const auto formula = [](const Expr& step, const Expr& length) {
    return select(less(step, length), length - step - 1, step);
  };
  const NodeId sources = c.apply(formula, c.along(c.iota(c.dim(x, time)), time, c.rank(x)),
                                 c.along(c.arg_of_shape(1, {c.dim(x, batch)}), batch, c.rank(x)));
  return gather_elements(c, x, c.broadcast(sources, c.shape(x)), time);
}

}  // namespace

NodeId gather_elements(Context& c, NodeId data, NodeId indices, int axis) {
  const NodeId positions = element_positions(c, data, indices, axis);
  return c.gather(c.reshape(data, {c.count(data)}), positions, 0);
}

NodeId take(Context& c, NodeId x, const Dims& indices, int axis) {
  const int64_t count = std::ssize(indices);
  if (count == c.dim(x, axis) && indices == axis_range(0, static_cast<int>(count))) return x;
  return c.gather(x, c.constant(Tensor::of({count}, indices)), axis);
}

Operators indexing_operators() {
  return {
      {"Gather", gather, 2, "axis"},
      {"GatherElements", gather_elements_node, 2, "axis"},
      {"GatherND", gather_nd, 2, "batch_dims"},
      {"OneHot", one_hot, 3, "axis"},
      {"ReverseSequence", reverse_sequence, 2, "batch_axis time_axis"},
      {"Scatter", scatter_elements, 3, "axis"},
      {"ScatterElements", scatter_elements, 3, "axis reduction"},
      {"ScatterND", scatter_nd, 3, "reduction"},
      {"TensorScatter", tensor_scatter, 3, "axis mode"},
      {"Trilu", trilu, 2, "upper"},
  };
}

}  // namespace systola::onnx_import
