#include "compiler/passes/autodiff/backward_pass.h"

#include <algorithm>

#include "compiler/passes/autodiff/gradients.h"
#include "compiler/passes/rewrites/softmax.h"

namespace systola::passes {

using namespace graph;

namespace {

// Where softmaxes alone read it, the gradients through a row's maximum cancel.
bool only_steadies_softmax(const Graph& graph, const std::vector<Uses>& uses, NodeId id) {
  const auto is_normalised = [&](NodeId powers) {
    const std::vector<NodeId>& readers = uses[powers].readers;
    if (!is_softmax_numerator(graph, powers) || readers.size() != 2) return false;
    const Reduce* sum = graph[readers[0]].as<Reduce>();
    const Map* quotient = graph[readers[1]].as<Map>();
    return sum != nullptr && sum->op == ReduceOp::sum &&
           sum->window == graph[id].as<Reduce>()->window && quotient != nullptr &&
           uses[readers[0]].only_reader() == readers[1] &&
           graph[readers[1]].inputs == std::vector{powers, readers[0]} &&
           same_structure(quotient->expr, Expr::input(0) / Expr::input(1));
  };
  return graph[id].is<Reduce>() && std::ranges::all_of(uses[id].readers, is_normalised);
}

}  // namespace

std::vector<std::optional<NodeId>> add_backward_pass(Builder& builder, NodeId result, NodeId seed,
                                                     std::span<const NodeId> sources) {
  const Graph forward = builder.graph();
  const std::vector<Uses> uses = find_uses(forward);
  std::vector<bool> matters(forward.size());
  for (const NodeId source : sources) matters[source] = true;
  for (NodeId id = 0; id < result; ++id) {
    if (only_steadies_softmax(forward, uses, id)) continue;
    for (const NodeId input : forward[id].inputs) matters[id] = matters[id] || matters[input];
  }

  std::vector<std::optional<NodeId>> gradients(forward.size());
  gradients[result] = seed;
  for (NodeId id = result; id >= 0; --id) {
    const Node& node = forward[id];
    std::vector<std::string> origins = node.origins;
    for (std::string& origin : origins) origin += " (backward)";
    builder.set_origins(std::move(origins));
    for (int i = 0; gradients[id] && i < std::ssize(node.inputs); ++i) {
      if (!matters[node.inputs[i]]) continue;
      if (!is_differentiable(node)) refuse("{} has no gradient", describe(node));
      if (node.type.dtype == DType::f64)
        refuse("{} is float64, and gradients are float32", describe(node));
      const std::optional<NodeId> term =
          add_gradient(builder, node, i, {node.inputs, id, *gradients[id]});
      std::optional<NodeId>& total = gradients[node.inputs[i]];
      if (term)
        total = total ? builder.map(Expr::input(0) + Expr::input(1), {*total, *term}) : term;
    }
  }
  std::vector<std::optional<NodeId>> wanted;
  for (const NodeId source : sources) wanted.push_back(gradients[source]);
  return wanted;
}

}  // namespace systola::passes
