// Division by a constant becomes multiplication, except where the last bit could decide a result:
// floor(41 * (1 / 41.0f)) is 0.
#include <algorithm>
#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/queries.h"
#include "compiler/passes/rewriter.h"

namespace systola::passes {

using namespace graph;

namespace {

bool is_discontinuous(const ExprStep& step) {
  using enum ScalarOp;
  const ScalarOp op = step.expr.op();
  return op == floor || op == ceil || op == round || op == mod || op == fmod || op == equal ||
         (op == cast && !is_float(step.expr.type()) && is_float(step.expr.arg(0).type()));
}

// The nodes whose value is rounded to a whole number or tested, with no product or sum on the way.
std::vector<bool> find_sensitive(const Graph& graph) {
  std::vector<bool> sensitive(graph.nodes.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Map* map = as_plain_map(graph[id]);
    if (map != nullptr && std::ranges::any_of(flatten(map->expr), is_discontinuous)) {
      sensitive[id] = true;
    }
    if (!sensitive[id] || is_anchor(graph[id])) continue;
    for (NodeId input : graph[id].inputs) sensitive[input] = true;
  }
  return sensitive;
}

bool is_float_division(const Expr& expr) {
  return expr.op() == ScalarOp::div && (expr.type() == DType::f32 || expr.type() == DType::f64);
}

Expr divide_by_number(const Expr& division, bool must_be_exact) {
  const double divisor = division.arg(1).value();
  int exponent = 0;
  const bool is_exact = std::abs(std::frexp(divisor, &exponent)) == 0.5;
  if (!std::isnormal(static_cast<float>(1 / divisor)) || (must_be_exact && !is_exact)) {
    return division;
  }
  return division.arg(0) * Expr::constant(1 / divisor, division.type());
}

}  // namespace

Graph replace_divisions(const Graph& graph) {
  const std::vector<bool> sensitive = find_sensitive(graph);
  const std::vector<bool> foldable = find_foldable(graph);
  return rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const Node& node = graph[old];
    const Map* map = as_plain_map(node);
    if (map == nullptr || foldable[old]) return std::nullopt;
    std::vector<NodeId> inputs = out.mapped_inputs(old);
    const Expr expr = transform(map->expr, [&](const Expr& part) {
      if (!is_float_division(part)) return part;
      const Expr& divisor = part.arg(1);
      if (divisor.is_constant()) return divide_by_number(part, sensitive[old]);
      if (sensitive[old] || divisor.op() != ScalarOp::input ||
          !foldable[node.inputs[divisor.input_index()]]) {
        return part;
      }
      inputs.push_back(out.map(Expr::apply(ScalarOp::recip, {Expr::input(0, part.type())}),
                               {inputs[divisor.input_index()]}));
      return part.arg(0) * Expr::input(static_cast<int>(inputs.size()) - 1, part.type());
    });
    return out.add(Map{expr}, std::move(inputs), node.type);
  });
}

}  // namespace systola::passes
