#include "compiler/passes/analysis/sensitivity.h"

#include <algorithm>
#include <cmath>

#include "compiler/passes/algebra.h"

namespace systola::passes {

using namespace graph;
using enum ScalarOp;

namespace {

bool is_comparison(const Expr& x) {
  return x.op() == less || x.op() == less_equal || x.op() == equal;
}

bool is_same(const Expr& a, const Expr& b) {
  return a.identity() == b.identity() ||
         (a.op() == input && b.op() == input && a.input_index() == b.input_index());
}

bool is_zero(const Expr& x) {
  return x.is_constant() && x.value() == 0;
}

// A choice by the sign of a value, between two results that are zero where it is, as in PRelu and
// Elu. Which one a value near zero takes does not matter.
bool is_activation(const Expr& x) {
  if (x.op() != select || !is_comparison(x.arg(0)) || x.arg(0).op() == equal) return false;
  const int zero = is_zero(x.arg(0).arg(0)) ? 0 : 1;
  if (!is_zero(x.arg(0).arg(zero))) return false;
  const auto vanishes = [&](const Expr& result) {
    const Expr at_zero = simplify(transform(result, [&](const Expr& part) {
      return is_same(part, x.arg(0).arg(1 - zero)) ? x.arg(0).arg(zero) : part;
    }));
    return is_zero(at_zero) ||
           (at_zero.op() == mul && std::ranges::any_of(at_zero.args(), is_zero));
  };
  return vanishes(x.arg(1)) && vanishes(x.arg(2));
}

// Tests for NaN and for infinity decide nothing that a rounding could change.
Decides compared_with(const Expr& x, const Expr& other) {
  if (!other.is_constant()) return is_same(x, other) ? Decides::nothing : Decides::tie;
  if (!std::isfinite(other.value())) return Decides::nothing;
  return other.value() == 0 ? Decides::sign : Decides::threshold;
}

// Once it is added to something, all of a value decides the sign of the result.
Decides through_sum(Decides of_result) {
  return of_result == Decides::sign ? Decides::tie : of_result;
}

Decides operand_decision(const Expr& x, int operand, Decides of_result) {
  if (!is_float(x.arg(operand).type())) return Decides::nothing;
  if (is_comparison(x)) return compared_with(x.arg(operand), x.arg(1 - operand));
  switch (x.op()) {
    case floor:
    case ceil:
    case mod:
    case fmod: return Decides::threshold;
    case round: return Decides::tie;
    case cast:
      if (is_float(x.type())) return of_result;
      return x.type() == DType::boolean ? Decides::sign : Decides::threshold;
    case select: return operand == 0 ? Decides::sign : of_result;
    case neg:
    case abs:
    case mul:
    case div:
    case recip:
    case sqrt:
    case rsqrt:
    case min:
    case max: return of_result;
    default: return through_sum(of_result);
  }
}

Decides input_decision(const Node& node, Decides of_result) {
  if (node.product() != nullptr) return Decides::nothing;
  if (node.is<Sort>() || node.is<Suppress>()) return Decides::tie;
  const auto* reduce = node.as<Reduce>();
  const auto* scatter = node.as<Scatter>();
  const bool sums = node.is<Scan>() || (reduce != nullptr && reduce->op == ReduceOp::sum) ||
                    (scatter != nullptr && scatter->combine == ReduceOp::sum);
  return sums ? through_sum(of_result) : of_result;
}

}  // namespace

std::vector<Decides> step_decisions(std::span<const ExprStep> steps, Decides of_result) {
  std::vector<Decides> decisions(steps.size());
  std::vector<int> activations(steps.size());  // that have the step as their condition
  decisions.back() = of_result;
  for (size_t s = steps.size(); s-- > 0;) {
    const auto& [x, args, uses] = steps[s];
    if (activations[s] > 0 && activations[s] == uses) continue;
    if (is_activation(x)) ++activations[args[0]];
    for (int i = 0; i < arity(x.op()); ++i) {
      decisions[args[i]] = std::max(decisions[args[i]], operand_decision(x, i, decisions[s]));
    }
  }
  return decisions;
}

std::vector<Decides> find_decisions(const Graph& graph) {
  std::vector<Decides> decisions(graph.nodes.size());
  std::vector<bool> is_shown(graph.nodes.size());  // it is an output, or is moved to one
  for (const Port& port : graph.outputs) is_shown[port.node] = true;
  const auto raise = [&](NodeId id, Decides decides) {
    if (is_float(graph[id].type.dtype)) decisions[id] = std::max(decisions[id], decides);
  };
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    const Map* map = node.as<Map>();
    if (map == nullptr) {
      for (const NodeId operand : node.inputs) {
        raise(operand, input_decision(node, decisions[id]));
        if (is_shown[id] && node.product() == nullptr) is_shown[operand] = true;
      }
    } else if (map->role != MapRole::quantize || is_shown[id]) {
      // Other codes only stand for real numbers, and either neighbour of a tie does that as well.
      const std::vector<ExprStep> steps = flatten(map->expr);
      const std::vector<Decides> by_step = step_decisions(steps, decisions[id]);
      for (size_t s = 0; s < steps.size(); ++s) {
        if (steps[s].expr.op() == input)
          raise(node.inputs[steps[s].expr.input_index()], by_step[s]);
      }
    }
  }
  return decisions;
}

}  // namespace systola::passes
