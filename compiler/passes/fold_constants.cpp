// Turns nodes that read only constants into constants: at once if they are small, else lazily.
#include <algorithm>

#include "compiler/graph/interpreter.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/queries.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"

namespace systola::passes {

using namespace graph;

namespace {

constexpr int64_t kMaxEagerElements = 4096;
constexpr int64_t kMaxEagerIndices = 1 << 20;
// A lazy value asks for its operands recursively, so a longer chain is left to run time.
constexpr int kMaxLazyDepth = 200;

bool is_small(const TensorType& type) {
  return type.count() <= (is_index_type(type.dtype) ? kMaxEagerIndices : kMaxEagerElements);
}

// Maps can repeat elements themselves, so for them a broadcast never needs to be stored.
bool only_repeats_for_maps(const Graph& graph, const Node& node, const Uses& uses) {
  const auto* view = node.as<View>();
  return view != nullptr && without_repeats(view->layout).shape != node.type.shape &&
         !uses.is_output &&
         std::ranges::all_of(uses.readers, [&](NodeId reader) { return graph[reader].is<Map>(); });
}

Tensor evaluate_over(const Node& node, const std::vector<LazyTensor>& operands) {
  std::vector<Tensor> values;
  for (const LazyTensor& operand : operands) values.push_back(operand.get());
  return evaluate(node, values);
}

LazyTensor folded(const Node& node, std::vector<LazyTensor> operands) {
  const bool is_cheap =
      is_small(node.type) && std::ranges::all_of(operands, [](const auto& operand) {
        return operand.is_ready() && is_small(operand.type());
      });
  if (is_cheap) return evaluate_over(node, operands);
  return {node.type,
          [node, operands = std::move(operands)] { return evaluate_over(node, operands); }};
}

}  // namespace

Graph fold_constants(const Graph& graph) {
  const std::vector<bool> foldable = find_foldable(graph);
  const std::vector<Uses> uses = find_uses(graph);
  std::vector<int> lazy_depth(graph.nodes.size());
  return rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const Node& node = graph[old];
    if (!foldable[old] || node.is<Constant>() || only_repeats_for_maps(graph, node, uses[old])) {
      return std::nullopt;
    }
    std::vector<LazyTensor> operands;
    int depth = 0;
    for (NodeId input : node.inputs) {
      const auto* constant = out[out.mapped(input)].as<Constant>();
      if (constant == nullptr || lazy_depth[input] == kMaxLazyDepth) return std::nullopt;
      operands.push_back(constant->value);
      depth = std::max(depth, lazy_depth[input]);
    }
    LazyTensor value = folded(node, std::move(operands));
    lazy_depth[old] = value.is_ready() ? 0 : depth + 1;
    return out.constant(std::move(value));
  });
}

}  // namespace systola::passes
