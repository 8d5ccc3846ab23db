// Turns a float Conv or MatMul into 8-bit ones, and a formula that scales their result.
#include <algorithm>
#include <array>

#include "compiler/passes/analysis/queries.h"
#include "compiler/quantize/array_passes.h"
#include "compiler/quantize/nibble_weights.h"
#include "compiler/quantize/plan/patterns.h"

namespace systola::quantize {
namespace {

using namespace graph;

Dims channel_shape(const Node& node) {
  Dims shape(node.type.rank(), 1);
  shape.back() = node.type.shape.back();
  return shape;
}

Formula per_channel(const Node& node, const LazyTensor& values) {
  return Formula::of_constant(lazy_view(values, Layout::dense(channel_shape(node))));
}

// A bias in the accumulator is rounded to a unit far below the product's own error. That is still
// too coarse where the data is zero and the bias is all there is: an epsilon before a logarithm, or
// whatever leaves the NPU.
bool accumulates_bias(const Quantizer& q, NodeId id) {
  const Node& node = q.graph[id];
  if (node.inputs.size() < 3 || !q.is_weights({id, 1}) || !q.constants.has(node.inputs[2]) ||
      q.format({id, 0}) != kByTensor || q.format({id, 1}) != kByChannel ||
      depth_of(q.graph, node) > kDeepestPass || q.own_nibbles({id, 1})) {
    return false;
  }
  if (q.constants.coded(node.inputs[2])) return true;
  const NodeId result = q.pairs.epilogue_of[id].value_or(id);
  const auto shows = [&](const Port& port) {
    return passes::under_views(q.graph, port.node) == result;
  };
  return !q.delicate[id] && std::ranges::none_of(q.graph.outputs, shows);
}

Weights constant_weights(const Quantizer& q, NodeId id, const Encoding& data,
                         const Accumulation& sum) {
  const Node& node = q.graph[id];
  if (const std::optional<CodedConstant> coded = q.own_weights({id, 1})) {
    return keep_weights(*coded, sum);
  }
  LazyTensor values = q.constants.value(node.inputs[1]);
  if (!data.factors.empty()) values = scale_inputs(values, groups_of(node), data.factors);
  return quantize_weights(values, q.format({id, 1}).bits, sum);
}

OperandChoice choice_of(const Quantizer& q, const Read& read, const Operand& operand) {
  return {q.format(read), q.own[read.tensor(q.graph)].value_or(operand.encoding)};
}

Formula bias_of(Quantizer& q, const Node& node) {
  const NodeId bias = node.inputs[2];
  if (q.constants.has(bias))
    return per_channel(node, lazy_cast(q.constants.value(bias), DType::f32));
  return Formula::of_node(q.builder.reshape(q.stored_as(bias, {}), channel_shape(node)));
}

void keep_integer_product(Quantizer& q, NodeId id) {
  const Node& node = q.graph[id];
  if (!is_byte(q.graph[node.inputs[0]].type.dtype) || node.type.dtype != DType::i32) {
    refuse("the array multiplies 8-bit operands with one constant zero point each");
  }
  std::vector<NodeId> inputs;
  for (const NodeId input : node.inputs) inputs.push_back(q.stored(input).node);
  q.define(id, {q.builder.add(node.op, std::move(inputs), node.type)});
}

}  // namespace

void quantize_product(Quantizer& q, NodeId id) {
  const Node& node = q.graph[id];
  if (!is_float(node.type.dtype)) return keep_integer_product(q, id);
  const Operand data = operand_of(q, {id, 0});
  ProductChoice& choice = q.products[id] = {choice_of(q, {id, 0}, data)};
  Accumulation sum{data.encoding.scale, std::nullopt, describe(node)};
  if (accumulates_bias(q, id)) sum.bias = q.constants.value(node.inputs[2]);

  ArrayOperands operands{data.pieces};
  LazyTensor scales;
  std::optional<float> one_scale;
  std::optional<NodeId> weight_scales;
  if (const std::optional<NibbleConstant> nibbles = q.own_nibbles({id, 1})) {
    const auto [codes, weights] =
        add_nibble_weights(q.builder, *nibbles, q.graph[node.inputs[1]].type.shape, sum.where);
    operands.weights = {{codes}};
    scales = weights.scales;
    choice.weights = weights;
  } else if (q.is_weights({id, 1})) {
    const Weights weights = constant_weights(q, id, data.encoding, sum);
    for (const auto& [codes, zero_point] : weights.pieces) {
      operands.weights.push_back({q.builder.constant(codes), zero_point});
    }
    if (weights.offsets) operands.offsets = per_channel(node, *weights.offsets);
    scales = weights.scales;
    choice.weights = weights;
  } else {
    const Operand weights = operand_of(q, {id, 1});
    operands.weights = weights.pieces;
    weight_scales = weights.live_scales;
    const LazyTensor steps = weights.encoding.steps(1);
    scales =
        lazy_view(steps, Layout::dense(steps.type().shape).broadcast({node.type.shape.back()}));
    choice.weights = choice_of(q, {id, 1}, weights);
    // A scale for each position of a cache would be as long as the context.
    if (weights.encoding.factors.empty() &&
        (weight_scales || q.graph[passes::under_views(q.graph, node.inputs[1])].is<Cache>())) {
      one_scale = weights.encoding.scale * data.encoding.scale;
    }
  }
  scales = accumulator_scales(scales, data.encoding.scale);
  if (sum.bias) {
    const LazyTensor codes =
        quantize_bias(*sum.bias, q.constants.coded(node.inputs[2]), scales, sum.where);
    operands.bias = q.builder.constant(codes);
    choice.bias = {{{codes}}, scales};
  }

  const Expr a = Expr::input(0);
  const Expr b = Expr::input(1);
  Formula result = add_passes(q, node, operands);
  for (const std::optional<NodeId>& live : {data.live_scales, weight_scales}) {
    if (live) result = combine(a * b, std::array{result, Formula::of_node(*live)});
  }
  if (!data.live_scales || !weight_scales || !q.drifting[node.inputs[0]]) {
    result = combine(a * b, std::array{result, one_scale ? Formula{Expr::scale(*one_scale), {}}
                                                         : per_channel(node, scales)});
  }
  if (node.inputs.size() > 2 && !sum.bias)
    result = combine(a + b, std::array{result, bias_of(q, node)});
  if (q.pairs.epilogue_of[id]) return q.defer(id, std::move(result));
  q.store(id, result);
}

}  // namespace systola::quantize
