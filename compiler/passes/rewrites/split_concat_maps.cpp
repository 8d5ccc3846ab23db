// The parts of a Concat that others read too must be copied into it. A Map of the whole, such as
// the batch norm of a dense block, can do that copying: it becomes a Map of each part.
#include <algorithm>

#include "compiler/passes/analysis/queries.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace systola::passes {

using namespace graph;

Graph split_concat_maps(const Graph& graph) {
  const std::vector<Uses> uses = find_uses(graph);
  const std::vector<bool> varying = find_varying(graph);
  return rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const Node& node = graph[old];
    if (!node.is<Map>() || node.as<Map>()->role != MapRole::plain) return std::nullopt;
    const auto is_varying = [&](NodeId id) { return varying[id]; };
    if (std::ranges::count_if(node.inputs, is_varying) != 1) return std::nullopt;
    const NodeId joined = *std::ranges::find_if(node.inputs, is_varying);
    const Node& concat = graph[joined];
    const auto is_shared = [&](NodeId part) { return !uses[part].only_reader(); };
    if (!concat.is<Concat>() || concat.type.shape != node.type.shape ||
        uses[joined].only_reader() != old || std::ranges::none_of(concat.inputs, is_shared)) {
      return std::nullopt;
    }
    const int axis = concat.as<Concat>()->axis;
    std::vector<NodeId> results;
    int64_t first = 0;
    for (const NodeId part : concat.inputs) {
      const Dims& shape = graph[part].type.shape;
      std::vector<NodeId> inputs = out.mapped_inputs(old);
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (node.inputs[i] == joined) {
          inputs[i] = out.mapped(part);
        } else if (out.shape(inputs[i])[axis] > 1) {
          inputs[i] = out.slice(inputs[i], axis, first, shape[axis]);
        }
      }
      results.push_back(out.add(node.op, std::move(inputs), {node.type.dtype, shape}));
      first += shape[axis];
    }
    out.merge_origins(std::array{joined, old});
    return out.concat(std::move(results), axis);
  });
}

}  // namespace systola::passes
