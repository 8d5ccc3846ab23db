// ONNX Runtime's attention operators, which onnxruntime-genai and its optimiser write.
#include "compiler/onnx/operators/heads.h"
#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

// The cached keys or values at input `i`, if they have any rows. An empty cache may leave its head
// size open.
NodeId with_past(Context& c, int i, NodeId rows) {
  if (!c.has_arg(i)) return rows;
  NodeId past = c.arg_of_rank(i, 4, 4);
  if (c.count(past) == 0)
    past = c.reshape(past, {c.dim(rows, 0), c.dim(rows, 1), 0, c.dim(rows, 3)});
  return c.concat({past, rows}, 2);
}

NodeId as_float(Context& c, NodeId x) {
  return c.cast(x, DType::f32);
}

NodeId rotated_at(Context& c, NodeId x, NodeId positions, int tables, bool interleaved) {
  const auto rows = [&](int i) { return c.gather(c.arg_of_rank(i, 2, 2), positions, 0); };
  return rotate_heads(c, x, rows(tables), rows(tables + 1), interleaved);
}

// Moves each sequence's new rows, which are last, to follow its own `starts` rows of the past.
NodeId close_gaps(Context& c, NodeId joined_rows, NodeId starts, int64_t fresh, int64_t total) {
  const int64_t past = c.dim(joined_rows, 2) - fresh;
  const auto source = [&](const Expr& row, const Expr& start) {
    const Expr in_fresh = row - start + static_cast<double>(past);
    const Expr zeros = like(row, static_cast<double>(past + fresh));
    return select(less(row, start), row, min(in_fresh, zeros)).cast(DType::i32);
  };
  const NodeId rows =
      c.apply(source, c.along(as_float(c, c.iota(total)), 2, 4), c.along(starts, 0, 4));
  Dims shape = c.shape(joined_rows);
  shape[2] = total;
  return gather_elements(c, pad_axis(c, joined_rows, 2, 0, 1), c.broadcast(rows, shape), 2);
}

struct Heads {
  NodeId queries = 0;
  NodeId keys = 0;
  NodeId values = 0;
};

Heads grouped_heads(Context& c) {
  const int64_t heads = c.positive("num_heads");
  const int64_t shared = c.positive("kv_num_heads");
  if (c.has_arg(1)) {
    return {split_heads(c, c.arg_of_rank(0, 3, 3), heads),
            split_heads(c, c.arg_of_rank(1, 3, 3), shared),
            split_heads(c, c.arg_of_rank(2, 3, 3), shared)};
  }
  const NodeId all = split_heads(c, c.arg_of_rank(0, 3, 3), table_size(heads + 2 * shared));
  return {c.slice(all, 1, 0, heads), c.slice(all, 1, heads, shared),
          c.slice(all, 1, heads + shared, shared)};
}

Nodes group_query_attention(Context& c) {
  if (c.flag("smooth_softmax")) unsupported("smooth_softmax is not supported");
  auto [queries, keys, values] = grouped_heads(c);
  const int64_t fresh = c.dim(queries, 2);
  const int64_t past = c.has_arg(3) ? c.dim(c.arg_of_rank(3, 4, 4), 2) : 0;
  const int64_t total = c.is_at_hand(c.arg(6)) ? c.integer_value(c.arg(6)) : past + fresh;
  if (total < fresh || total > past + fresh) {
    refuse("its total length is {}, but it has {} new rows and room for {} old ones", total, fresh,
           past);
  }

  // A prompt starts at 0. Later, each sequence says how long it is.
  NodeId positions = c.reshape(c.iota(fresh), {1, fresh});
  NodeId starts = c.filled({c.dim(queries, 0)}, 0, DType::f32);
  if (total > fresh) {
    const auto start = [&](const Expr& last) { return last + static_cast<double>(1 - fresh); };
    starts = c.apply(start, as_float(c, c.reshape(c.arg(5), {c.dim(queries, 0)})));
    positions =
        c.cast(c.binary(ScalarOp::add, as_float(c, positions), c.along(starts, 0, 2)), DType::i32);
  }
  if (c.flag("do_rotary")) {
    for (NodeId* x : {&queries, &keys}) {
      *x =
          rotated_at(c, *x, c.optional_arg(9).value_or(positions), 7, c.flag("rotary_interleaved"));
    }
  }
  keys = with_past(c, 3, keys);
  values = with_past(c, 4, values);
  for (NodeId* x : {&keys, &values}) {
    if (past > 0) *x = close_gaps(c, *x, starts, fresh, std::max(past, total));
  }

  NodeId scores = attention_scores(c, queries, keys).back();
  if (c.has_arg(10)) {
    const NodeId bias = c.arg_of_rank(10, 4, 4);
    scores =
        c.binary(ScalarOp::add, scores, pad_axis(c, bias, 3, 0, c.dim(scores, 3) - c.dim(bias, 3)));
  }
  const int64_t window = c.integer("local_window_size", -1);
  const auto is_visible = [&](const Expr& query, const Expr& key) {
    const Expr is_past = less_equal(key, query);
    return (window < 0 ? is_past : min(is_past, less(query - key, static_cast<double>(window))))
        .cast(DType::boolean);
  };
  const NodeId visible =
      c.apply(is_visible, c.reshape(as_float(c, positions), {c.dim(positions, 0), 1, fresh, 1}),
              as_float(c, c.iota(c.dim(scores, 3))));
  const NodeId weights = softmax_over(c, keep_scores(c, visible, scores), {3});
  return {join_heads(c, c.matmul(weights, share_heads(c, values, c.dim(queries, 1)))), keys,
          values};
}

