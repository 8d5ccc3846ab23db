// Scaled dot-product attention, and rotary position embeddings.
#include <cmath>

#include "compiler/onnx/operators/heads.h"
#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

// Input `i` as heads. In rank 3, they lie side by side.
NodeId heads_of(Context& c, int i, const char* count_attribute) {
  const NodeId x = c.arg_of_rank(i, 3, 4);
  c.require_float(x);
  return c.rank(x) == 4 ? x : split_heads(c, x, c.positive(count_attribute));
}

NodeId in_rank_of_input(Context& c, NodeId y) {
  return c.rank(c.arg(0)) == 4 ? y : join_heads(c, y);
}

// By the node's windows, by `is_causal`, and by the number of keys that each sample has.
NodeId visible_keys(Context& c, NodeId scores, int64_t past_length) {
  const int64_t queries = c.dim(scores, 2);
  const NodeId keys = c.has_arg(6)
                          ? c.along(c.arg_of_shape(6, {c.dim(scores, 0)}), 0, 4)
                          : c.scalar(static_cast<double>(past_length + queries), DType::i64);
  const int64_t left = c.integer("left_window_size", -1);
  const int64_t right = c.flag("is_causal") ? 0 : c.integer("right_window_size", -1);
  const auto formula = [&](const Expr& query, const Expr& key, const Expr& count) {
    const Expr ahead = key - (query + count - static_cast<double>(queries));
    Expr visible = c.has_arg(6) ? less(key, count) : like(key, 1);
    if (left >= 0) visible = visible * less_equal(-ahead, Expr::integer(left, DType::i64));
    if (right >= 0) visible = visible * less_equal(ahead, Expr::integer(right, DType::i64));
    return visible.cast(DType::boolean);
  };
  return c.apply(formula, c.along(c.iota(queries), 0, 2), c.iota(c.dim(scores, 3)), keys);
}

bool has_windows(const Context& c) {
  return c.has_arg(6) || c.integer("left_window_size", -1) >= 0 ||
         c.integer("right_window_size", -1) >= 0;
}

NodeId apply_masks(Context& c, NodeId scores, int64_t past_length) {
  if (c.has_arg(3)) {
    NodeId mask = c.arg_of_rank(3, 1);
    const bool is_boolean = c.dtype(mask) == DType::boolean;
    const int64_t missing = c.dim(scores, 3) - c.shape(mask).back();
    if (missing > 0 && c.shape(mask).back() != 1) {
      mask = pad_axis(c, mask, c.rank(mask) - 1, 0, missing, is_boolean ? 0 : -INFINITY);
    }
    c.require_broadcast(mask, c.shape(scores));
    scores = is_boolean ? keep_scores(c, mask, scores)
                        : c.binary(ScalarOp::add, scores, c.cast(mask, c.dtype(scores)));
  }
  if (has_windows(c)) return keep_scores(c, visible_keys(c, scores, past_length), scores);
  if (!c.flag("is_causal")) return scores;
  return keep_scores(c, causal_mask(c, c.dim(scores, 2), c.dim(scores, 3), past_length), scores);
}

// A row that is wholly masked attends to nothing.
NodeId masked_softmax(Context& c, NodeId scores) {
  const NodeId weights = softmax_over(c, scores, {3});
  if (!c.has_arg(3) && !has_windows(c)) return weights;
  const auto formula = [](const Expr& weight, const Expr& top) {
    return select(equal(top, -INFINITY), like(weight, 0), weight);
  };
  return c.apply(formula, weights, c.reduce(scores, ReduceOp::max, {3}));
}

Nodes attention(Context& c) {
  if (c.has("softmax_precision") && element_type(c.integer("softmax_precision")) == DType::f64) {
    unsupported("softmax_precision float64 is not supported");
  }
  const NodeId queries = heads_of(c, 0, "q_num_heads");
  NodeId keys = heads_of(c, 1, "kv_num_heads");
  NodeId values = heads_of(c, 2, "kv_num_heads");
  if (c.has_arg(4) || c.has_arg(5)) {
    keys = c.concat({c.arg_of_rank(4, 4, 4), keys}, 2);
    values = c.concat({c.arg_of_rank(5, 4, 4), values}, 2);
  }
  const int64_t heads = c.dim(queries, 1);
  const Nodes scores = attention_scores(c, queries, keys);
  const NodeId scaled = scores.front();
  const NodeId capped = scores.back();
  const NodeId masked = apply_masks(c, capped, c.has_arg(4) ? c.dim(c.arg(4), 2) : 0);
  const NodeId weights = masked_softmax(c, masked);
  const NodeId y = in_rank_of_input(c, c.matmul(weights, share_heads(c, values, heads)));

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
  const NodeId x = heads_of(c, 0, "num_heads");
  const int64_t size = c.dim(x, 3);
  const int64_t given = c.integer("rotary_embedding_dim", 0);
  const int64_t rotated = given == 0 ? size : given;
  if (rotated < 0 || rotated > size || rotated % 2 != 0) {
    refuse("it cannot rotate {} of a head's {} elements", rotated, size);
  }
  const auto table = [&](int i) {
    const NodeId rows = c.has_arg(3) ? c.gather(c.arg(i), c.arg(3), 0) : c.arg(i);
    const Dims shape{c.dim(x, 0), c.dim(x, 2), rotated / 2};
    c.require_broadcast(rows, shape);
    return c.broadcast(rows, shape);
  };
  const NodeId cosines = table(1);
  return in_rank_of_input(c, rotate_heads(c, x, cosines, table(2), c.flag("interleaved")));
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention", attention, 7,
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
       "right_window_size scale softcap softmax_precision"},
      {"RotaryEmbedding", rotary_embedding, 4, "interleaved num_heads rotary_embedding_dim"},
  };
}

}  // namespace systola::onnx_import
