#include "compiler/graph/builder.h"

#include <algorithm>

#include "compiler/graph/node_rules.h"
#include "core/arithmetic.h"

namespace systola::graph {
namespace {

// Widens `shape` by an operand of the same rank.
void broadcast_with(Dims& shape, const Dims& operand) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) shape[axis] = operand[axis];
  }
}

DType product_type(DType data) {
  return is_byte(data) ? DType::i32 : data;
}

std::vector<NodeId> product_inputs(NodeId data, NodeId weights, std::optional<NodeId> bias) {
  std::vector<NodeId> inputs{data, weights};
  if (bias) inputs.push_back(*bias);
  return inputs;
}

}  // namespace

NodeId Builder::add(Op op, std::vector<NodeId> inputs, TensorType type) {
  graph_.nodes.push_back({std::move(op), std::move(inputs), std::move(type), origins_});
  return graph_.size() - 1;
}

NodeId Builder::add_checked(Op op, std::vector<NodeId> inputs, TensorType type) {
  Node node{std::move(op), std::move(inputs), std::move(type), origins_};
  check_node(graph_, node);
  graph_.nodes.push_back(std::move(node));
  return graph_.size() - 1;
}

NodeId Builder::raise_rank(NodeId x, int to) {
  if (rank(x) >= to) return x;
  Dims raised = shape(x);
  raised.insert(raised.begin(), to - rank(x), 1);
  return reshape(x, std::move(raised));
}

NodeId Builder::input(std::string name, TensorType type, std::optional<DType> declared, Input op) {
  const NodeId id = add_checked(op, {}, std::move(type));
  graph_.inputs.push_back({std::move(name), declared.value_or(dtype(id)), id});
  return id;
}

void Builder::output(std::string name, NodeId node, std::optional<DType> declared) {
  graph_.outputs.push_back({std::move(name), declared.value_or(dtype(node)), node});
}

NodeId Builder::constant(LazyTensor value) {
  TensorType type = value.type();
  return add_checked(Constant{std::move(value)}, {}, std::move(type));
}

NodeId Builder::map(Expr expr, std::vector<NodeId> inputs, MapRole role) {
  int result_rank = 0;
  for (NodeId input : inputs) result_rank = std::max(result_rank, rank(input));
  TensorType type{expr.type(), Dims(result_rank, 1)};
  for (NodeId& input : inputs) {
    input = raise_rank(input, result_rank);
    broadcast_with(type.shape, graph_[input].type.shape);
  }
  return add_checked(Map{std::move(expr), role}, std::move(inputs), std::move(type));
}

NodeId Builder::cast(NodeId x, DType to) {
  return dtype(x) == to ? x : map(Expr::input(0, dtype(x)).cast(to), {x});
}

NodeId Builder::quantize(NodeId x, NodeId scale, NodeId zero_point) {
  const DType real = dtype(scale);
  const DType code = dtype(zero_point);
  if (!is_float(real) || is_float(code) || code == DType::boolean) {
    refuse("cannot quantise to {} with a scale of {}", name_of(code), name_of(real));
  }
  const Expr ratio = Expr::input(0, dtype(x)).cast(real) / Expr::input(1, real);
  // The sum must be exact wherever it does not saturate, which the last cast does.
  const DType exact = size_bytes(code) > 2 ? DType::f64 : DType::f32;
  const Expr sum =
      Expr::apply(ScalarOp::round, {ratio}).cast(exact) + Expr::input(2, code).cast(exact);
  return map(sum.cast(code), {x, scale, zero_point}, MapRole::quantize);
}

NodeId Builder::dequantize(NodeId x, NodeId scale, NodeId zero_point, bool of_nibbles) {
  const DType real = dtype(scale);
  const DType code = dtype(x);
  if (!is_float(real) || is_float(code) || code == DType::boolean) {
    refuse("cannot dequantise {} with a scale of {}", name_of(code), name_of(real));
  }
  if (dtype(zero_point) != code) {
    refuse("the zero point is {}, but the codes are {}", name_of(dtype(zero_point)), name_of(code));
  }
  const DType exact = size_bytes(code) > 2 ? DType::i64 : DType::i32;
  const Expr centred = Expr::input(0, code).cast(exact) - Expr::input(2, code).cast(exact);
  const NodeId id =
      map(centred.cast(real) * Expr::input(1, real), {x, scale, zero_point}, MapRole::dequantize);
  std::get<Map>(graph_.nodes[id].op).of_nibbles = of_nibbles;
  return id;
}

