// Layers and blocks of real networks, with weights that either have values or must never be read.
#pragma once

#include <cmath>
#include <random>

#include "compiler/graph/builder.h"
#include "isa/hardware.h"
#include "tests/compiler/npu/random_layers.h"

namespace systola::testing {

inline isa::Hardware edge16(const std::vector<std::string>& settings = {}) {
  return isa::Hardware::load("edge16", settings);
}

// Reading one fails the test.
inline graph::NodeId unread_weights(graph::Builder& b, const Dims& shape) {
  return b.constant(
      LazyTensor({DType::f32, shape}, []() -> Tensor { throw InternalError("read"); }));
}

inline graph::NodeId same_conv(graph::Builder& b, graph::NodeId x, int64_t size, int64_t channels,
                               int64_t groups = 1) {
  const Dims shape = b.shape(x);
  graph::Conv op;
  op.window.assign(2, {.size = size, .pad_before = size / 2});
  op.groups = groups;
  return b.conv(x, unread_weights(b, {size, size, shape[3] / groups, channels}),
                unread_weights(b, {channels}), op, {shape[1], shape[2]});
}

inline graph::NodeId relu(graph::Builder& b, graph::NodeId x) {
  return b.map(max(Expr::input(0), Expr::constant(0)), {x});
}

// With seeded weights.
class Blocks : public graph::Builder {
 public:
  using NodeId = graph::NodeId;

  explicit Blocks(uint32_t seed = 1) : random(seed) {}

  std::mt19937 random;

  NodeId floats(const Dims& shape) { return input("x", {DType::f32, shape}); }
  NodeId weights(const Dims& shape) { return constant(random_floats(random, shape)); }

  graph::Graph finish_with(NodeId y) {
    output("y", y);
    return finish();
  }

  // Padded, so that a stride of 1 keeps the size.
  NodeId layer(NodeId x, graph::WindowAxis down, graph::WindowAxis across, int64_t channels,
               int64_t groups = 1) {
    const Dims in = shape(x);
    graph::Conv op;
    op.window = {down, across};
    op.groups = groups;
    for (graph::WindowAxis& axis : op.window) axis.pad_before = axis.size / 2 * axis.dilation;
    return conv(x, weights({down.size, across.size, in[3] / groups, channels}), weights({channels}),
                op, {(in[1] - 1) / down.stride + 1, (in[2] - 1) / across.stride + 1});
  }
  NodeId pointwise(NodeId x, int64_t channels) { return layer(x, {}, {}, channels); }
  NodeId depthwise(NodeId x, const graph::WindowAxis& window) {
    return layer(x, window, window, shape(x)[3], shape(x)[3]);
  }
  NodeId inverted_residual(NodeId x, int64_t wide, const graph::WindowAxis& window) {
    const NodeId y =
        pointwise(relu(*this, depthwise(relu(*this, pointwise(x, wide)), window)), shape(x)[3]);
    return shape(y) == shape(x) ? map(Expr::input(0) + Expr::input(1), {y, x}) : y;
  }

  NodeId dense(NodeId x, int64_t channels) {
    return matmul(x, weights({shape(x).back(), channels}));
  }

  NodeId norm(NodeId x) {
    const Expr share = Expr::constant(1.0 / static_cast<double>(shape(x).back()));
    const NodeId centred = map(Expr::input(0) - Expr::input(1) * share, {x, row_sums(x)});
    const NodeId squares = row_sums(map(Expr::input(0) * Expr::input(0), {centred}));
    const Expr scale =
        Expr::apply(ScalarOp::rsqrt, {Expr::input(0) * share + Expr::constant(1e-5)});
    return map(Expr::input(0) * Expr::input(1), {centred, map(scale, {squares})});
  }

  // `x` is [tokens, channels], and `masked` gives the scores of [heads, tokens, tokens] their mask.
  NodeId attention(NodeId x, int64_t heads, const std::function<NodeId(NodeId)>& masked = {}) {
    const Dims in = shape(x);
    const auto project = [&](const Dims& order) {
      return transpose(reshape(dense(x, in[1]), {in[0], heads, in[1] / heads}), order);
    };
    const NodeId queries = project({1, 0, 2});
    const NodeId keys = project({1, 2, 0});
    const NodeId values = project({1, 0, 2});
    NodeId scores = map(Expr::input(0) * Expr::constant(0.01), {matmul(queries, keys)});
    if (masked) scores = masked(scores);
    const NodeId terms = map(Expr::apply(ScalarOp::exp, {Expr::input(0) - Expr::input(1)}),
                             {scores, reduce(scores, graph::ReduceOp::max, {2})});
    const NodeId shares = map(Expr::input(0) / Expr::input(1), {terms, row_sums(terms)});
    return reshape(transpose(matmul(shares, values), {1, 0, 2}), in);
  }

  NodeId add_causal_mask(NodeId scores, float hidden = -INFINITY) {
    const int64_t tokens = shape(scores).back();
    std::vector<float> mask;
    for (int64_t i = 0; i < tokens * tokens; ++i)
      mask.push_back(i % tokens > i / tokens ? hidden : 0);
    return map(Expr::input(0) + Expr::input(1),
               {scores, constant(Tensor::of<float>({1, tokens, tokens}, mask))});
  }

 private:
  NodeId row_sums(NodeId x) { return reduce(x, graph::ReduceOp::sum, {rank(x) - 1}); }
};

}  // namespace systola::testing
