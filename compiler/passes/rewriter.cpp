#include "compiler/passes/rewriter.h"

#include <string_view>
#include <unordered_set>

#include "compiler/passes/rewrites/dead_code.h"

namespace systola::passes {

Rewriter::Rewriter(const Graph& source) : source_(source), mapped_(source.nodes.size(), -1) {
  for (const graph::Port& port : source.inputs) {
    set_origins(source[port.node].origins);
    mapped_[port.node] =
        input(port.name, source[port.node].type, port.dtype, *source[port.node].as<graph::Input>());
  }
}

NodeId Rewriter::mapped(NodeId old) const {
  SYSTOLA_ASSERT(mapped_[old] >= 0);
  return mapped_[old];
}

std::vector<NodeId> Rewriter::mapped_inputs(NodeId old) const {
  std::vector<NodeId> inputs = source_[old].inputs;
  for (NodeId& input : inputs) input = mapped(input);
  return inputs;
}

NodeId Rewriter::copy(NodeId old) {
  const Node& node = source_[old];
  set_origins(node.origins);
  if (!node.is<graph::Input>()) mapped_[old] = add(node.op, mapped_inputs(old), node.type);
  return mapped_[old];
}

void Rewriter::merge_origins(std::span<const NodeId> old) {
  std::vector<std::string> merged;
  std::unordered_set<std::string_view> seen;
  for (NodeId id : old) {
    for (const std::string& origin : source_[id].origins) {
      if (seen.insert(origin).second) merged.push_back(origin);
    }
  }
  set_origins(std::move(merged));
}

Graph Rewriter::finish() {
  for (const graph::Port& port : source_.outputs) output(port.name, mapped(port.node), port.dtype);
  return Builder::finish();
}

Graph rewrite(const Graph& source, const Rule& rule) {
  Rewriter rewriter(source);
  for (NodeId old = 0; old < source.size(); ++old) {
    const Node& node = source[old];
    if (node.is<graph::Input>()) continue;
    rewriter.set_origins(node.origins);
    if (const std::optional<NodeId> replacement = rule(rewriter, old)) {
      SYSTOLA_ASSERT(rewriter[*replacement].type == node.type);
      rewriter.replace(old, *replacement);
    } else {
      rewriter.copy(old);
    }
  }
  return remove_dead_code(rewriter.finish());
}

}  // namespace systola::passes
