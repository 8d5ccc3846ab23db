// Rebuilds a graph node by node. It is a Builder that knows which new node stands for each old one.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/graph/builder.h"

namespace systola::passes {

using graph::Graph;
using graph::Node;
using graph::NodeId;

// "Old" ids are the source's; all others are the new graph's. The source must outlive it.
class Rewriter : public graph::Builder {
 public:
  explicit Rewriter(const Graph& source);

  const Graph& source() const { return source_; }
  // The node that stands for an old one. Inputs have one from the start.
  NodeId mapped(NodeId old) const;
  std::vector<NodeId> mapped_inputs(NodeId old) const;
  void replace(NodeId old, NodeId replacement) { mapped_[old] = replacement; }
  // Adds the old node as it is, over its inputs' replacements, as its own replacement. Its
  // origins become the current ones.
  NodeId copy(NodeId old);
  // Makes the origins of these old nodes the current ones: in this order, and each once.
  void merge_origins(std::span<const NodeId> old);
  // Gives the graph the source's output ports.
  Graph finish();  // NOLINT(bugprone-derived-method-shadowing-base-method): it extends that one

 private:
  const Graph& source_;
  std::vector<NodeId> mapped_;
};

// Gives an old node's replacement, of the same type, or nothing to have it copied. Nodes that it
// adds get the old node's origins.
using Rule = std::function<std::optional<NodeId>(Rewriter&, NodeId old)>;

// Applies a rule to each node but the Inputs, in order, and drops what is then dead.
Graph rewrite(const Graph& source, const Rule& rule);

}  // namespace systola::passes
