// Questions that several passes ask about a graph.
#pragma once

#include <vector>

#include "compiler/graph/graph.h"

namespace systola::passes {

// Null unless the node is a Map whose expression a pass may change.
const graph::Map* as_plain_map(const graph::Node& node);
// Conv, MatMul or Reduce: what a fused kernel is built round.
bool is_anchor(const graph::Node& node);

// The only values that a pass may look at are ready ones that are scalars or integer indices.
// These give null for any other node.
const Tensor* known_scalar(const graph::Node& node);
const Tensor* known_indices(const graph::Node& node);
bool is_index_type(DType type);

// For each node, whether it is a constant or folds to one.
std::vector<bool> find_foldable(const graph::Graph& graph);

// What lies under any Views.
graph::NodeId under_views(const graph::Graph& graph, graph::NodeId id);

}  // namespace systola::passes
