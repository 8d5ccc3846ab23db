// The two classification losses.
#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

NodeId likelihood_loss(Context& c, NodeId log_probabilities) {
  const Dims shape = c.shape(log_probabilities);
  const Dims samples = joined({{shape[0]}, sizes(shape, 2, c.rank(log_probabilities))});
  const NodeId targets = c.arg_of_shape(1, samples);
  c.require_integer(targets);
  const auto unless_ignored = [&](NodeId x) {
    const auto formula = [&](const Expr& target, const Expr& v) {
      if (!c.has("ignore_index")) return v;
      const Expr ignored = Expr::integer(c.integer("ignore_index"), DType::i64);
      return select(equal(target.cast(DType::i64), ignored), like(v, 0), v);
    };
    return c.apply(formula, targets, x);
  };
  const NodeId classes = unless_ignored(targets);
  const NodeId picked =
      c.reshape(gather_elements(c, log_probabilities, insert_axis(c, classes, 1), 1), samples);
  const NodeId weights = c.has_arg(2) ? c.gather(c.arg_of_shape(2, {shape[1]}), classes, 0)
                                      : c.scalar(1, c.dtype(picked));
  const NodeId losses =
      unless_ignored(c.apply([](const Expr& p, const Expr& w) { return -p * w; }, picked, weights));

  const std::string_view reduction = c.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const auto total = [&](NodeId x) {
    return c.reshape(c.reduce(x, ReduceOp::sum, axis_range(0, c.rank(x))), {});
  };
  const NodeId sum = total(losses);
  return reduction == "sum" ? sum : c.binary(ScalarOp::div, sum, total(unless_ignored(weights)));
}

NodeId negative_log_likelihood(Context& c) {
  return likelihood_loss(c, c.arg_of_rank(0, 2));
}

Nodes softmax_cross_entropy(Context& c) {
  const NodeId log_probabilities = log_softmax_over(c, c.arg_of_rank(0, 2), {1});
  return {likelihood_loss(c, log_probabilities), log_probabilities};
}

}  // namespace

Operators loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", negative_log_likelihood, 3, "ignore_index reduction"},
      {"SoftmaxCrossEntropyLoss", softmax_cross_entropy, 3, "ignore_index reduction"},
  };
}

}  // namespace systola::onnx_import
