#include "compiler/graph/node_rules.h"

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "core/scalar/lanes.h"

namespace systola::graph {
namespace {

void check_lane_type(DType type) {
  if (!is_lane_type(type) && type != DType::boolean) refuse("the lanes have no {}", name_of(type));
}

void check_zero_point(int32_t zero_point, DType type) {
  const int32_t lowest = type == DType::i8 ? -128 : 0;
  const int32_t highest = is_byte(type) ? lowest + 255 : 0;
  if (zero_point < lowest || zero_point > highest) {
    refuse("{} is no zero point for {}", zero_point, name_of(type));
  }
}

void check_window(const WindowAxis& window, int64_t output_size) {
  if (window.size < 0 || window.stride < 1 || window.dilation < 1) {
    refuse("a window cannot have size {}, stride {} and dilation {}", window.size, window.stride,
           window.dilation);
  }
  constexpr int64_t kLimit = std::numeric_limits<int64_t>::max() / 4;
  const int64_t reach = checked_add(checked_mul(output_size, window.stride),
                                    checked_mul(window.size, window.dilation));
  if (reach > kLimit || window.pad_before > kLimit || window.pad_before < -kLimit) {
    refuse("a window's positions do not fit in 64 bits");
  }
}

class Rules {
 public:
  Rules(const Graph& graph, const Node& node) : graph_(graph), node_(node), type_(node.type) {}

  void operator()(const Input&) const { expect_inputs(0, 0); }

  void operator()(const Constant& op) const {
    expect_inputs(0, 0);
    expect_type(op.value.type());
  }

  void operator()(const Map& op) const {
    if (!op.expr) refuse("a Map needs an expression");
    if (op.role != MapRole::plain) expect_inputs(3, 3);
    for (size_t i = 0; i < node_.inputs.size(); ++i) expect_broadcast(input(i), type_.rank());
    for (const ExprStep& step : flatten(op.expr)) check_step(step.expr, op.lanes.has_value());
    if (!op.lanes) return expect_type({op.expr.type(), type_.shape});
    if (op.lanes->input_zero_points.size() != node_.inputs.size()) {
      refuse("a lane Map needs a zero point per input");
    }
    for (size_t i = 0; i < node_.inputs.size(); ++i) check_lane_type(input(i).dtype);
    check_lane_type(type_.dtype);
  }

  void operator()(const View& op) const {
    expect_inputs(1, 1);
    const Layout& layout = op.layout;
    expect_type({input(0).dtype, layout.shape});
    if (layout.strides.size() != layout.shape.size()) refuse("a View needs a stride per axis");
    if (type_.count() == 0) return;
    int64_t lowest = layout.offset;
    int64_t highest = layout.offset;
    for (int axis = 0; axis < type_.rank(); ++axis) {
      const int64_t reach = checked_mul(layout.shape[axis] - 1, layout.strides[axis]);
      int64_t& end = reach < 0 ? lowest : highest;
      end = checked_add(end, reach);
    }
    if (lowest < 0 || highest >= input(0).count()) {
      refuse("elements {} to {} are not all within {}", lowest, highest, input(0).text());
    }
  }

  void operator()(const Pad& op) const {
    expect_inputs(1, 1);
    expect_same_kind(input(0));
    expect_per_axis(op.before.size(), type_.rank());
    for (int axis = 0; axis < type_.rank(); ++axis) {
      if (op.before[axis] < 0 || op.before[axis] > type_.shape[axis] - input(0).shape[axis]) {
        refuse("{} does not fit into {} after padding", input(0).text(), type_.text());
      }
    }
  }

  void operator()(const Concat& op) const {
    expect_inputs(1, std::numeric_limits<size_t>::max());
    check_axis(op.axis, input(0).rank());
    TensorType joined = input(0);
    for (size_t i = 1; i < node_.inputs.size(); ++i) {
      TensorType part = input(i);
      if (part.rank() == joined.rank()) {
        joined.shape[op.axis] = checked_add(joined.shape[op.axis], part.shape[op.axis]);
        part.shape[op.axis] = joined.shape[op.axis];
      }
      if (part != joined) {
        refuse("cannot join {} and {} along axis {}", input(0).text(), input(i).text(), op.axis);
      }
    }
    expect_type(joined);
  }

