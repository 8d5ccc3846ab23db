#include "compiler/npu/link/numbers.h"

#include <algorithm>
#include <cmath>

#include "core/scalar/lanes.h"

namespace systola::npu {

using namespace graph;

bool is_special(double literal) {
  const double size = std::fabs(literal);
  return !std::isnormal(static_cast<float>(size)) || size == 0.5 || size == 1 || size == 2;
}

Numbers::Numbers(const Graph& graph) : graph_(graph) {
  const auto add = [&](auto... all) { (values_.push_back(static_cast<float>(all)), ...); };
  for (const Node& node : graph.nodes) {
    firsts_.push_back(static_cast<int32_t>(values_.size()));
    const Map* map = node.as<Map>();
    const Reduce* reduce = node.as<Reduce>();
    if (map != nullptr && map->lanes) {
      add(map->lanes->output_zero_point);
      std::ranges::for_each(map->lanes->input_zero_points, add);
      add_constants(map->expr);
    } else if (reduce != nullptr && reduce->lanes) {
      add(reduce->lanes->zero_point);
    } else if (const Product* product = node.product()) {
      add(0, product->data_zero_point, product->weight_zero_point);
    } else if (const Pad* pad = node.as<Pad>()) {
      add(pad->value);
    }
  }
}

// The selector computes what reads no input, so only the largest such parts reach a program.
void Numbers::add_constants(const Expr& expr) {
  const std::vector<ExprStep> steps = flatten(expr);
  std::vector<bool> varies;
  const auto add = [&](const Expr& part) {
    if (!by_identity_.try_emplace(part.identity(), values_.size()).second) return;
    if (part.is_constant()) return values_.push_back(static_cast<float>(part.value()));
    LaneEvaluator(part).run({}, &values_.emplace_back(), 1);
  };
  for (const ExprStep& step : steps) {
    const auto args = std::span(step.args).first(arity(step.expr.op()));
    varies.push_back(step.expr.op() == ScalarOp::input ||
                     std::ranges::any_of(args, [&](int arg) -> bool { return varies[arg]; }));
    for (const int arg : args) {
      if (varies.back() && !varies[arg]) add(steps[arg].expr);
    }
  }
  if (!varies.back()) add(expr);
}

Traced Numbers::traced(size_t number, NodeId tensor) const {
  return {static_cast<int32_t>(values_[number]),
          is_byte(graph_[tensor].type.dtype) ? static_cast<int32_t>(number) : -1};
}

Traced Numbers::input_zero_point(NodeId id, size_t input) const {
  return traced(firsts_[id] + (graph_[id].is<Reduce>() ? 0 : 1 + input), graph_[id].inputs[input]);
}

Traced Numbers::output_zero_point(NodeId id) const {
  return is_byte(graph_[id].type.dtype) || graph_[id].is<Map>() ? traced(firsts_[id], id)
                                                                : Traced();
}

int32_t Numbers::of(const Expr& part) const {
  const auto found = by_identity_.find(part.identity());
  const bool is_fixed = part.is_constant() && !part.is_scale() && is_special(part.value());
  return found == by_identity_.end() || is_fixed ? -1 : found->second;
}

NodeId Numbers::node_of(int32_t number) const {
  return static_cast<NodeId>(std::ranges::upper_bound(firsts_, number) - firsts_.begin() - 1);
}

}  // namespace systola::npu
