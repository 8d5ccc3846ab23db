#include "compiler/quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/passes/dead_code.h"
#include "compiler/quantize/lane_expr.h"
#include "compiler/quantize/quantizer.h"
#include "core/lanes.h"
#include "core/text.h"

namespace systola::quantize {
namespace {

using namespace graph;

// A calibrated worst-case sum lands here, which leaves a factor of 2^12 for what calibration
// missed.
constexpr int kSumBits = 50;

void quantize_input(Quantizer& q, const Port& port) {
  const TensorType& type = q.old[port.node].type;
  const NodeId input =
      q.builder.input(port.name, {stored_type(type.dtype), type.shape}, port.dtype);
  // An input that is also an output comes back as it was.
  if (q.uses[port.node].is_output) return q.define(port.node, {input});
  const std::optional<Encoding> encoding = q.planned_encoding(port.node);
  // A quantisation that the model itself asks for is the NPU's work, not the driver's.
  const bool by_driver = encoding && encoding->chosen_for != Encoding::kFromModel;
  q.store(port.node, Formula::of_node(input), by_driver);
}

void quantize_map(Quantizer& q, NodeId id, const Map& map) {
  const Node& node = q.old[id];
  if (const std::optional<Encoding> encoding = q.constants.encoding(node)) {
    return q.define(id, map.role == MapRole::quantize
                            ? Stored{q.stored_as(node.inputs[0], encoding)}
                            : Stored{q.stored(node.inputs[0]).node, encoding});
  }
  std::vector<Formula> inputs;
  for (const NodeId input : node.inputs) inputs.push_back(q.formula(input));
  const Expr expr = map.role == MapRole::dequantize
                        ? (Expr::input(0) - Expr::input(2)) * Expr::input(1)
                        : to_lane_expr(map.expr);
  q.store(id, combine(expr, inputs));
}

int sum_shift(Quantizer& q, NodeId terms, const Reduce& reduce) {
  double bound = is_softmax_numerator(q.old, terms) ? 1 : q.range(terms).magnitude();
  if (bound == 0) bound = 1;
  for (const WindowAxis& axis : reduce.window) bound *= static_cast<double>(axis.size);
  return std::clamp(kSumBits - 1 - std::ilogb(bound), LaneSum::kMinShift, LaneSum::kMaxShift);
}

// The lanes have no minimum, but min(x) = -max(-x).
void quantize_minimum(Quantizer& q, NodeId id, Reduce reduce) {
  const Node& node = q.old[id];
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
  const Node& node = q.old[id];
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
    return q.define(id, {q.builder.add(reduce, {input}, type), encoding});
  }
  if (!encoding) reduce.lanes->sum_shift = sum_shift(q, node.inputs[0], reduce);
  Formula sum = Formula::of_node(q.builder.add(reduce, {input}, {DType::f32, node.type.shape}));
  if (encoding) sum.expr = sum.expr * Expr::constant(encoding->scale);
  q.defer(id, std::move(sum));
}

void quantize_concat(Quantizer& q, NodeId id) {
  const Node& node = q.old[id];
  // Parts that are already stored alike stay so.
  std::vector<std::optional<Encoding>> forms;
  for (const NodeId part : node.inputs) forms.push_back(q.stored(part).encoding);
  const bool alike = forms[0] && std::ranges::count(forms, forms[0]) == std::ssize(forms);
  const std::optional<Encoding> encoding = alike ? forms[0] : q.planned_encoding(id);
  std::vector<NodeId> parts;
  for (const NodeId part : node.inputs) parts.push_back(q.stored_as(part, encoding));
  q.define(id, {q.builder.concat(std::move(parts), node.as<Concat>()->axis), encoding});
}

// Views, Pads and Gathers move codes as they would values.
void quantize_movement(Quantizer& q, NodeId id) {
  const Node& node = q.old[id];
  Stored data = q.stored(node.inputs[0]);
  Op op = node.op;
  if (Pad* pad = std::get_if<Pad>(&op); pad != nullptr && data.encoding) {
    // The input's encoding need not reach the padding's value.
    if (pad->value != 0) {
      data.encoding = q.planned_encoding(id);
      data.node = q.stored_as(node.inputs[0], data.encoding);
    }
    if (data.encoding) pad->value = data.encoding->encode(pad->value);
  }
  std::vector<NodeId> inputs{data.node};
  if (node.is<Gather>()) inputs.push_back(q.stored(node.inputs[1]).node);
  const TensorType type{q.builder.dtype(data.node), node.type.shape};
  q.define(id, {q.builder.add(std::move(op), std::move(inputs), type), data.encoding});
}

void quantize_node(Quantizer& q, NodeId id) {
  const Node& node = q.old[id];
  if (node.product() != nullptr) return quantize_product(q, id);
  if (const Map* map = node.as<Map>()) return quantize_map(q, id, *map);
  if (const Reduce* reduce = node.as<Reduce>()) return quantize_reduce(q, id, *reduce);
  if (node.is<Concat>()) return quantize_concat(q, id);
  if (node.is<View>() || node.is<Pad>() || node.is<Gather>()) return quantize_movement(q, id);
  refuse("the NPU has no instruction for a {}", op_name(node.op));
}

}  // namespace

Graph quantize(const Graph& graph, const Calibration& calibration,
               std::vector<std::string>* warnings) {
  // A run without calibration finds every refusal, so that a failure of calibration is not
  // mistaken for one, and nobody waits for calibration only to be refused.
  if (calibration) quantize(graph, {});

  Quantizer q(graph, calibration);
  for (const Port& port : graph.inputs) quantize_input(q, port);
  std::vector<std::string> refusals;
  std::set<std::string> refused;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is<Input>() || q.constants.has(id)) continue;
    q.builder.set_origins(node.origins);
    try {
      quantize_node(q, id);
    } catch (const InputError& error) {
      if (calibration) throw;
      // One line for each of the model's nodes, however many primitives it became.
      if (refused.insert(describe(node)).second) {
        refusals.push_back(fmt::format("  {}: {}", describe(node), error.what()));
      }
      q.define(id, {q.builder.add(Input{}, {}, {stored_type(node.type.dtype), node.type.shape})});
    }
  }
  if (!refusals.empty()) refuse("the NPU cannot run this model:\n{}", join(refusals, "\n"));
  for (const Port& port : graph.outputs) {
    q.builder.set_origins(graph[port.node].origins);
    q.builder.output(port.name, q.stored_as(port.node, {}), port.dtype);
  }
  if (warnings != nullptr) warnings->insert(warnings->end(), q.warnings.begin(), q.warnings.end());
  return passes::remove_dead_code(q.builder.finish());
}

}  // namespace systola::quantize
