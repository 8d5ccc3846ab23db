#include "compiler/quantize/plan/patterns.h"

#include <algorithm>
#include <set>

#include "compiler/passes/rewrites/softmax.h"

namespace systola::quantize {
namespace {

using namespace graph;

// The inputs that an expression reads, as nodes.
std::set<NodeId> sources_of(const Node& node, const Expr& expr) {
  std::set<NodeId> found;
  for (const ExprStep& step : flatten(expr)) {
    if (step.expr.op() == ScalarOp::input) found.insert(node.inputs[step.expr.input_index()]);
  }
  return found;
}

bool is_singular_in(const Expr& x, int arg) {
  using enum ScalarOp;
  switch (x.op()) {
    case log:
    case sqrt:
    case rsqrt:
    case recip:
    case floor:
    case ceil:
    case round:
    case mod:
    case fmod: return true;
    case div: return arg == 1;
    case pow: return arg == 0 && !(x.arg(1).is_constant() && x.arg(1).value() >= 1);
    case cast: return is_float(x.arg(0).type()) && !is_float(x.type());
    default: return false;
  }
}

// Whether it keeps its result away from zero, as the epsilon of a norm does.
bool is_guard(const Expr& x) {
  const auto is_offset = [](const Expr& arg) { return arg.is_constant() && arg.value() != 0; };
  return x.op() == ScalarOp::exp ||
         (x.op() == ScalarOp::add && std::ranges::any_of(x.args(), is_offset));
}

void mark_inputs(const Node& node, bool is_delicate, std::vector<bool>& delicate) {
  const std::vector<ExprStep> steps = flatten(node.as<Map>()->expr);
  std::vector<bool> marked(steps.size());
  marked.back() = is_delicate;
  for (auto i = std::ssize(steps) - 1; i >= 0; --i) {
    const Expr& x = steps[i].expr;
    if (x.op() == ScalarOp::input && marked[i]) delicate[node.inputs[x.input_index()]] = true;
    for (int a = 0; a < arity(x.op()); ++a) {
      if (is_singular_in(x, a) || (marked[i] && !is_guard(x))) marked[steps[i].args[a]] = true;
    }
  }
}

}  // namespace

bool is_softmax_weight(const Graph& graph, NodeId id) {
  const Map* map = graph[id].as<Map>();
  if (map == nullptr) return false;
  const Expr inner = passes::without_nan_guard(map->expr);
  if (inner.op() == ScalarOp::input) id = graph[id].inputs[inner.input_index()];
  return passes::is_softmax_numerator(graph, id);
}

bool is_norm(const Graph& graph, const passes::KernelPairs& pairs, NodeId id) {
  const Node& node = graph[id];
  if (!node.is<Map>() || pairs.anchor_of[id] || node.type.rank() == 0) return false;
  return std::ranges::any_of(node.inputs, [&](NodeId input) {
    const Node& anchor = graph[pairs.anchor_of[input].value_or(input)];
    const Reduce* reduce = anchor.as<Reduce>();
    return reduce != nullptr && reduce->op == ReduceOp::sum && anchor.type.shape.back() == 1 &&
           node.type.shape.back() > 1 && graph[anchor.inputs[0]].type.shape == node.type.shape;
  });
}

bool is_gated(const Graph& graph, const std::vector<bool>& varying, NodeId id) {
  const Node& node = graph[id];
  const Map* map = node.as<Map>();
  if (map == nullptr || map->expr.op() != ScalarOp::mul) return false;
  const auto activations = [&](int arg) {
    std::set<NodeId> found = sources_of(node, map->expr.arg(arg));
    std::erase_if(found, [&](NodeId input) {
      return !varying[input] || graph[input].type.shape != node.type.shape;
    });
    return found;
  };
  const std::set<NodeId> left = activations(0);
  const std::set<NodeId> right = activations(1);
  return !left.empty() && !right.empty() && left != right;
}

bool keeps_rows(const Layout& layout, const Dims& from) {
  if (from.empty() || layout.shape.empty() || from.back() != layout.shape.back()) return false;
  const int64_t length = from.back();
  for (size_t d = 0; d + 1 < layout.shape.size(); ++d) {
    if (layout.shape[d] > 1 && layout.strides[d] % length != 0) return false;
  }
  return layout.offset % length == 0 && (length == 1 || layout.strides.back() == 1);
}

bool needs_float_terms(const Expr& x) {
  using enum ScalarOp;
  if (x.op() == select) return x.arg(1).is_constant() || x.arg(2).is_constant();
  if (x.op() != mul) return x.op() == exp || x.op() == pow;
  return x.arg(0).identity() == x.arg(1).identity() || needs_float_terms(x.arg(0));
}

std::vector<bool> find_delicate(const Graph& graph) {
  std::vector<bool> delicate(graph.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    if (const Map* map = node.as<Map>()) {
      if (map->role == MapRole::plain) mark_inputs(node, delicate[id], delicate);
    } else if (delicate[id] && node.product() == nullptr) {
      for (const NodeId input : node.inputs) delicate[input] = true;
    }
  }
  return delicate;
}

}  // namespace systola::quantize
