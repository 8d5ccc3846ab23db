#include "runtime/npu/lane_expressions.h"

#include <cmath>
#include <map>
#include <set>

#include "core/text.h"
#include "isa/spec/description.h"
#include "isa/spec/literals.h"

namespace systola::runtime {
namespace {

LaneExpression with_named_operands(const graph::Graph& graph, const graph::Node& node) {
  LaneExpression named{node.origins.empty() ? "" : node.origins.back()};
  named.is_integer = !is_float(node.type.dtype);
  std::map<int, Expr> inputs;
  const Expr& whole = node.as<graph::Map>()->expr;
  for (const ExprStep& step : flatten(whole)) {
    if (step.expr.op() != ScalarOp::input || inputs.contains(step.expr.input_index())) continue;
    inputs[step.expr.input_index()] = Expr::input(static_cast<int>(named.operands.size()));
    named.operands.push_back(fmt::format("x{}", named.tensors.size()));
    named.tensors.push_back(graph[node.inputs[step.expr.input_index()]].type);
  }
  named.original = whole;
  named.expr = transform(whole, [&](const Expr& part) {
    if (part.op() == ScalarOp::input) return inputs.at(part.input_index());
    if (!part.is_constant() || (std::isfinite(part.value()) && !part.is_scale())) {
      return part;
    }
    named.operands.push_back(fmt::format("s{}", named.operands.size() - named.tensors.size()));
    return Expr::input(static_cast<int>(named.operands.size()) - 1);
  });
  return named;
}

}  // namespace

std::vector<LaneExpression> lane_expressions(const graph::Graph& quantized) {
  const std::vector<graph::Uses> uses = find_uses(quantized);
  std::vector<LaneExpression> all;
  for (graph::NodeId id = 0; id < quantized.size(); ++id) {
    const auto* map = quantized[id].as<graph::Map>();
    if (map == nullptr || !map->lanes || map->expr.args().empty() || map->lanes->by_driver)
      continue;
    all.push_back(with_named_operands(quantized, quantized[id]));
    const std::optional<graph::NodeId> reader = uses[id].only_reader();
    if (const auto* reduce = reader ? quantized[*reader].as<graph::Reduce>() : nullptr) {
      all.back().reduction =
          reduce->op == graph::ReduceOp::sum ? isa::Reduction::sum : isa::Reduction::max;
    }
  }
  return all;
}

std::string lane_expressions_yaml(const std::vector<LaneExpression>& expressions) {
  std::string text =
      "# What the lanes compute, each expression once, under the first node that has it.\n"
      "# x0, x1, ... are tensors. s0, s1, ... are numbers that depend on scales, or are infinite.\n"
      "instructions:\n";
  std::set<std::pair<std::string, isa::Reduction>> seen;
  for (const LaneExpression& lane : expressions) {
    const std::string expr = to_text(lane.expr, lane.operands);
    if (!seen.emplace(expr, lane.reduction).second) continue;
    std::vector<std::string> types;
    for (const TensorType& type : lane.tensors) types.push_back(type.text());
    text += fmt::format(
        "  - name: lanes_{}\n    description: {}\n    operands: [{}]  # {}\n    expr: {}\n",
        seen.size(), isa::quote(lane.node), join(lane.operands), join(types), expr);
    if (lane.reduction != isa::Reduction::none) {
      text += fmt::format("    # then a {}\n", name_of(lane.reduction));
    }
  }
  return text;
}

}  // namespace systola::runtime
