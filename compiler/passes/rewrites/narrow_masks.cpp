// An attention mask that chooses between two numbers is read again for every head of every layer.
// Its readers can make that choice themselves, from a quarter of the bytes.
#include <algorithm>
#include <map>

#include "compiler/passes/analysis/queries.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"

namespace systola::passes {
namespace {

using namespace graph;

// One that is a single row stays on chip as it is.
bool is_mask(const Node& node) {
  const Map* map = as_plain_map(node);
  return map != nullptr && node.type.dtype == DType::f32 && node.type.rank() >= 2 &&
         node.type.shape.end()[-2] > 1 && map->expr.op() == ScalarOp::select &&
         map->expr.arg(1).is_constant() && map->expr.arg(2).is_constant();
}

// The mask that an input of a Map repeats, or nothing.
std::optional<NodeId> repeated_mask(const Graph& graph, const Node& reader, NodeId input) {
  if (as_plain_map(reader) == nullptr) return std::nullopt;
  if (graph[input].is<View>()) input = graph[input].inputs[0];
  const bool repeats = is_mask(graph[input]) && graph[input].type.count() < reader.type.count();
  return repeats ? std::optional(input) : std::nullopt;
}

}  // namespace

Graph narrow_masks(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_mask)) return graph;
  std::map<NodeId, NodeId> flags;
  return rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const Node& node = graph[old];
    if (is_mask(node)) {
      const Expr& condition = node.as<Map>()->expr.arg(0);
      flags[old] = out.add(Map{condition.cast(DType::boolean)}, out.mapped_inputs(old),
                           {DType::boolean, node.type.shape});
      return std::nullopt;
    }
    const auto is_repeated = [&](NodeId input) {
      return repeated_mask(graph, node, input).has_value();
    };
    if (std::ranges::none_of(node.inputs, is_repeated)) return std::nullopt;
    std::vector<NodeId> inputs = out.mapped_inputs(old);
    std::vector<Expr> operands;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const Node& input = graph[node.inputs[i]];
      const std::optional<NodeId> mask = repeated_mask(graph, node, node.inputs[i]);
      operands.push_back(Expr::input(i, mask ? DType::boolean : input.type.dtype));
      if (!mask) continue;
      const Expr& choice = graph[*mask].as<Map>()->expr;
      operands.back() = select(operands.back(), choice.arg(1), choice.arg(2));
      inputs[i] = flags.at(*mask);
      if (input.is<View>()) inputs[i] = add_view(out, inputs[i], input.as<View>()->layout);
    }
    return out.add(Map{substitute(node.as<Map>()->expr, operands)}, std::move(inputs), node.type);
  });
}

}  // namespace systola::passes