NodeId Builder::view(NodeId x, Layout layout) {
  TensorType type{dtype(x), layout.shape};
  return add_checked(View{std::move(layout)}, {x}, std::move(type));
}

NodeId Builder::reshape(NodeId x, Dims shape) {
  const TensorType& from = graph_[x].type;
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }) ||
      element_count(shape) != from.count()) {
    refuse("cannot reshape {} to {}", shape_text(from.shape), shape_text(shape));
  }
  Dims strides = dense_strides(shape);
  return view(x, {std::move(shape), std::move(strides), 0});
}

NodeId Builder::transpose(NodeId x, const Dims& permutation) {
  Dims sorted = permutation;
  std::ranges::sort(sorted);
  bool valid = std::ssize(sorted) == rank(x);
  for (int axis = 0; valid && axis < rank(x); ++axis) valid = sorted[axis] == axis;
  if (!valid) refuse("the permutation must name each of the {} axes once", rank(x));
  return view(x, Layout::dense(shape(x)).permuted(permutation));
}

NodeId Builder::slice(NodeId x, int axis, int64_t start, int64_t count, int64_t step) {
  check_axis(axis, rank(x));
  Layout layout = Layout::dense(shape(x));
  if (count > 0) {
    const int64_t size = layout.shape[axis];
    const int64_t last = checked_add(start, checked_mul(count - 1, step));
    if (std::min(start, last) < 0 || std::max(start, last) >= size) {
      refuse("positions {} to {} are not all within an axis of size {}", start, last, size);
    }
    layout.offset = start * layout.strides[axis];
    if (count > 1) layout.strides[axis] *= step;
  }
  layout.shape[axis] = count;
  return view(x, std::move(layout));
}

NodeId Builder::broadcast(NodeId x, const Dims& shape) {
  Dims from = graph_[x].type.shape;
  if (from.size() < shape.size()) from.insert(from.begin(), shape.size() - from.size(), 1);
  bool fits = from.size() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    fits = from[axis] == 1 || from[axis] == shape[axis];
  }
  if (!fits)
    refuse("cannot broadcast {} to {}", shape_text(graph_[x].type.shape), shape_text(shape));
  return view(x, Layout::dense(from).broadcast(shape));
}

NodeId Builder::pad(NodeId x, const Dims& before, const Dims& after, double value) {
  if (std::ssize(before) != rank(x) || std::ssize(after) != rank(x)) {
    refuse("padding needs two amounts for each of the {} axes", rank(x));
  }
  Pad op{before, value};
  Dims padded = shape(x);
  for (int axis = 0; axis < rank(x); ++axis) {
    const int64_t size = padded[axis];
    padded[axis] = checked_add(checked_add(size, before[axis]), after[axis]);
    if (padded[axis] < 0) refuse("padding removes more than the {} elements of an axis", size);
    const int64_t first = -std::clamp<int64_t>(before[axis], -size, 0);
    const int64_t end = size + std::clamp<int64_t>(after[axis], first - size, 0);
    if (end - first < size) x = slice(x, axis, first, end - first);
    op.before[axis] = std::clamp<int64_t>(before[axis], 0, padded[axis]);
  }
  return add_checked(std::move(op), {x}, {dtype(x), std::move(padded)});
}

NodeId Builder::concat(std::vector<NodeId> parts, int axis) {
  if (parts.empty()) refuse("there is nothing to join");
  TensorType type = graph_[parts.front()].type;
  check_axis(axis, type.rank());
  type.shape[axis] = 0;
  for (NodeId part : parts) {
    if (rank(part) != type.rank()) refuse("cannot join ranks {} and {}", type.rank(), rank(part));
    type.shape[axis] = checked_add(type.shape[axis], graph_[part].type.shape[axis]);
  }
  return add_checked(Concat{axis}, std::move(parts), std::move(type));
}

