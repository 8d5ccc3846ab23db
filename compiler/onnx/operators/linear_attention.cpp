// Attention through a recurrent matrix for each head, unrolled over the tokens.
#include <cmath>

#include "compiler/onnx/operators/heads.h"
#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

constexpr int64_t kMostTokens = 1 << 12;

// Each is [batch, heads, tokens, size], in which the gates may have sizes of 1.
struct Updates {
  NodeId keys = 0;
  NodeId values = 0;
  std::optional<NodeId> decays;
  std::optional<NodeId> rates;
};

NodeId updated(Context& c, const Updates& updates, int64_t token, NodeId state) {
  const auto row = [&](NodeId x) { return c.slice(x, 2, token, 1); };
  if (updates.decays)
    state = c.binary(ScalarOp::mul, state, move_axis(c, row(*updates.decays), 2, 3));
  NodeId value = row(updates.values);
  if (updates.rates) {
    const auto formula = [](const Expr& rate, const Expr& wanted, const Expr& held) {
      return rate * (wanted - held);
    };
    value = c.apply(formula, row(*updates.rates), value, c.matmul(row(updates.keys), state));
  }
  const auto formula = [](const Expr& old, const Expr& key, const Expr& added) {
    return old + key * added;
  };
  return c.apply(formula, state, move_axis(c, row(updates.keys), 2, 3), value);
}

Updates read_updates(Context& c, int64_t heads) {
  const std::string_view rule =
      c.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (c.has_arg(4) != rule.starts_with("gated") || c.has_arg(5) != rule.ends_with("delta"))
    refuse("its decay and beta do not suit the rule '{}'", rule);
  Updates updates{
      share_heads(c, split_heads(c, c.arg_of_rank(1, 3, 3), c.positive("kv_num_heads")), heads),
      split_heads(c, c.arg_of_rank(2, 3, 3), heads)};
  if (c.has_arg(4))
    updates.decays = c.apply([](const Expr& x) { return exp(x); },
                             split_heads(c, c.arg_of_rank(4, 3, 3), heads));
  if (c.has_arg(5)) updates.rates = insert_axis(c, move_axis(c, c.arg_of_rank(5, 3, 3), 2, 1), 3);
  return updates;
}

Nodes linear_attention(Context& c) {
  const int64_t heads =
      c.positive(c.integer("v_num_heads", 0) == 0 ? "kv_num_heads" : "v_num_heads");
  const int64_t result_heads = std::max(heads, c.positive("q_num_heads"));
  const NodeId queries = share_heads(
      c, split_heads(c, c.arg_of_rank(0, 3, 3), c.positive("q_num_heads")), result_heads);
  const Updates updates = read_updates(c, heads);
  const int64_t tokens = c.dim(queries, 2);
  if (tokens > kMostTokens)
    unsupported("{} tokens are too many to unroll; the limit is {}", tokens, kMostTokens);
  const Dims shape{c.dim(queries, 0), heads, c.dim(queries, 3), c.dim(updates.values, 3)};
  NodeId state = c.has_arg(3) ? c.arg_of_shape(3, shape) : c.filled(shape, 0, c.dtype(queries));
  if (tokens == 0) {
    return {c.filled({shape[0], 0, result_heads * shape[3]}, 0, c.dtype(queries)), state,
            c.slice(insert_axis(c, state, 1), 1, 0, 0)};
  }
  Nodes results;
  Nodes states;
  for (int64_t token = 0; token < tokens; ++token) {
    state = states.emplace_back(updated(c, updates, token, state));
    results.push_back(c.matmul(c.slice(queries, 2, token, 1), share_heads(c, state, result_heads)));
  }
  const double scale =
      c.real("scale", 0) != 0 ? c.real("scale") : 1 / std::sqrt(static_cast<double>(shape[2]));
  const NodeId y =
      c.apply([&](const Expr& x) { return x * scale; }, join_heads(c, c.concat(results, 2)));
  return {y, state, stack(c, states, 1)};
}

}  // namespace

Operators linear_attention_operators() {
  return {
      {"LinearAttention", linear_attention, 6,
       "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads"},
  };
}

}  // namespace systola::onnx_import