  void operator()(const Reduce& op) const {
    expect_inputs(1, 1);
    expect_per_axis(op.window.size(), input(0).rank());
    expect_per_axis(op.window.size(), type_.rank());
    for (int axis = 0; axis < type_.rank(); ++axis)
      check_window(op.window[axis], type_.shape[axis]);
    if (!op.lanes) return expect_same_kind(input(0));
    if (op.op != ReduceOp::sum && op.op != ReduceOp::max) {
      refuse("the lanes reduce only to a sum or a maximum");
    }
    check_lane_type(input(0).dtype);
    check_lane_type(type_.dtype);
  }

  void operator()(const MatMul& op) const {
    check_product(op);
    const Dims& data = input(0).shape;
    const Dims& weights = input(1).shape;
    const int rows = type_.rank() - 2;
    if (data.back() != weights[rows]) {
      refuse("cannot multiply {} by {}", shape_text(data), shape_text(weights));
    }
    expect_broadcast(input(0), rows);
    expect_broadcast(input(1), rows);
    Dims shape = data;
    for (int axis = 0; axis < rows; ++axis) {
      if (shape[axis] == 1) shape[axis] = weights[axis];
    }
    shape.back() = weights.back();
    expect_type({type_.dtype, shape});
  }

  void operator()(const Conv& op) const {
    check_product(op);
    const Dims& data = input(0).shape;
    const Dims& weights = input(1).shape;
    const int spatial = type_.rank() - 2;
    expect_per_axis(op.window.size(), spatial);
    if (op.groups < 1 || weights.back() % op.groups != 0) {
      refuse("{} output channels do not split into {} groups", weights.back(), op.groups);
    }
    if (checked_mul(weights[spatial], op.groups) != data.back()) {
      refuse("the input has {} channels, but the weights expect {} group(s) of {}", data.back(),
             op.groups, weights[spatial]);
    }
    for (int axis = 0; axis < spatial; ++axis) {
      check_window(op.window[axis], type_.shape[axis + 1]);
      if (op.window[axis].size != weights[axis]) {
        refuse("the window has size {} where the weights have {}", op.window[axis].size,
               weights[axis]);
      }
    }
    Dims shape = type_.shape;
    shape.front() = data.front();
    shape.back() = weights.back();
    expect_type({type_.dtype, shape});
  }

  void operator()(const Gather& op) const {
    expect_inputs(2, 2);
    check_axis(op.axis, input(0).rank());
    expect_indices(input(1));
    TensorType taken = input(0);
    const auto place = taken.shape.erase(taken.shape.begin() + op.axis);
    taken.shape.insert(place, input(1).shape.begin(), input(1).shape.end());
    expect_type(taken);
  }

  void operator()(const Scatter&) const {
    expect_inputs(3, 3);
    expect_indices(input(1));
    if (input(2) != TensorType{input(0).dtype, input(1).shape}) {
      refuse("updates {} do not suit data {} and indices {}", input(2).text(), input(0).text(),
             input(1).text());
    }
    expect_type(input(0));
  }

  void operator()(const Scan& op) const {
    expect_inputs(1, 1);
    check_axis(op.axis, input(0).rank());
    expect_type(input(0));
  }

  void operator()(const Cache& op) const {
    expect_inputs(2, 3);
    check_axis(op.axis, std::min(input(0).rank(), type_.rank()));
    expect_indices(input(1));
    if (input(1).count() == 0) refuse("it has no position");
    TensorType grown = input(0);
    grown.shape[op.axis] = type_.shape[op.axis];
    expect_type(grown);
    if (node_.inputs.size() > 2) expect_type(input(2));
  }

  void operator()(const Suppress&) const {
    expect_inputs(5, 5);
    const Dims& scores = input(1).shape;
    if (scores.size() != 3 || input(1).dtype != DType::f32 ||
        input(0) != TensorType{DType::f32, {scores[0], scores[2], 4}})
      refuse("boxes {} do not suit scores {}", input(0).text(), input(1).text());
    if (input(2) != TensorType{} || input(3) != TensorType{} || input(4) != TensorType{DType::i64})
      refuse("its thresholds must be float32, and its count int64");
    expect_per_axis(3, type_.rank());
    expect_type({DType::i64, {scores[0], scores[1], type_.shape[2]}});
  }

