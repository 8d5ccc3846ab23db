// A rotary embedding as PyTorch writes it reads a tensor beside a Concat of that tensor's halves.
// Computed by halves, it needs no copy of them.
#include <algorithm>
#include <utility>

#include "compiler/passes/analysis/queries.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"

namespace systola::passes {
namespace {

using namespace graph;

// Through Views, and Maps of one input.
NodeId origin_of(const Graph& graph, NodeId id) {
  if (as_plain_map(graph[id]) != nullptr && graph[id].inputs.size() == 1) id = graph[id].inputs[0];
  return under_views(graph, id);
}

std::optional<NodeId> find_rotation(const Graph& graph, const Node& node) {
  if (as_plain_map(node) == nullptr || node.type.count() == 0) return std::nullopt;
  for (const NodeId input : node.inputs) {
    const Node& halves = graph[input];
    if (!halves.is<Concat>() || halves.inputs.size() != 2 || halves.type.shape != node.type.shape) {
      continue;
    }
    const NodeId origin = origin_of(graph, halves.inputs[0]);
    const auto is_origin = [&](NodeId id) { return origin_of(graph, id) == origin; };
    if (is_origin(halves.inputs[1]) && std::ranges::any_of(node.inputs, is_origin)) return input;
  }
  return std::nullopt;
}

NodeId add_halves(Rewriter& out, const Node& node, NodeId concat) {
  const Graph& graph = out.source();
  const int axis = graph[concat].as<Concat>()->axis;
  std::vector<NodeId> halves;
  Dims start(node.type.rank(), 0);
  for (const NodeId part : graph[concat].inputs) {
    const Dims& shape = graph[part].type.shape;
    std::vector<NodeId> inputs;
    for (const NodeId input : node.inputs) {
      Dims extent = graph[input].type.shape;
      const Layout whole = Layout::dense(extent);
      const bool is_cut = std::exchange(extent[axis], shape[axis]) > 1;
      inputs.push_back(input == concat ? out.mapped(part)
                       : is_cut        ? add_view(out, out.mapped(input), whole.box(start, extent))
                                       : out.mapped(input));
    }
    halves.push_back(out.add(node.op, std::move(inputs), {node.type.dtype, shape}));
    start[axis] += shape[axis];
  }
  return out.concat(std::move(halves), axis);
}

}  // namespace

Graph split_rotations(const Graph& graph) {
  const auto rotates = [&](const Node& node) { return find_rotation(graph, node).has_value(); };
  if (std::ranges::none_of(graph.nodes, rotates)) return graph;
  return fuse_maps(rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const std::optional<NodeId> concat = find_rotation(graph, graph[old]);
    return concat ? std::optional(add_halves(out, graph[old], *concat)) : std::nullopt;
  }));
}

}  // namespace systola::passes
