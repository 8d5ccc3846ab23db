#include "compiler/graph/graph.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"

namespace systola::graph {

const Product* Node::product() const {
  if (const auto* matmul = as<MatMul>()) return matmul;
  return as<Conv>();
}

std::string_view op_name(const Op& op) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"Input", "Constant", "Map", "View", "Pad", "Concat", "Reduce", "MatMul", "Conv", "Gather",
       "Scatter", "Scan", "Sort", "Cache", "Suppress"});
  static_assert(kNames.size() == std::variant_size_v<Op>);
  return kNames[op.index()];
}

std::string describe(const Node& node) {
  if (node.origins.empty()) return fmt::format("an unnamed {} node", op_name(node.op));
  return fmt::format("node '{}'", node.origins.front());
}

bool passes_through(const WindowAxis& window, int64_t input_size, int64_t output_size) {
  return window.size == 1 && window.pad_before == 0 && input_size == output_size &&
         (window.stride == 1 || output_size <= 1);
}

std::optional<NodeId> Uses::only_reader() const {
  if (is_output || readers.size() != 1) return std::nullopt;
  return readers.front();
}

std::vector<Uses> find_uses(const Graph& graph) {
  std::vector<Uses> uses(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (NodeId input : graph[id].inputs) {
      std::vector<NodeId>& readers = uses[input].readers;
      if (readers.empty() || readers.back() != id) readers.push_back(id);
    }
  }
  for (const Port& port : graph.outputs) uses[port.node].is_output = true;
  return uses;
}

std::vector<bool> find_varying(const Graph& graph) {
  std::vector<bool> varies(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    varies[id] = graph[id].is<Input>();
    for (NodeId input : graph[id].inputs) varies[id] = varies[id] || varies[input];
  }
  return varies;
}

std::vector<bool> find_drifting(const Graph& graph) {
  std::vector<bool> drifting;
  for (const Node& node : graph.nodes) {
    const auto drifts = [&](NodeId input) -> bool { return drifting[input]; };
    drifting.push_back(node.is<Input>() ? node.as<Input>()->drifts
                                        : std::ranges::any_of(node.inputs, drifts));
  }
  return drifting;
}

std::vector<bool> find_downstream(const Graph& graph, NodeId source) {
  std::vector<bool> found(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    found[id] = id == source ||
                std::ranges::any_of(graph[id].inputs, [&](NodeId i) -> bool { return found[i]; });
  }
  return found;
}

int64_t model_macs(const Graph& graph) {
  int64_t macs = 0;
  for (const Node& node : graph.nodes) {
    if (const Product* product = node.product()) macs = checked_add(macs, product->model_macs);
  }
  return macs;
}

}  // namespace systola::graph