  void operator()(const Sort& op) const {
    expect_inputs(1, 1);
    check_axis(op.axis, input(0).rank());
    expect_type({DType::i64, input(0).shape});
  }

 private:
  const TensorType& input(size_t i) const { return graph_[node_.inputs[i]].type; }

  void expect_inputs(size_t least, size_t most) const {
    if (node_.inputs.size() < least || node_.inputs.size() > most) {
      refuse("a {} cannot have {} inputs", op_name(node_.op), node_.inputs.size());
    }
  }

  void expect_type(const TensorType& type) const {
    if (type != type_) refuse("the result is {}, not {}", type.text(), type_.text());
  }

  void expect_same_kind(const TensorType& operand) const {
    if (operand.dtype != type_.dtype || operand.rank() != type_.rank()) {
      refuse("a {} cannot turn {} into {}", op_name(node_.op), operand.text(), type_.text());
    }
  }

  static void expect_per_axis(size_t entries, int axes) {
    if (entries != static_cast<size_t>(axes)) refuse("{} entries describe {} axes", entries, axes);
  }

  static void expect_indices(const TensorType& indices) {
    if (is_float(indices.dtype) || indices.dtype == DType::boolean) {
      refuse("indices are {}, not integers", indices.text());
    }
  }

  void expect_broadcast(const TensorType& operand, int leading_axes) const {
    bool fits = operand.rank() == type_.rank();
    for (int axis = 0; fits && axis < leading_axes; ++axis) {
      fits = operand.shape[axis] == 1 || operand.shape[axis] == type_.shape[axis];
    }
    if (!fits) {
      refuse("cannot broadcast {} to {}", shape_text(operand.shape), shape_text(type_.shape));
    }
  }

  void check_step(const Expr& step, bool in_lanes) const {
    if (in_lanes && step.type() != DType::f32) refuse("a lane expression must be all float32");
    if (step.op() != ScalarOp::input) {
      if (in_lanes && !step.is_constant() && !is_lane_op(step.op())) {
        refuse("the lanes have no {}", name_of(step.op()));
      }
      return;
    }
    const auto index = static_cast<size_t>(step.input_index());
    if (index >= node_.inputs.size()) refuse("the expression reads a missing input {}", index);
    if (!in_lanes && step.type() != input(index).dtype) {
      refuse("operand {} is {}, not {}", index, name_of(input(index).dtype), name_of(step.type()));
    }
  }

  void check_product(const Product& op) const {
    expect_inputs(2, 3);
    const TensorType& data = input(0);
    const TensorType& weights = input(1);
    const bool in_bytes = is_byte(data.dtype) && is_byte(weights.dtype);
    if ((!in_bytes && data.dtype != weights.dtype) || data.dtype == DType::boolean ||
        data.rank() < 2 || data.rank() != weights.rank() || data.rank() != type_.rank()) {
      refuse("a {} cannot take data {} and weights {}", op_name(node_.op), data.text(),
             weights.text());
    }
    expect_type({in_bytes ? DType::i32 : data.dtype, type_.shape});
    check_zero_point(op.data_zero_point, data.dtype);
    check_zero_point(op.weight_zero_point, weights.dtype);
    const TensorType bias{type_.dtype, {weights.shape.back()}};
    if (node_.inputs.size() == 3 && input(2) != bias) {
      refuse("the bias is {}, not {}", input(2).text(), bias.text());
    }
  }

  const Graph& graph_;
  const Node& node_;
  const TensorType& type_;
};

}  // namespace

void check_node(const Graph& graph, const Node& node) {
  if (std::ranges::any_of(node.type.shape, [](int64_t size) { return size < 0; })) {
    refuse("the shape {} has a negative size", shape_text(node.type.shape));
  }
  // Even an empty tensor has strides, and they must fit too.
  int64_t span_bytes = size_bytes(node.type.dtype);
  for (int64_t size : node.type.shape) span_bytes = checked_mul(span_bytes, size == 0 ? 1 : size);
  std::visit(Rules(graph, node), node.op);
}

void check_axis(int64_t axis, int rank) {
  if (axis < 0 || axis >= rank) refuse("a tensor of rank {} has no axis {}", rank, axis);
}

}  // namespace systola::graph
