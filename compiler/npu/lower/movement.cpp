#include "compiler/npu/lower/movement.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"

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
CopyKernel pad_copies(const Graph& graph, NodeId id, const Operand& result, Placement& placement) {
  const Node& node = graph[id];
  const Pad& pad = *node.as<Pad>();
  const Operand input = placement.of(node.inputs[0]);
  const Dims& inner = input.layout.shape;
  Dims line_shape(inner.size(), 1);
  line_shape.back() = node.type.shape.back();
  const Operand line = placement.new_padding(id, line_shape);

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
  Dims indices = graph[node.inputs[1]].as<Constant>()->value.get().integers();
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

// Moves `count` axes from `first` on to the front.
Layout with_axes_first(const Layout& layout, int first, int count) {
  Dims order(layout.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + first, order.begin() + first + count);
  return layout.permuted(order);
}

}  // namespace

IndexedTable table_for(const Graph& graph, NodeId id, int64_t alignment_bytes,
                       Placement& placement) {
  const Node& data = graph[graph[id].inputs[0]];
  const int axis = graph[id].as<Gather>()->axis;
  const int64_t entries = data.type.shape[axis];
  if (entries < 1 || entries > INT32_MAX)
    refuse("its table has {} entries, which no int32 index covers", entries);
  const int64_t elements = data.type.count() / entries;
  const int64_t element_bytes = size_bytes(data.type.dtype);
  const TensorType padded{
      data.type.dtype,
      {entries, ceil_div(round_up(elements * element_bytes, alignment_bytes), element_bytes)}};
  const Layout source = with_axes_first(Layout::dense(data.type.shape), axis, 1);
  Layout target = Layout::dense(source.shape);
  target.strides[0] = padded.shape[1];

  IndexedTable result;
  if (data.is<Constant>()) {
    result.table = placement.new_packed("table", placement.of(graph[id].inputs[0]).buffer,
                                        {padded.shape, 0, {{source, target}}});
  } else {
    Operand from = placement.of(graph[id].inputs[0]);
    from.layout = with_axes_first(from.layout, axis, 1);
    result.table = placement.new_buffer("table", padded);
    result.filling = CopyKernel{{{from, {result.table.buffer, from.type, target}}}};
  }
  result.table.layout.shape[1] = elements;
  return result;
}

GatherKernel indexed_gather(const Graph& graph, NodeId id, const Operand& table,
                            Placement& placement) {
  const Node& node = graph[id];
  placement.keep_alive(table);
  GatherKernel kernel{table, placement.of(node.inputs[1]), placement.of(id)};
  kernel.result.layout = with_axes_first(kernel.result.layout, node.as<Gather>()->axis,
                                         graph[node.inputs[1]].type.rank());
  return kernel;
}

CopyKernel copies_for(const Graph& graph, NodeId id, Placement& placement) {
  const Node& node = graph[id];
  const Operand result = placement.of(id);
  CopyKernel kernel = node.is<Concat>() ? concat_copies(graph, node, result, placement)
                      : node.is<Pad>()  ? pad_copies(graph, id, result, placement)
                                        : gather_copies(graph, node, result, placement);
  std::erase_if(kernel.pieces,
                [](const auto& piece) { return element_count(piece.to.layout.shape) == 0; });
  return kernel;
}

}  // namespace systola::npu
