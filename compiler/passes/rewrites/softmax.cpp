#include "compiler/passes/rewrites/softmax.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "compiler/passes/analysis/queries.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"

namespace systola::passes {

using namespace graph;

namespace {

// How a part of an expression depends on one input.
enum class Degree : uint8_t { free, zero, linear, nan_test, other };

// Whether the expression is the input times something that does not depend on it, or else zero.
bool is_multiple_of(const Expr& expr, int input) {
  using enum Degree;
  std::vector<Degree> degrees;
  const auto degree_of = [&](const ExprStep& step) {
    const Expr& x = step.expr;
    if (x.op() == ScalarOp::input) return x.input_index() == input ? linear : free;
    if (x.is_constant()) return x.value() == 0 ? zero : free;
    const auto arg = [&](int i) { return degrees[step.args[i]]; };
    const auto all_are = [&](int first, std::initializer_list<Degree> allowed) {
      return std::ranges::all_of(std::views::iota(first, arity(x.op())),
                                 [&](int i) { return std::ranges::count(allowed, arg(i)) > 0; });
    };
    if (all_are(0, {free, zero})) return free;
    if (all_are(0, {free, zero, nan_test})) return nan_test;
    switch (x.op()) {
      case ScalarOp::mul: return all_are(0, {free, linear}) && arg(0) != arg(1) ? linear : other;
      case ScalarOp::div: return arg(0) == linear && arg(1) == free ? linear : other;
      case ScalarOp::equal:
        return arg(0) == linear && same_structure(x.arg(0), x.arg(1)) ? nan_test : other;
      case ScalarOp::select:
        return (arg(0) == free || arg(0) == nan_test) && all_are(1, {zero, linear}) ? linear
                                                                                    : other;
      default: return other;
    }
  };
  for (const ExprStep& step : flatten(expr)) degrees.push_back(degree_of(step));
  return degrees.back() == linear;
}

struct Normalized {
  NodeId map = 0;
  int numerator = 0;          // among its inputs
  std::vector<Layout> views;  // from the Map to the product
  Dims factor_shape;
  Layout factors;  // as the product sees them
};

std::optional<Normalized> find_normalized(const Graph& graph, NodeId id, int depth_axis) {
  Normalized found;
  for (; graph[id].is<View>(); id = graph[id].inputs[0]) {
    found.views.insert(found.views.begin(), graph[id].as<View>()->layout);
  }
  const Node& node = graph[id];
  const Map* map = as_plain_map(node);
  if (map == nullptr || node.inputs.size() < 2 || node.type.count() == 0) return std::nullopt;
  const auto numerator = std::ranges::find_if(node.inputs, [&](NodeId input) {
    return graph[input].type == node.type && is_softmax_numerator(graph, input);
  });
  if (numerator == node.inputs.end()) return std::nullopt;
  found.map = id;
  found.numerator = static_cast<int>(numerator - node.inputs.begin());
  if (!is_multiple_of(map->expr, found.numerator)) return std::nullopt;

  found.factor_shape.assign(node.type.rank(), 1);
  for (auto input = node.inputs.begin(); input != node.inputs.end(); ++input) {
    if (input == numerator) continue;
    std::ranges::transform(found.factor_shape, graph[*input].type.shape, found.factor_shape.begin(),
                           std::ranges::max);
  }
  std::optional<Layout> factors = Layout::dense(found.factor_shape).broadcast(node.type.shape);
  for (const Layout& view : found.views) {
    factors = compose(view, *factors);
    if (!factors) return std::nullopt;
  }
  found.factors = without_repeats(*factors);
  return found.factors.shape.end()[depth_axis] == 1 ? std::optional(found) : std::nullopt;
}

// What the Map makes of a numerator of 1.
NodeId add_factors(Rewriter& out, const Normalized& found) {
  const Node& node = out.source()[found.map];
  std::vector<Expr> operands;
  std::vector<NodeId> inputs;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const DType type = out.source()[node.inputs[i]].type.dtype;
    operands.push_back(i == found.numerator ? Expr::constant(1, type)
                                            : Expr::input(static_cast<int>(inputs.size()), type));
    if (i != found.numerator) inputs.push_back(out.mapped(node.inputs[i]));
  }
  const Expr expr = transform(substitute(node.as<Map>()->expr, operands), [](const Expr& x) {
    const bool inverts = x.op() == ScalarOp::div && x.arg(0).is_constant() && x.arg(0).value() == 1;
    return inverts ? Expr::apply(ScalarOp::recip, {x.arg(1)}) : x;
  });
  return out.add(Map{expr}, inputs, {node.type.dtype, found.factor_shape});
}

NodeId add_numerators(Rewriter& out, const Normalized& found) {
  const Node& node = out.source()[found.map];
  NodeId x = out.mapped(node.inputs[found.numerator]);
  // A factor of 0 would not clear a row of NaNs.
  const auto chooses = [](const ExprStep& step) { return step.expr.op() == ScalarOp::select; };
  if (std::ranges::any_of(flatten(node.as<Map>()->expr), chooses)) {
    const Expr e = Expr::input(0, node.type.dtype);
    x = out.map(select(Expr::apply(ScalarOp::equal, {e, e}), e, Expr::constant(0, e.type())), {x});
  }
  for (const Layout& view : found.views) x = out.view(x, view);
  return x;
}

}  // namespace

