#include "compiler/onnx/operators/heads.h"

#include <cmath>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {

NodeId split_heads(Context& c, NodeId x, int64_t heads) {
  c.require_float(x);
  return move_axis(c, c.reshape(x, {c.dim(x, 0), c.dim(x, 1), heads, c.dim(x, 2) / heads}), 2, 1);
}

NodeId join_heads(Context& c, NodeId y) {
  return c.reshape(move_axis(c, y, 1, 2), {c.dim(y, 0), c.dim(y, 2), c.dim(y, 1) * c.dim(y, 3)});
}

NodeId share_heads(Context& c, NodeId x, int64_t query_heads) {
  const int64_t heads = c.dim(x, 1);
  if (heads == 0 || query_heads % heads != 0) {
    refuse("{} query heads cannot share {} heads", query_heads, heads);
  }
  return heads == query_heads ? x : repeat_each(c, x, 1, query_heads / heads);
}

Nodes attention_scores(Context& c, NodeId queries, NodeId keys) {
  double scale = c.real("scale", 0);
  // ONNX Runtime's operators take a scale of 0 for none.
  if (!c.has("scale") || (scale == 0 && !c.node().domain.empty())) {
    scale = 1 / std::sqrt(static_cast<float>(c.dim(queries, 3)));
  }
  const double cap = c.real("softcap", 0);
  const NodeId products =
      c.matmul(queries, move_axis(c, share_heads(c, keys, c.dim(queries, 1)), 2, 3));
  const NodeId scaled = c.apply([&](const Expr& v) { return v * scale; }, products);
  return {scaled,
          cap > 0 ? c.apply([&](const Expr& v) { return tanh(v / cap) * cap; }, scaled) : scaled};
}

NodeId keep_scores(Context& c, NodeId allowed, NodeId scores) {
  const auto formula = [](const Expr& is_kept, const Expr& score) {
    return select(is_kept, score, like(score, -INFINITY));
  };
  return c.apply(formula, allowed, scores);
}

NodeId causal_mask(Context& c, int64_t queries, int64_t keys, int64_t past) {
  const auto is_visible = [&](const Expr& query, const Expr& key) {
    return less_equal(key, query + static_cast<double>(past)).cast(DType::boolean);
  };
  return c.apply(is_visible, c.along(c.iota(queries), 0, 2), c.iota(keys));
}

NodeId rotate_heads(Context& c, NodeId x, NodeId cosines, NodeId sines, bool interleaved) {
  const int64_t size = c.dim(x, 3);
  const int64_t pairs = c.shape(cosines).back();
  if (2 * pairs > size) refuse("it cannot rotate {} of a head's {} elements", 2 * pairs, size);
  for (NodeId* table : {&cosines, &sines}) {
    const Dims shape{c.dim(x, 0), c.dim(x, 2), pairs};
    c.require_broadcast(*table, shape);
    *table = insert_axis(c, c.broadcast(*table, shape), 1);
  }
  const NodeId first = c.slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  const NodeId second = c.slice(x, 3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1);
  const int pair_axis = interleaved ? 4 : 3;
  const auto mix = [&](ScalarOp op, NodeId first_factors, NodeId second_factors) {
    const NodeId term = c.binary(ScalarOp::mul, first, first_factors);
    const NodeId sum = c.binary(op, term, c.binary(ScalarOp::mul, second, second_factors));
    return interleaved ? insert_axis(c, sum, pair_axis) : sum;
  };
  const NodeId both =
      c.concat({mix(ScalarOp::sub, cosines, sines), mix(ScalarOp::add, sines, cosines)}, pair_axis);
  const NodeId y = c.reshape(both, joined({sizes(c.shape(x), 0, 3), {2 * pairs}}));
  return 2 * pairs < size ? c.concat({y, c.slice(x, 3, 2 * pairs, size - 2 * pairs)}, 3) : y;
}

}  // namespace systola::onnx_import
