#include "compiler/cpu/integer_products.h"

#include <algorithm>
#include <cmath>

#include "compiler/passes/analysis/queries.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/quantize/plan/constants.h"

namespace systola::cpu {
namespace {

using graph::Graph;
using graph::MapRole;
using graph::Node;
using graph::NodeId;
using passes::Rewriter;
using quantize::Encoding;

// Any more products of bytes could overflow an int32.
constexpr int64_t kMostExactDepth = INT32_MAX / (255 * 255);

Expr real_of(const Expr& code, const Encoding& encoding) {
  const Expr centred = code.cast(DType::i32) - Expr::integer(encoding.zero_point, DType::i32);
  return centred.cast(DType::f32) * Expr::constant(encoding.scale);
}

// The code less its zero point, of a finite number of steps.
Expr centred_code(const Expr& steps, const Encoding& encoding) {
  const double low = (encoding.dtype == DType::i8 ? -128 : 0) - encoding.zero_point;
  return Expr::apply(ScalarOp::round,
                     {min(max(steps, Expr::constant(low)), Expr::constant(low + 255))});
}

class IntegerRules {
 public:
  explicit IntegerRules(const Graph& graph)
      : graph_(graph), constants_(graph), uses_(find_uses(graph)) {}

  std::optional<NodeId> operator()(Rewriter& out, NodeId old) {
    const Node& node = graph_[old];
    if (constants_.has(old)) return std::nullopt;
    if (node.product() != nullptr) return product(out, old);
    if (const graph::Map* map = node.as<graph::Map>()) {
      const std::optional<Encoding> encoding = own_encoding(node);
      if (encoding && map->role == MapRole::dequantize)
        return as_codes(out, old, {out.mapped(node.inputs[0]), *encoding});
      if (encoding && map->role == MapRole::quantize) return quantized(out, old, *encoding);
      std::vector<NodeId> inputs;
      for (const NodeId input : node.inputs) inputs.push_back(real(out, input));
      return out.add(graph::Map{map->expr}, std::move(inputs), node.type);
    }
    return keeps_codes(node) ? moved(out, old) : std::nullopt;
  }

 private:
  // A float tensor, as a node of the new graph that has its codes.
  struct Codes {
    NodeId node;
    Encoding encoding;
    std::optional<NodeId> centred;  // the same as floats, for the only reader
  };
  // One that is `sums * scales + bias`.
  struct Sums {
    NodeId node;
    LazyTensor scales;
    std::optional<LazyTensor> bias;
  };

  std::optional<Encoding> own_encoding(const Node& node) const {
    const bool is_single =
        graph_[node.inputs.size() == 3 ? node.inputs[1] : node.inputs[0]].type.dtype == DType::f32;
    return is_single ? constants_.encoding(node) : std::nullopt;
  }

  static bool is_same(const Encoding& a, const Encoding& b) {
    return a.dtype == b.dtype && a.scale == b.scale && a.zero_point == b.zero_point;
  }

  static NodeId dequantized(Rewriter& out, const Codes& codes) {
    if (codes.centred)
      return out.map(Expr::input(0) * Expr::constant(codes.encoding.scale), {*codes.centred});
    return out.map(real_of(Expr::input(0, codes.encoding.dtype), codes.encoding), {codes.node});
  }

  NodeId as_codes(Rewriter& out, NodeId old, Codes codes) {
    const NodeId source = graph_[old].inputs[0];
    if (centred_.contains(source) && is_same(centred_[source].encoding, codes.encoding) &&
        uses_[source].only_reader() && uses_[old].only_reader())
      codes.centred = centred_[source].node;
    return dequantized(out, codes_[old] = codes);
  }

  // A copy of its own lets each reader fuse with it.
  NodeId real(Rewriter& out, NodeId old) const {
    return codes_.contains(old) ? dequantized(out, codes_.at(old)) : out.mapped(old);
  }

  bool keeps_codes(const Node& node) const {
    const auto* reduce = node.as<graph::Reduce>();
    const auto* pad = node.as<graph::Pad>();
    const auto is_alike = [&](NodeId input) {
      return codes_.contains(input) &&
             is_same(codes_.at(input).encoding, codes_.at(node.inputs[0]).encoding);
    };
    const bool selects = reduce != nullptr && reduce->op == graph::ReduceOp::max &&
                         std::ranges::all_of(reduce->window, [](const graph::WindowAxis& axis) {
                           return axis.dilation == 1 && axis.pad_before < axis.size;
                         });
    return (node.is<graph::View>() || node.is<graph::Concat>() || selects ||
            (pad != nullptr && pad->value == 0)) &&
           std::ranges::all_of(node.inputs, is_alike);
  }

  std::optional<NodeId> moved(Rewriter& out, NodeId old) {
    Node node = graph_[old];
    const Encoding encoding = codes_[node.inputs[0]].encoding;
    for (NodeId& input : node.inputs) input = codes_[input].node;
    if (auto* pad = std::get_if<graph::Pad>(&node.op)) pad->value = encoding.zero_point;
    const NodeId made = out.add(node.op, node.inputs, {encoding.dtype, node.type.shape});
    return dequantized(out, codes_[old] = {made, encoding});
  }