NodeId Builder::reduce(NodeId x, ReduceOp op, const Dims& axes) {
  std::vector<WindowAxis> window(rank(x));
  Dims reduced = shape(x);
  for (int64_t axis : axes) {
    check_axis(axis, rank(x));
    window[axis].size = graph_[x].type.shape[axis];
    reduced[axis] = 1;
  }
  return pool(x, op, std::move(window), std::move(reduced));
}

NodeId Builder::pool(NodeId x, ReduceOp op, std::vector<WindowAxis> window, Dims output_shape) {
  return add_checked(Reduce{op, std::move(window)}, {x}, {dtype(x), std::move(output_shape)});
}

NodeId Builder::matmul(NodeId data, NodeId weights, std::optional<NodeId> bias, MatMul op) {
  if (rank(data) < 2 || rank(weights) < 2) {
    refuse("cannot multiply {} by {}: both need two axes or more", shape_text(shape(data)),
           shape_text(shape(weights)));
  }
  data = raise_rank(data, rank(weights));
  weights = raise_rank(weights, rank(data));
  const int rows = rank(data) - 2;
  Dims result = shape(data);
  broadcast_with(result, shape(weights));
  result[rows] = shape(data)[rows];
  result.back() = shape(weights).back();
  if (op.model_macs == 0) op.model_macs = checked_mul(element_count(result), shape(data).back());
  return add_checked(op, product_inputs(data, weights, bias),
                     {product_type(dtype(data)), std::move(result)});
}

NodeId Builder::conv(NodeId data, NodeId weights, std::optional<NodeId> bias, Conv op,
                     const Dims& output_spatial) {
  if (rank(data) != std::ssize(output_spatial) + 2 || rank(weights) != rank(data)) {
    refuse("a Conv over {} axes cannot take data of rank {} and weights of rank {}",
           output_spatial.size(), rank(data), rank(weights));
  }
  Dims result{shape(data).front()};
  result.insert(result.end(), output_spatial.begin(), output_spatial.end());
  if (op.model_macs == 0) {
    op.model_macs = checked_mul(element_count(result), graph_[weights].type.count());
  }
  result.push_back(shape(weights).back());
  return add_checked(std::move(op), product_inputs(data, weights, bias),
                     {product_type(dtype(data)), std::move(result)});
}

void Builder::discount_products(NodeId first) {
  for (Node& node : std::span(graph_.nodes).subspan(first)) {
    if (auto* matmul = std::get_if<MatMul>(&node.op)) matmul->model_macs = 0;
    if (auto* conv = std::get_if<Conv>(&node.op)) conv->model_macs = 0;
  }
}

NodeId Builder::gather(NodeId data, NodeId indices, int axis) {
  check_axis(axis, rank(data));
  Dims taken = shape(data);
  const Dims picks = shape(indices);
  const auto place = taken.erase(taken.begin() + axis);
  taken.insert(place, picks.begin(), picks.end());
  return add_checked(Gather{axis}, {data, indices}, {dtype(data), std::move(taken)});
}

NodeId Builder::scatter(NodeId data, NodeId indices, NodeId updates,
                        std::optional<ReduceOp> combine) {
  return add_checked(Scatter{combine}, {data, indices, updates}, graph_[data].type);
}

NodeId Builder::scan(NodeId x, ReduceOp op, int axis) {
  return add_checked(Scan{op, axis}, {x}, graph_[x].type);
}

NodeId Builder::suppress(std::vector<NodeId> inputs, int64_t picks, bool centred) {
  const Dims scores = shape(inputs.at(1));
  return add_checked(Suppress{centred}, std::move(inputs),
                     {DType::i64, {scores.at(0), scores.at(1), picks}});
}

NodeId Builder::sort(NodeId x, int axis, bool descending) {
  return add_checked(Sort{axis, descending}, {x}, {DType::i64, shape(x)});
}

}  // namespace systola::graph
