// Scaled dot-product attention, and rotary position embeddings.
#include <cmath>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

// Input `i` as [batch, heads, sequence, head size]. In rank 3, the heads lie side by side.
NodeId split_heads(Context& c, int i, const char* count_attribute) {
  const NodeId x = c.arg_of_rank(i, 3, 4);
  c.require_float(x);
  if (c.rank(x) == 4) return x;
  const int64_t heads = c.positive(count_attribute);
  return move_axis(c, c.reshape(x, {c.dim(x, 0), c.dim(x, 1), heads, c.dim(x, 2) / heads}), 2, 1);
}

// Back to the rank of input 0.
NodeId join_heads(Context& c, NodeId y) {
  if (c.rank(c.arg(0)) == 4) return y;
  return c.reshape(move_axis(c, y, 1, 2), {c.dim(y, 0), c.dim(y, 2), c.dim(y, 1) * c.dim(y, 3)});
}

// Each head of keys or values serves a group of neighbouring query heads.
NodeId share_heads(Context& c, NodeId x, int64_t query_heads) {
  const int64_t heads = c.dim(x, 1);
  if (heads == 0 || query_heads % heads != 0) {
    refuse("{} query heads cannot share {} heads", query_heads, heads);
  }
  return heads == query_heads ? x : repeat_each(c, x, 1, query_heads / heads);
}

NodeId apply_masks(Context& c, NodeId scores, int64_t past_length) {
  const auto keep_if = [](const Expr& allowed, const Expr& score) {
    return select(allowed, score, like(score, -INFINITY));
  };
  if (c.has_arg(3)) {
    NodeId mask = c.arg_of_rank(3, 1);
    const bool is_boolean = c.dtype(mask) == DType::boolean;
    const int64_t missing = c.dim(scores, 3) - c.shape(mask).back();
    if (missing > 0 && c.shape(mask).back() != 1) {
      mask = pad_axis(c, mask, c.rank(mask) - 1, 0, missing, is_boolean ? 0 : -INFINITY);
    }
    c.require_broadcast(mask, c.shape(scores));
    scores = is_boolean ? c.apply(keep_if, mask, scores)
                        : c.binary(ScalarOp::add, scores, c.cast(mask, c.dtype(scores)));
  }
  if (!c.flag("is_causal")) return scores;
  const auto is_visible = [&](const Expr& query, const Expr& key) {
    return less_equal(key, query + static_cast<double>(past_length)).cast(DType::boolean);
  };
  const NodeId queries = c.along(c.iota(c.dim(scores, 2)), 0, 2);
  return c.apply(keep_if, c.apply(is_visible, queries, c.iota(c.dim(scores, 3))), scores);
}

// A row that is wholly masked attends to nothing.
NodeId masked_softmax(Context& c, NodeId scores) {
  const NodeId weights = softmax_over(c, scores, {3});
  if (!c.has_arg(3)) return weights;
  const auto formula = [](const Expr& weight, const Expr& top) {
    return select(equal(top, -INFINITY), like(weight, 0), weight);
  };
  return c.apply(formula, weights, c.reduce(scores, ReduceOp::max, {3}));
}

Nodes attention(Context& c) {
  if (c.has("softmax_precision") && element_type(c.integer("softmax_precision")) == DType::f64) {
    unsupported("softmax_precision float64 is not supported");
  }
  const NodeId queries = split_heads(c, 0, "q_num_heads");
  NodeId keys = split_heads(c, 1, "kv_num_heads");
  NodeId values = split_heads(c, 2, "kv_num_heads");
  if (c.has_arg(4) || c.has_arg(5)) {
    keys = c.concat({c.arg_of_rank(4, 4, 4), keys}, 2);
    values = c.concat({c.arg_of_rank(5, 4, 4), values}, 2);
  }
  const int64_t heads = c.dim(queries, 1);
  const double scale = c.real("scale", 1 / std::sqrt(static_cast<float>(c.dim(queries, 3))));
  const double cap = c.real("softcap", 0);
  const NodeId products = c.matmul(queries, move_axis(c, share_heads(c, keys, heads), 2, 3));
  const NodeId scaled = c.apply([&](const Expr& v) { return v * scale; }, products);
  const NodeId capped =
      cap > 0 ? c.apply([&](const Expr& v) { return tanh(v / cap) * cap; }, scaled) : scaled;
  const NodeId masked = apply_masks(c, capped, c.has_arg(4) ? c.dim(c.arg(4), 2) : 0);
  const NodeId weights = masked_softmax(c, masked);
  const NodeId y = join_heads(c, c.matmul(weights, share_heads(c, values, heads)));

  const Nodes stages{scaled, capped, masked, weights};
  const int64_t stage = c.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) refuse("qk_matmul_output_mode is {}, but must be from 0 to 3", stage);
  if (c.wants_output(3) && (stage == 1 || stage == 2) && masked != capped) {
    unsupported("releases of ONNX disagree on whether qk_matmul_output_mode {} has the mask",
                stage);
  }
  return {y, keys, values, stages[stage]};
}

NodeId rotary_embedding(Context& c) {
  const NodeId x = split_heads(c, 0, "num_heads");
  const int64_t size = c.dim(x, 3);
  const int64_t given = c.integer("rotary_embedding_dim", 0);
  const int64_t rotated = given == 0 ? size : given;
  if (rotated < 0 || rotated > size || rotated % 2 != 0) {
    refuse("it cannot rotate {} of a head's {} elements", rotated, size);
  }
  const int64_t pairs = rotated / 2;
  const auto table = [&](int i) {
    const NodeId rows = c.has_arg(3) ? c.gather(c.arg(i), c.arg(3), 0) : c.arg(i);
    c.require_broadcast(rows, {c.dim(x, 0), c.dim(x, 2), pairs});
    return insert_axis(c, c.broadcast(rows, {c.dim(x, 0), c.dim(x, 2), pairs}), 1);
  };
  const NodeId cosines = table(1);
  const NodeId sines = table(2);
  const bool interleaved = c.flag("interleaved");
  const NodeId first = c.slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  const NodeId second = c.slice(x, 3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1);
  const int pair_axis = interleaved ? 4 : 3;
  const auto mix = [&](ScalarOp op, NodeId first_factors, NodeId second_factors) {
    const NodeId term = c.binary(ScalarOp::mul, first, first_factors);
    const NodeId sum = c.binary(op, term, c.binary(ScalarOp::mul, second, second_factors));
    return insert_axis(c, sum, pair_axis);
  };
  const NodeId both =
      c.concat({mix(ScalarOp::sub, cosines, sines), mix(ScalarOp::add, sines, cosines)}, pair_axis);
  NodeId y = c.reshape(both, joined({sizes(c.shape(x), 0, 3), {rotated}}));
  if (rotated < size) y = c.concat({y, c.slice(x, 3, rotated, size - rotated)}, 3);
  return join_heads(c, y);
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention", attention, 6,
       "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"},
      {"RotaryEmbedding", rotary_embedding, 4, "interleaved num_heads rotary_embedding_dim"},
  };
}

}  // namespace systola::onnx_import