  static LazyTensor scaled(const LazyTensor& values, double factor) {
    return {{DType::f32, values.type().shape}, [=] {
              Tensor result = Tensor::uninitialized(DType::f32, values.type().shape);
              std::ranges::transform(
                  values.get().values<float>(), result.values<float>().begin(),
                  [&](float value) { return static_cast<float>(value * factor); });
              return result;
            }};
  }

  static NodeId in_steps_of(Rewriter& out, const Sums& sums, double step) {
    std::vector inputs{sums.node, out.constant(scaled(sums.scales, 1 / step))};
    Expr expr = Expr::input(0, DType::i32).cast(DType::f32) * Expr::input(1);
    if (sums.bias) {
      inputs.push_back(out.constant(scaled(*sums.bias, 1 / step)));
      expr = expr + Expr::input(2);
    }
    return out.map(expr, std::move(inputs));
  }

  static bool is_finite(const LazyTensor& values, double factor) {
    constexpr double kLargest = 1e25;  // times any int32
    return std::ranges::all_of(values.get().values<float>(),
                               [&](float value) { return std::fabs(value * factor) < kLargest; });
  }

  NodeId quantized(Rewriter& out, NodeId old, const Encoding& encoding) {
    const Node& node = graph_[old];
    const NodeId source = node.inputs[0];
    if (codes_.contains(source) && is_same(codes_[source].encoding, encoding))
      return codes_[source].node;
    const auto sums = sums_.find(source);
    const double steps = 1.0 / encoding.scale;
    if (sums == sums_.end() || !is_finite(sums->second.scales, steps) ||
        (sums->second.bias && !is_finite(*sums->second.bias, steps))) {
      return out.add(graph::Map{node.as<graph::Map>()->expr},
                     {real(out, source), out.mapped(node.inputs[1]), out.mapped(node.inputs[2])},
                     node.type);
    }
    const NodeId unrounded = in_steps_of(out, sums->second, encoding.scale);
    centred_[old] = {out.map(centred_code(Expr::input(0), encoding), {unrounded}), encoding};
    const Expr code =
        Expr::apply(ScalarOp::round, {Expr::input(0)}) + Expr::constant(encoding.zero_point);
    return out.map(code.cast(encoding.dtype), {unrounded});
  }

  struct Weights {
    NodeId codes;
    int32_t zero_point;
    LazyTensor scales;
  };

  std::optional<Weights> weights_of(Rewriter& out, NodeId old) const {
    if (codes_.contains(old)) {
      const auto& [node, encoding, centred] = codes_.at(old);
      return Weights{node, encoding.zero_point, Tensor::filled(DType::f32, {1}, encoding.scale)};
    }
    const std::optional<quantize::CodedConstant> coded = constants_.coded(old);
    if (!coded || !is_byte(coded->codes.type().dtype)) return std::nullopt;
    const Dims zero_points = coded->zero_points.get().integers();
    if (std::ranges::min(zero_points) != std::ranges::max(zero_points)) return std::nullopt;
    return Weights{out.constant(coded->codes), static_cast<int32_t>(zero_points.front()),
                   coded->scales};
  }

  std::optional<NodeId> product(Rewriter& out, NodeId old) {
    Node node = graph_[old];
    const TensorType& type = graph_[node.inputs[1]].type;
    const bool has_bias = node.inputs.size() > 2;
    if (node.type.dtype != DType::f32 || node.type.count() == 0 || type.count() == 0 ||
        !codes_.contains(node.inputs[0]) || (has_bias && !constants_.has(node.inputs[2])))
      return std::nullopt;
    const int64_t depth =
        node.is<graph::Conv>() ? type.count() / type.shape.back() : type.shape.end()[-2];
    const std::optional<Weights> weights =
        depth <= kMostExactDepth ? weights_of(out, node.inputs[1]) : std::nullopt;
    if (!weights) return std::nullopt;
    const Codes& data = codes_[node.inputs[0]];
    auto* product = const_cast<graph::Product*>(node.product());
    product->data_zero_point = data.encoding.zero_point;
    product->weight_zero_point = weights->zero_point;
    Sums& sums =
        sums_[old] = {out.add(node.op, {data.node, weights->codes}, {DType::i32, node.type.shape}),
                      scaled(weights->scales, data.encoding.scale)};
    if (has_bias) sums.bias = constants_.value(node.inputs[2]);
    return in_steps_of(out, sums, 1);
  }

  const Graph& graph_;
  const quantize::Constants constants_;
  const std::vector<graph::Uses> uses_;
  // All by the old node.
  std::map<NodeId, Codes> codes_;
  std::map<NodeId, Codes> centred_;  // of a quantisation, before it becomes bytes
  std::map<NodeId, Sums> sums_;
};

}  // namespace

Graph with_integer_products(const Graph& graph) {
  const std::vector<bool> varies = find_varying(graph);
  bool is_quantized = false;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const graph::Map* map = graph[id].as<graph::Map>();
    is_quantized |= varies[id] && map != nullptr &&
                    (map->role == MapRole::quantize || map->role == MapRole::dequantize);
  }
  if (!is_quantized) return graph;
  IntegerRules rules(graph);
  return passes::fuse_maps(passes::simplify_maps(passes::rewrite(graph, std::ref(rules))));
}

}  // namespace systola::cpu
