#include "compiler/decoder/sequence_axis.h"

#include <algorithm>

namespace systola::decoder {
namespace {

using namespace graph;

[[noreturn]] void refuse_mixing(const Node& node) {
  refuse("{} combines the tokens of a sequence, or cuts it up, other than through a cache",
         describe(node));
}

// In elements of a dense tensor.
int64_t stride_of(const Dims& shape, SequenceAxis at) {
  return dense_strides(shape)[at.axis] * at.inner;
}

// The axis of a layout that steps through all the positions that are `stride` apart.
OptionalAxis find_stride(const Layout& layout, int64_t stride, int64_t length) {
  for (int d = 0; d < std::ssize(layout.shape); ++d) {
    const int64_t step = layout.strides[d];
    if (step > 0 && stride % step == 0 && layout.shape[d] % (stride / step * length) == 0) {
      return SequenceAxis{d, stride / step};
    }
  }
  return std::nullopt;
}

OptionalAxis in_view_input(const Node& node, const Dims& shape, SequenceAxis at, int64_t length) {
  const Layout& layout = node.as<View>()->layout;
  const int64_t stride = layout.strides[at.axis] * at.inner;
  if (stride == 0) return std::nullopt;
  const OptionalAxis found = find_stride(Layout::dense(shape), stride, length);
  // No other axis may move along the sequence.
  int64_t within = layout.offset % (stride * length);
  for (int d = 0; found && d < node.type.rank(); ++d) {
    const int64_t size = d == at.axis ? at.inner : layout.shape[d];
    if (layout.strides[d] > 0 && layout.strides[d] % (stride * length) != 0) {
      within += (size - 1) * layout.strides[d];
    }
  }
  if (!found || within >= stride) refuse_mixing(node);
  return found;
}

OptionalAxis in_gather_input(const Graph& graph, const Node& node, int input, SequenceAxis at) {
  const int first = node.as<Gather>()->axis;
  const int count = graph[node.inputs[1]].type.rank();
  const bool is_picked = at.axis >= first && at.axis < first + count;
  if (is_picked != (input == 1)) return std::nullopt;
  return SequenceAxis{is_picked         ? at.axis - first
                      : at.axis < first ? at.axis
                                        : at.axis - count + 1,
                      at.inner};
}

bool is_depth(const Node& node, int input, int axis) {
  return node.is<MatMul>() && input < 2 && axis == node.type.rank() - 1 - input;
}

// Whether each position of the axis comes from the same one of the inputs.
bool passes_axis(const Graph& graph, const Node& node, SequenceAxis at, int64_t length) {
  const int axis = at.axis;
  const int64_t size = graph[node.inputs[0]].type.shape[axis];
  if (const auto* reduce = node.as<Reduce>()) {
    return passes_through(reduce->window[axis], size, node.type.shape[axis]);
  }
  if (const auto* scan = node.as<Scan>()) return scan->axis != axis;
  if (const auto* sort = node.as<Sort>()) return sort->axis != axis;
  if (node.is<Pad>()) return size == node.type.shape[axis];
  // It may stack whole sequences, as for the pieces of a wide operand.
  if (node.is<Concat>()) {
    return size % (at.inner * length) == 0 && std::ranges::all_of(node.inputs, [&](NodeId input) {
             return graph[input].type.shape[axis] == size;
           });
  }
  return node.is<Map>() || node.is<MatMul>();
}

// Nothing if the node sums over it.
OptionalAxis axis_in_result(const Graph& graph, const Node& node, int input, SequenceAxis at,
                            int64_t length) {
  const Dims& shape = graph[node.inputs[input]].type.shape;
  if (const auto* view = node.as<View>()) {
    const OptionalAxis found = find_stride(view->layout, stride_of(shape, at), length);
    if (!found) refuse_mixing(node);
    return found;
  }
  if (const auto* gather = node.as<Gather>()) {
    if (input == 1) return SequenceAxis{gather->axis + at.axis, at.inner};
    if (at.axis == gather->axis) refuse_mixing(node);
    if (at.axis > gather->axis) at.axis += graph[node.inputs[1]].type.rank() - 1;
    return at;
  }
  const auto* reduce = node.as<Reduce>();
  if (is_depth(node, input, at.axis) ||
      (reduce != nullptr && reduce->window[at.axis] == WindowAxis{.size = shape[at.axis]})) {
    if (shape[at.axis] != length) refuse_mixing(node);
    return std::nullopt;
  }
  if (input == 2 && node.is<MatMul>()) refuse_mixing(node);
  return at;
}

}  // namespace

OptionalAxis axis_in_input(const Graph& graph, const Node& node, int input, SequenceAxis at,
                           int64_t length) {
  const Dims& shape = graph[node.inputs[input]].type.shape;
  if (node.is<View>()) return in_view_input(node, shape, at, length);
  if (node.is<Gather>()) return in_gather_input(graph, node, input, at);
  if (node.is<Scatter>() || node.is<Conv>() || !passes_axis(graph, node, at, length)) {
    refuse_mixing(node);
  }
  if (node.is<MatMul>() && input == 2) {
    return at.axis + 1 == node.type.rank() ? OptionalAxis({0, at.inner}) : std::nullopt;
  }
  return shape[at.axis] == 1 || is_depth(node, input, at.axis) ? std::nullopt : OptionalAxis(at);
}

void trace_axis(const Graph& graph, int64_t length, bool may_reduce,
                std::vector<OptionalAxis>& axes) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    for (int i = 0; i < std::ssize(node.inputs) && !node.is<Cache>(); ++i) {
      const OptionalAxis& given = axes[node.inputs[i]];
      if (!given) continue;
      const OptionalAxis own = axis_in_result(graph, node, i, *given, length);
      if (!own && may_reduce) continue;
      if (!own || (axes[id] && axes[id] != own) ||
          axis_in_input(graph, node, i, *own, length) != given) {
        refuse_mixing(node);
      }
      axes[id] = own;
    }
  }
}

Node resized(const Graph& graph, Node node, SequenceAxis at, int64_t from, int64_t to) {
  if (auto* view = std::get_if<View>(&node.op)) {
    Layout& layout = view->layout;
    if (axis_in_input(graph, node, 0, at, from)) {
      const int64_t stride = layout.strides[at.axis] * at.inner;
      const auto moved = [&](int64_t x) { return x + x / (stride * from) * stride * (to - from); };
      for (int64_t& step : layout.strides) step = moved(step);
      layout.offset = moved(layout.offset);
    }
    layout.shape[at.axis] = layout.shape[at.axis] / from * to;
  }
  if (auto* product = std::get_if<MatMul>(&node.op)) {
    product->model_macs = product->model_macs / from * to;
  }
  node.type.shape[at.axis] = node.type.shape[at.axis] / from * to;
  return node;
}

Dims around(const Dims& shape, SequenceAxis at, int64_t length) {
  const int64_t after = stride_of(shape, at);
  return {element_count(shape) / (after * length), length, after};
}

}  // namespace systola::decoder
