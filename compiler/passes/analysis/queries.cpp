#include "compiler/passes/analysis/queries.h"

#include <algorithm>

namespace systola::passes {

using namespace graph;

namespace {

const Tensor* ready_value(const Node& node) {
  const auto* constant = node.as<Constant>();
  return constant != nullptr && constant->value.is_ready() ? &constant->value.get() : nullptr;
}

}  // namespace

const Map* as_plain_map(const Node& node) {
  const auto* map = node.as<Map>();
  return map != nullptr && map->role == MapRole::plain && !map->lanes ? map : nullptr;
}

bool is_anchor(const Node& node) {
  return node.product() != nullptr || node.is<Reduce>();
}

bool is_index_type(DType type) {
  return type == DType::i64 || type == DType::i32;
}

const Tensor* known_scalar(const Node& node) {
  return node.type.count() == 1 ? ready_value(node) : nullptr;
}

NodeId under_views(const Graph& graph, NodeId id) {
  while (graph[id].is<View>()) id = graph[id].inputs[0];
  return id;
}

const Tensor* known_indices(const Node& node) {
  return is_index_type(node.type.dtype) ? ready_value(node) : nullptr;
}

std::vector<bool> find_foldable(const Graph& graph) {
  std::vector<bool> foldable(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto* map = node.as<Map>();
    foldable[id] = !node.is<Input>() && (map == nullptr || map->role != MapRole::dequantize) &&
                   std::ranges::all_of(node.inputs, [&](NodeId input) { return foldable[input]; });
  }
  return foldable;
}

}  // namespace systola::passes
