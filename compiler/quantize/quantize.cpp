#include "compiler/quantize/quantize.h"
#include "compiler/graph/state_ports.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/passes/analysis/queries.h"
#include "compiler/passes/rewrites/dead_code.h"
#include "compiler/quantize/lane_expr.h"
#include "compiler/quantize/plan/patterns.h"
#include "compiler/quantize/quantizer.h"
#include "compiler/quantize/unsupported.h"
#include "core/scalar/lane_sum.h"
#include "core/text.h"

namespace systola::quantize {
namespace {

using namespace graph;

// A smaller table saves too little to be worth rounding.
constexpr int64_t kFewestEmbeddings = 1024;
constexpr int64_t kNarrowestEmbedding = 32;

void quantize_input(Quantizer& q, const Port& port) {
  const TensorType& type = q.graph[port.node].type;
  const NodeId input =
      q.builder.input(port.name, {stored_type(type.dtype), type.shape}, port.dtype);
  q.builder.set_origins({port.name});
  const std::optional<Encoding> encoding = q.planned_encoding(port.node, port.node);
  // A quantisation that the model itself asks for is the NPU's work, not the driver's. So is that
  // of a state, which the driver never sees.
  const bool by_driver =
      encoding && encoding->chosen_for != Encoding::kFromModel && !is_state_input(port.name);
  q.store(port.node, Formula::of_node(input), by_driver);
  q.builder.set_origins({});
}

// The int32 arithmetic that corrects an integer product for its zero points, where all that is
// wanted of it is a float. The lanes then round it as they would that float.
Expr in_float_throughout(const Quantizer& q, const Node& node, const Expr& expr) {
  const auto is_product = [&](const ExprStep& step) {
    return step.expr.op() == ScalarOp::input &&
           q.graph[passes::under_views(q.graph, node.inputs[step.expr.input_index()])].product() !=
               nullptr;
  };
  const auto is_ring = [](const Expr& x) {
    return x.type() == DType::i32 &&
           (x.op() == ScalarOp::add || x.op() == ScalarOp::sub || x.op() == ScalarOp::mul);
  };
  return transform(expr, [&](const Expr& x) {
    if (x.op() != ScalarOp::cast || x.type() != DType::f32 || !is_ring(x.arg(0))) return x;
    const std::vector<ExprStep> steps = flatten(x.arg(0));
    if (std::ranges::none_of(steps, is_product)) return x;
    std::vector<Expr> floats;
    for (const ExprStep& step : steps) {
      floats.push_back(is_ring(step.expr) ? Expr::apply(step.expr.op(), {floats[step.args[0]],
                                                                         floats[step.args[1]]})
                                          : step.expr.cast(DType::f32));
    }
    return floats.back();
  });
}

void quantize_map(Quantizer& q, NodeId id, const Map& map) {
  const Node& node = q.graph[id];
  if (const std::optional<Encoding> encoding = q.constants.encoding(node)) {
    return q.define(id, map.role == MapRole::quantize
                            ? Stored{q.stored_as(node.inputs[0], encoding)}
                            : Stored{q.stored(node.inputs[0]).node, encoding});
  }
  std::vector<Formula> inputs;
  for (const NodeId input : node.inputs) inputs.push_back(q.formula(input));
  const Expr expr = map.role == MapRole::dequantize
                        ? (Expr::input(0) - Expr::input(2)) * Expr::input(1)
                        : to_lane_expr(in_float_throughout(q, node, map.expr));
  // The array takes the bytes of 16-bit codes, and the lanes convert them as they read.
  if (q.own[id]) return q.defer(id, combine(expr, inputs));
  q.store(id, combine(expr, inputs));
}

// Codes that were moved keep their meaning, though their channels may now lie otherwise. What was
// picked from a constant is still to be rounded.
void define_moved(Quantizer& q, NodeId id, const Stored& moved) {
  const std::optional<Encoding> planned = q.planned_encoding(id, id);
  if (!moved.encoding && planned) return q.store(id, Formula::of_node(moved.node));
  q.define(id, {moved.node, q.plan.sole_coding[id] ? planned : moved.encoding});
}

// The lanes have no minimum, but min(x) = -max(-x).
void quantize_minimum(Quantizer& q, NodeId id, Reduce reduce) {
  const Node& node = q.graph[id];
  const Expr negated = Expr::apply(ScalarOp::neg, {Expr::input(0)});
  const NodeId input = q.stored_as(node.inputs[0], {});
  const NodeId flipped = q.builder.add(Map{negated, MapRole::plain, LaneConversion{{0}}}, {input},
                                       {DType::f32, q.builder.shape(input)});
  reduce.op = ReduceOp::max;
  reduce.lanes = LaneReduction{};
  const NodeId largest = q.builder.add(reduce, {flipped}, {DType::f32, node.type.shape});
  q.store(id, {negated, {{largest}}});
}

void quantize_reduce(Quantizer& q, NodeId id, Reduce reduce) {
  const Node& node = q.graph[id];
  const DType dtype = node.type.dtype;
  if (reduce.op == ReduceOp::product) refuse("the lanes have no reduction by product");
  if (!is_float(dtype) && (reduce.op == ReduceOp::sum || stored_type(dtype) == DType::i32)) {
    refuse("the lanes compute in float32, where reducing {} would not be exact", name_of(dtype));
  }
  if (reduce.op == ReduceOp::min) return quantize_minimum(q, id, reduce);

  const auto [input, encoding] = q.stored(node.inputs[0]);
  reduce.lanes = LaneReduction{.zero_point = encoding ? encoding->zero_point : 0};
  if (reduce.op == ReduceOp::max) {
    const TensorType type{q.builder.dtype(input), node.type.shape};
    return define_moved(q, id, {q.builder.add(reduce, {input}, type), encoding});
  }
  double terms = 1;
  for (const WindowAxis& axis : reduce.window) terms *= static_cast<double>(axis.size);
  if (terms > LaneSum::kMostTerms) refuse("the lanes sum at most {} terms", LaneSum::kMostTerms);
  const Formula sum =
      Formula::of_node(q.builder.add(reduce, {input}, {DType::f32, node.type.shape}));
  q.defer(id, encoding ? from_codes(sum, *encoding, node.type.rank()) : sum);
}

void quantize_concat(Quantizer& q, NodeId id) {
  const Node& node = q.graph[id];
  const auto form = [&](NodeId tensor) {
    return q.own[id] && is_byte(q.own[id]->dtype) ? q.own[id] : q.planned_encoding(id, tensor);
  };
  std::vector<NodeId> parts;
  for (const NodeId part : node.inputs) {
    if (!q.constants.has(part)) q.stored(part);
    parts.push_back(q.stored_as(part, form(part)));
  }
  q.define(id, {q.builder.concat(std::move(parts), node.as<Concat>()->axis), form(id)});
}

// Views, Pads, Gathers and Caches move codes as they would values.
void quantize_movement(Quantizer& q, NodeId id) {
  const Node& node = q.graph[id];
  Stored data = q.stored(node.inputs[0]);
  Op op = node.op;
  if (Pad* pad = std::get_if<Pad>(&op)) {
    // The input's encoding need not reach the padding's value.
    if (pad->value != 0) {
      data.encoding = q.planned_encoding(id, node.inputs[0]);
      data.node = q.stored_as(node.inputs[0], data.encoding);
    }
    if (data.encoding) pad->value = data.encoding->encode(pad->value);
  }
  std::vector<NodeId> inputs{data.node};
  if (node.inputs.size() > 1) inputs.push_back(q.stored(node.inputs[1]).node);
  const TensorType type{q.builder.dtype(data.node), node.type.shape};
  define_moved(q, id, {q.builder.add(std::move(op), std::move(inputs), type), data.encoding});
}

// Only a large table that the lanes read: another may hold positions, or a mask.
bool is_embedding(const Quantizer& q, NodeId id) {
  const Node& node = q.graph[id];
  if (!node.is<Gather>() || node.as<Gather>()->axis != 0 || q.uses[id].is_output) return false;
  const Node& table = q.graph[node.inputs[0]];
  return table.is<Constant>() && table.type.dtype == DType::f32 && table.type.rank() == 2 &&
         table.type.shape[0] >= kFewestEmbeddings && table.type.shape[1] >= kNarrowestEmbedding &&
         std::ranges::all_of(q.uses[id].readers, [&](NodeId r) { return q.graph[r].is<Map>(); });
}

// The table is float16, in units of a code so that no entry overflows.
void quantize_embedding(Quantizer& q, NodeId id) {
  const Node& node = q.graph[id];
  Bounds bounds;
  if (q.is_calibrated()) bounds.include(q.constants.value(node.inputs[0]).get());
  const float scale = Encoding::centred(bounds, id).scale;
  const Formula units = divided(q.formula(node.inputs[0]), scale);
  const NodeId table = q.builder.constant(lazy_cast(*units.sources[0].constant, DType::f16));
  const NodeId rows =
      q.builder.add(node.op, {table, q.stored(node.inputs[1]).node}, {DType::f16, node.type.shape});
  q.defer(id, {Expr::input(0) * Expr::scale(scale), {{rows}}});
}

void quantize_node(Quantizer& q, NodeId id) {
  const Node& node = q.graph[id];
  if (node.product() != nullptr) return quantize_product(q, id);
  if (const Map* map = node.as<Map>()) return quantize_map(q, id, *map);
  if (const Reduce* reduce = node.as<Reduce>()) return quantize_reduce(q, id, *reduce);
  if (node.is<Concat>()) return quantize_concat(q, id);
  if (is_embedding(q, id)) return quantize_embedding(q, id);
  if (node.is<View>() || node.is<Pad>() || node.is<Gather>() || node.is<Cache>())
    return quantize_movement(q, id);
  refuse("the NPU has no instruction for a {}", op_name(node.op));
}

}  // namespace

Graph quantize(const Graph& graph, const Calibration& calibration, Choices* choices) {
  // A run without calibration finds every refusal, so that a failure of calibration is not
  // mistaken for one, and nobody waits for calibration only to be refused.
  if (calibration) quantize(graph, {});

  Structure structure(graph);
  const Calibrated calibrated =
      calibration && !structure.ladders.empty() ? calibration() : Calibrated{};
  Quantizer q(std::move(structure), calibration ? &calibrated : nullptr);
  for (const Port& port : graph.inputs) quantize_input(q, port);
  std::vector<std::string> refusals;
  std::set<std::string> refused;
  std::vector<NodeId> unsupported;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is<Input>() || q.constants.has(id) || q.plan.is_unstored[id]) continue;
    q.builder.set_origins(node.origins);
    try {
      quantize_node(q, id);
      make_copies(q, id);
    } catch (const InputError& error) {
      if (calibration) throw;
      unsupported.push_back(id);
      // One line for each of the model's nodes, however many primitives it became.
      if (refused.insert(describe(node)).second) {
        refusals.push_back(fmt::format("  {}: {}", describe(node), error.what()));
      }
      const TensorType type{stored_type(node.type.dtype), node.type.shape};
      q.store(id, Formula::of_node(q.builder.add(Input{}, {}, type)));
    }
  }
  if (!refusals.empty()) {
    throw UnsupportedNodes("the NPU cannot run this model:\n" + join(refusals, "\n"), unsupported);
  }
  for (const Port& port : graph.outputs) {
    q.builder.set_origins(graph[port.node].origins);
    q.builder.output(port.name, q.stored_as(port.node, {}), port.dtype);
  }
  if (choices != nullptr) *choices = q.choices();
  return passes::remove_dead_code(q.builder.finish());
}

}  // namespace systola::quantize
