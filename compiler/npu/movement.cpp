#include "compiler/npu/movement.h"

namespace systola::npu {
namespace {

using namespace graph;

CopyKernel concat_copies(const Graph& graph, const Node& node, const Operand& result,
                         Placement& placement) {
  CopyKernel kernel;
  const int axis = node.as<Concat>()->axis;
  Dims origin(node.type.rank(), 0);
  for (const NodeId part : node.inputs) {
    const Dims& shape = graph[part].type.shape;
    if (!placement.is_in_place(part)) {
      kernel.pieces.push_back({placement.of(part), result.box(origin, shape)});
    }
    origin[axis] += shape[axis];
  }
  return kernel;
}

// The border is a slab before and after each axis, filled from one line of the value.
CopyKernel pad_copies(const Node& node, const Operand& result, Placement& placement) {
  const Pad& pad = *node.as<Pad>();
  const Operand input = placement.of(node.inputs[0]);
  const Dims& inner = input.layout.shape;
  Dims line_shape(inner.size(), 1);
  line_shape.back() = node.type.shape.back();
  const Operand line =
      placement.new_constant("padding", Tensor::filled(node.type.dtype, line_shape, pad.value));

  CopyKernel kernel{{{input, result.box(pad.before, inner)}}};
  Dims origin(inner.size(), 0);
  Dims extent = node.type.shape;
  const auto fill = [&](size_t axis, int64_t begin, int64_t end) {
    origin[axis] = begin;
    extent[axis] = end - begin;
    Operand from = line;
    from.layout = line.layout.broadcast(extent);
    kernel.pieces.push_back({from, result.box(origin, extent)});
  };
  for (size_t d = 0; d < inner.size(); ++d) {
    fill(d, 0, pad.before[d]);
    fill(d, pad.before[d] + inner[d], node.type.shape[d]);
    origin[d] = pad.before[d];
    extent[d] = inner[d];
  }
  return kernel;
}

Dims constant_indices(const Graph& graph, const Node& node, int64_t limit) {
  const Constant* constant = graph[node.inputs[1]].as<Constant>();
  if (constant == nullptr) refuse("the compiler maps a Gather only if its indices are constant");
  Dims indices = constant->value.get().integers();
  for (int64_t& index : indices) {
    if (index < -limit || index >= limit) refuse("index {} is outside an axis of {}", index, limit);
    if (index < 0) index += limit;
  }
  return indices;
}

// Each stretch of evenly spaced indices is one strided copy.
CopyKernel gather_copies(const Graph& graph, const Node& node, const Operand& result,
                         Placement& placement) {
  const int axis = node.as<Gather>()->axis;
  const Operand data = placement.of(node.inputs[0]);
  const Dims indices = constant_indices(graph, node, data.layout.shape[axis]);
  Dims flat_shape = data.layout.shape;
  flat_shape[axis] = std::ssize(indices);
  Operand flat = result;
  const std::optional<Layout> layout = compose(Layout::dense(flat_shape), result.layout);
  SYSTOLA_ASSERT(layout);
  flat.layout = *layout;

  CopyKernel kernel;
  for (int64_t first = 0, end = 0; first < std::ssize(indices); first = end) {
    end = first + 1;
    const int64_t step = end < std::ssize(indices) ? indices[end] - indices[first] : 0;
    while (end < std::ssize(indices) && indices[end] - indices[end - 1] == step) ++end;
    Dims origin(flat_shape.size(), 0);
    Dims extent = flat_shape;
    extent[axis] = end - first;
    origin[axis] = indices[first];
    Operand from = data.box(origin, extent);
    from.layout.strides[axis] *= step;
    origin[axis] = first;
    kernel.pieces.push_back({from, flat.box(origin, extent)});
  }
  return kernel;
}

}  // namespace

CopyKernel copies_for(const Graph& graph, NodeId id, Placement& placement) {
  const Node& node = graph[id];
  const Operand result = placement.of(id);
  CopyKernel kernel = node.is<Concat>() ? concat_copies(graph, node, result, placement)
                      : node.is<Pad>()  ? pad_copies(node, result, placement)
                                        : gather_copies(graph, node, result, placement);
  std::erase_if(kernel.pieces,
                [](const auto& piece) { return element_count(piece.to.layout.shape) == 0; });
  return kernel;
}

}  // namespace systola::npu
