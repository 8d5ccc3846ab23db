// A Conv takes positions outside its input as zeros, so it needs no Pad to supply them.
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace systola::passes {

using namespace graph;

Graph fold_pads(const Graph& graph) {
  return rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const Node& node = graph[old];
    if (!node.is<Conv>()) return std::nullopt;
    Conv conv = *node.as<Conv>();
    std::vector<NodeId> inputs = out.mapped_inputs(old);
    while (const auto* pad = out[inputs[0]].as<Pad>()) {
      const Dims& padded = out[inputs[0]].type.shape;
      const NodeId bare = out[inputs[0]].inputs[0];
      const Dims& shape = out[bare].type.shape;
      if (pad->value != conv.data_zero_point || shape.front() != padded.front() ||
          shape.back() != padded.back()) {
        break;
      }
      for (size_t axis = 0; axis < conv.window.size(); ++axis) {
        conv.window[axis].pad_before += pad->before[axis + 1];
      }
      inputs[0] = bare;
    }
    std::vector<NodeId> merged{old};
    for (NodeId id = node.inputs[0]; out.mapped(id) != inputs[0]; id = graph[id].inputs[0]) {
      merged.push_back(id);
    }
    out.merge_origins(merged);
    return out.add(std::move(conv), std::move(inputs), node.type);
  });
}

}  // namespace systola::passes