Heads multiple_heads(Context& c) {
  const int64_t heads = c.positive("num_heads");
  // [batch, sequence, heads, parts, head size]
  const auto part = [&](NodeId packed, int64_t i) {
    return move_axis(c, select_index(c, packed, 3, i), 2, 1);
  };
  if (c.rank(c.arg(0)) == 5) {
    if (c.has_arg(3)) unsupported("a bias on packed inputs is not supported");
    return {part(c.arg(0), 0), part(c.arg(0), 1), part(c.arg(0), 2)};
  }
  int64_t used = 0;
  const auto biased = [&](int i) {
    NodeId x = c.arg_of_rank(i, 3, 4);
    if (c.rank(x) == 4) return x;
    const int64_t size = c.dim(x, 2);
    if (c.has_arg(3))
      x = c.binary(ScalarOp::add, x, c.slice(c.arg_of_rank(3, 1, 1), 0, used, size));
    used += size;
    return split_heads(c, x, heads);
  };
  const NodeId queries = biased(0);
  if (c.rank(c.arg(1)) == 5) return {queries, part(c.arg(1), 0), part(c.arg(1), 1)};
  const NodeId keys = biased(1);
  return {queries, keys, biased(2)};
}

// 1 for the keys that count: given so, or as each sequence's length.
NodeId key_mask(Context& c, const Dims& scores) {
  const NodeId mask = as_float(c, c.arg_of_rank(4, 1, 3));
  if (c.rank(mask) == 2) return c.reshape(mask, {scores[0], 1, 1, scores[3]});
  if (c.rank(mask) == 3) return c.reshape(mask, {scores[0], 1, scores[2], scores[3]});
  if (c.count(mask) != scores[0]) unsupported("a mask of starts and ends is not supported");
  return c.apply([](const Expr& key, const Expr& length) { return less(key, length); },
                 as_float(c, c.iota(scores[3])), c.along(mask, 0, 4));
}

Nodes multi_head_attention(Context& c) {
  auto [queries, keys, values] = multiple_heads(c);
  keys = with_past(c, 6, keys);
  values = with_past(c, 7, values);
  NodeId scores = attention_scores(c, queries, keys).back();
  const Dims shape = c.shape(scores);
  if (c.has_arg(5)) {
    c.require_broadcast(c.arg(5), shape);
    scores = c.binary(ScalarOp::add, scores, c.arg(5));
  }
  if (c.has_arg(4)) {
    const double filter = c.real("mask_filter_value", -10000.0F);
    const auto masked = [&](const Expr& score, const Expr& counts) {
      return select(less(like(counts, 0), counts), score, score + filter);
    };
    scores = c.apply(masked, scores, key_mask(c, shape));
  }
  if (c.flag("unidirectional")) {
    scores = keep_scores(c, causal_mask(c, shape[2], shape[3], shape[3] - shape[2]), scores);
  }
  return {join_heads(c, c.matmul(softmax_over(c, scores, {3}), values)), keys, values};
}

NodeId fused_rotary_embedding(Context& c) {
  if (c.real("scale", 1) != 1) unsupported("a scale is not supported");
  NodeId x = c.arg_of_rank(0, 3, 4);
  const int64_t rotated = 2 * c.dim(c.arg_of_rank(2, 2, 2), 1);
  const int64_t given = c.integer("rotary_embedding_dim", 0);
  if (rotated == 0 || (given != 0 && given != rotated)) {
    refuse("it rotates {} elements, but its tables are for {}", given, rotated);
  }
  if (c.rank(x) == 3) {
    const int64_t heads = c.integer("num_heads", 0);
    x = split_heads(c, x, heads > 0 ? heads : std::max<int64_t>(c.dim(x, 2) / rotated, 1));
  }
  NodeId positions = c.arg(1);
  // One number is the first position.
  if (c.count(positions) == 1) {
    positions = c.binary(ScalarOp::add, as_float(c, c.reshape(positions, {1, 1})),
                         as_float(c, c.iota(c.dim(x, 2))));
    positions = c.cast(positions, DType::i32);
  }
  const NodeId y = rotated_at(c, x, positions, 2, c.flag("interleaved"));
  return c.rank(c.arg(0)) == 3 ? join_heads(c, y) : y;
}

}  // namespace

Operators fused_attention_operators() {
  return {
      {"com.microsoft.GroupQueryAttention", group_query_attention, 11,
       "do_rotary kv_num_heads local_window_size num_heads rotary_interleaved scale smooth_softmax "
       "softcap"},
      {"com.microsoft.MultiHeadAttention", multi_head_attention, 8,
       "mask_filter_value num_heads scale unidirectional"},
      {"com.microsoft.RotaryEmbedding", fused_rotary_embedding, 4,
       "interleaved num_heads rotary_embedding_dim scale"},
  };
}

}  // namespace systola::onnx_import