bool is_softmax_numerator(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const Map* map = node.as<Map>();
  if (map == nullptr || map->expr.op() != ScalarOp::exp) return false;
  const Expr& difference = map->expr.arg(0);
  if (difference.op() != ScalarOp::sub || difference.arg(0).op() != ScalarOp::input ||
      difference.arg(1).op() != ScalarOp::input) {
    return false;
  }
  const NodeId x = node.inputs[difference.arg(0).input_index()];
  const Node& largest = graph[node.inputs[difference.arg(1).input_index()]];
  const Reduce* reduce = largest.as<Reduce>();
  if (reduce == nullptr || reduce->op != ReduceOp::max || largest.inputs[0] != x) return false;
  for (size_t d = 0; d < reduce->window.size(); ++d) {
    const WindowAxis& axis = reduce->window[d];
    if (axis != WindowAxis{} && axis != WindowAxis{.size = graph[x].type.shape[d]}) return false;
  }
  return true;
}

Expr without_nan_guard(const Expr& expr) {
  if (expr.op() != ScalarOp::select || expr.arg(0).op() != ScalarOp::equal) return expr;
  const Expr& value = expr.arg(1);
  const bool guards = same_structure(expr.arg(0).arg(0), value) &&
                      same_structure(expr.arg(0).arg(1), value) && expr.arg(2).is_constant() &&
                      expr.arg(2).value() == 0;
  return guards ? value : expr;
}

Graph normalize_after_products(const Graph& graph) {
  // The new nodes stand where the Map stood, so that they stay in its kernel.
  std::multimap<NodeId, std::tuple<NodeId, int, Normalized>> readers;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (int i = 0; i < 2 && graph[id].is<MatMul>(); ++i) {
      if (const auto found = find_normalized(graph, graph[id].inputs[i], -1 - i)) {
        readers.insert({found->map, {id, i, *found}});
        break;
      }
    }
  }
  if (readers.empty()) return graph;

  struct Operand {
    int input = 0;
    NodeId numerators = 0;
    NodeId factors = 0;
  };
  std::map<NodeId, Operand> operands;
  return fuse_maps(rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    for (auto [entry, end] = readers.equal_range(old); entry != end; ++entry) {
      const auto& [product, input, found] = entry->second;
      const NodeId factors = add_factors(out, found);
      const NodeId numerators = add_numerators(out, found);
      operands[product] = {input, numerators, add_view(out, factors, found.factors)};
    }
    if (!operands.contains(old)) return std::nullopt;
    const Node& node = graph[old];
    const Operand& operand = operands[old];
    std::vector<NodeId> inputs = out.mapped_inputs(old);
    inputs[operand.input] = operand.numerators;
    const NodeId sums = out.add(node.op, {inputs[0], inputs[1]}, node.type);
    const auto x = [&](int i) { return Expr::input(i, node.type.dtype); };
    return inputs.size() > 2 ? out.map(x(0) * x(1) + x(2), {sums, operand.factors, inputs[2]})
                             : out.map(x(0) * x(1), {sums, operand.factors});
  }));
}

}  // namespace systola::passes
