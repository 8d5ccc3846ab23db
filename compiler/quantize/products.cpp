// Turns a float Conv or MatMul into an 8-bit one, and a formula that scales its result.
#include <algorithm>
#include <array>

#include "compiler/quantize/quantizer.h"
#include "compiler/quantize/weights.h"

namespace systola::quantize {
namespace {

using namespace graph;

struct ArrayWeights {
  NodeId node = 0;
  int32_t zero_point = 0;
  LazyTensor scales;
  // How far each channel's own zero point is from `zero_point`, if they are not all one.
  std::optional<LazyTensor> offsets;
};

// The array subtracts one zero point from all weights.
ArrayWeights models_weights(Builder& builder, const CodedConstant& coded, const Accumulation& sum) {
  Dims zero_points = coded.zero_points.get().integers();
  const auto [lowest, highest] = std::ranges::minmax(zero_points);
  const auto middle = static_cast<int32_t>((lowest + highest) / 2);
  const Weights kept = keep_weights(coded, middle, sum);
  ArrayWeights weights{builder.constant(kept.codes), middle, kept.scales};
  if (lowest != highest) {
    for (int64_t& zero_point : zero_points) zero_point -= weights.zero_point;
    weights.offsets = Tensor::of<int64_t>({std::ssize(zero_points)}, zero_points).cast(DType::f32);
  }
  return weights;
}

ArrayWeights array_weights(Quantizer& q, const Node& node, const Accumulation& sum) {
  const NodeId id = node.inputs[1];
  if (!q.constants.has(id)) {
    if (static_cast<double>(sum.depth) * kLargestCode * kLargestCode >= 0x1p31) {
      q.warnings.push_back(fmt::format(
          "{}: its sums of {} products of activations can overflow int32", sum.where, sum.depth));
    }
    const auto [codes, encoding] = q.codes(id);
    return {codes, encoding->zero_point,
            Tensor::filled(DType::f32, {node.type.shape.back()}, encoding->scale)};
  }
  const std::optional<CodedConstant> coded = q.constants.coded(id);
  if (coded && is_byte(coded->codes.type().dtype) && coded->codes.type().count() > 0) {
    return models_weights(q.builder, *coded, sum);
  }
  if (!q.old[id].is<Constant>()) {
    q.warnings.push_back(describe(node) +
                         ": its weights are quantised afresh, since the model's are not 8-bit "
                         "with a scale per output channel");
  }
  LazyTensor values = q.constants.value(id);
  if (std::vector<float> factors = q.smoothing_factors(node.inputs[0]); !factors.empty()) {
    values = scale_rows(values, std::move(factors));
  }
  const Weights fresh = quantize_weights(values, sum);
  return {q.builder.constant(fresh.codes), 0, fresh.scales};
}

int64_t depth_of(const Graph& graph, const Node& product) {
  const Dims& shape = graph[product.inputs[1]].type.shape;
  return product.is<Conv>() ? element_count({shape.begin(), shape.end() - 1}) : shape.end()[-2];
}

NodeId add_product(Builder& builder, const Node& like, const Product& product,
                   std::vector<NodeId> inputs) {
  Op op = like.op;
  if (Conv* conv = std::get_if<Conv>(&op)) {
    static_cast<Product&>(*conv) = product;
  } else {
    op = MatMul{product};
  }
  Dims shape = like.type.shape;
  shape.back() = builder.shape(inputs[1]).back();
  return builder.add(std::move(op), std::move(inputs), {DType::i32, std::move(shape)});
}

// The sum of the data under each output, which per-channel zero points multiply.
NodeId add_data_sums(Builder& builder, const Node& like, const Stored& data, Dims weight_shape) {
  if (!like.is<Conv>() || like.as<Conv>()->groups == 1) weight_shape.back() = 1;
  const NodeId ones = builder.constant(LazyTensor(
      {DType::i8, weight_shape}, [=] { return Tensor::filled(DType::i8, weight_shape, 1); }));
  return add_product(builder, like, {.data_zero_point = data.encoding->zero_point},
                     {data.node, ones});
}

Dims channel_shape(const Node& node) {
  Dims shape(node.type.rank(), 1);
  shape.back() = node.type.shape.back();
  return shape;
}

Formula per_channel(const Node& node, const LazyTensor& values) {
  return Formula::of_constant(lazy_view(values, Layout::dense(channel_shape(node))));
}

// `inputs` are those of the 8-bit product.
void record_product(Quantizer& q, NodeId id, const Encoding& data, const ArrayWeights& weights,
                    const std::vector<NodeId>& inputs, const LazyTensor& sum_scales) {
  const Node& node = q.old[id];
  const auto codes = [&](int i) { return q.builder[inputs[i]].as<Constant>()->value; };
  ProductChoice& choice = q.products[id] = {data, q.smoothing_factors(node.inputs[0])};
  if (q.constants.has(node.inputs[1])) {
    choice.weights = {codes(1), weights.scales, weights.zero_point, weights.offsets};
  } else {
    choice.varying_weights = q.codes(node.inputs[1]).encoding;
  }
  if (inputs.size() > 2) choice.bias = {codes(2), sum_scales};
}

void keep_integer_product(Quantizer& q, NodeId id) {
  const Node& node = q.old[id];
  if (!is_byte(q.old[node.inputs[0]].type.dtype) || node.type.dtype != DType::i32) {
    refuse("the array multiplies 8-bit operands with one constant zero point each");
  }
  std::vector<NodeId> inputs;
  for (const NodeId input : node.inputs) inputs.push_back(q.stored(input).node);
  q.define(id, {q.builder.add(node.op, std::move(inputs), node.type)});
}

}  // namespace

void quantize_product(Quantizer& q, NodeId id) {
  const Node& node = q.old[id];
  if (!is_float(node.type.dtype)) return keep_integer_product(q, id);
  const Expr a = Expr::input(0);
  const Expr b = Expr::input(1);

  // Only constant weights can be scaled so that a bias is sure to fit the accumulator.
  const bool has_bias = node.inputs.size() > 2;
  std::optional<LazyTensor> bias;
  if (has_bias && q.constants.has(node.inputs[1]) && q.constants.has(node.inputs[2])) {
    bias = q.constants.value(node.inputs[2]);
  }
  const Stored data = q.codes(node.inputs[0]);
  const ArrayWeights weights =
      array_weights(q, node, {depth_of(q.old, node), data.encoding->scale, bias, describe(node)});
  const LazyTensor scales = accumulator_scales(weights.scales, data.encoding->scale);

  std::optional<NodeId> sums;
  if (weights.offsets) sums = add_data_sums(q.builder, node, data, q.builder.shape(weights.node));
  std::vector<NodeId> inputs{data.node, weights.node};
  if (bias) {
    inputs.push_back(q.builder.constant(
        quantize_bias(*bias, q.constants.coded(node.inputs[2]), scales, describe(node))));
  }
  record_product(q, id, *data.encoding, weights, inputs, scales);
  const Product product{data.encoding->zero_point, weights.zero_point, node.product()->model_macs};
  Formula result = Formula::of_node(add_product(q.builder, node, product, std::move(inputs)));
  if (sums) {
    result = combine(a - b * Expr::input(2), std::array{result, Formula::of_node(*sums),
                                                        per_channel(node, *weights.offsets)});
  }
  result = combine(a * b, std::array{result, per_channel(node, scales)});
  if (has_bias && !bias) {
    const NodeId values = q.builder.reshape(q.stored_as(node.inputs[2], {}), channel_shape(node));
    result = combine(a + b, std::array{result, Formula::of_node(values)});
  }
  if (q.pairs.epilogue_of[id]) return q.defer(id, std::move(result));
  q.store(id, result);
}

}  // namespace systola::quantize
