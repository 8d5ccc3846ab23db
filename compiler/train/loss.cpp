#include "compiler/train/loss.h"

#include <algorithm>
#include <numeric>

#include "compiler/passes/rewrites/softmax.h"
#include "compiler/passes/views.h"

namespace systola::train {
namespace {

using namespace graph;

// A softmax whose result the model gives, perhaps reshaped or transposed.
struct FinalSoftmax {
  NodeId quotient = 0;
  NodeId logits = 0;
  int64_t classes = 0;
};

std::optional<FinalSoftmax> find_final_softmax(const Graph& model) {
  NodeId id = model.outputs.front().node;
  for (; model[id].is<View>(); id = model[id].inputs[0]) {
    if (!passes::is_rearrangement(model[id].as<View>()->layout,
                                  model[model[id].inputs[0]].type.count()))
      return std::nullopt;
  }
  const Node& node = model[id];
  if (!node.is<Map>() || !same_structure(node.as<Map>()->expr, Expr::input(0) / Expr::input(1)) ||
      !passes::is_softmax_numerator(model, node.inputs[0]))
    return std::nullopt;
  const Node& sum = model[node.inputs[1]];
  if (!sum.is<Reduce>() || sum.inputs[0] != node.inputs[0]) return std::nullopt;
  return FinalSoftmax{id, model[node.inputs[0]].inputs[0], node.type.count() / sum.type.count()};
}

// The classes are last, as in a language model, or second, as in a segmentation.
int class_axis_of(const Dims& scores, const LossOptions& options,
                  const std::optional<FinalSoftmax>& softmax) {
  int last = static_cast<int>(scores.size()) - 1;
  while (last > 0 && scores[last] == 1) --last;
  if (last < 2 || scores[1] == 1) return last;
  const auto fits = [&](int axis) {
    if (softmax && scores[axis] != softmax->classes) return false;
    const int64_t all = element_count(scores);
    return options.label_count.value_or(all) == all || *options.label_count == all / scores[axis];
  };
  if (fits(1) && fits(last) && options.label_count) {
    refuse(
        "its output is {}, where the classes may be axis 1 or axis {}; end it in a Reshape to rows "
        "of classes",
        shape_text(scores), last);
  }
  return fits(1) && !fits(last) ? 1 : last;
}

NodeId add_mean(Builder& b, NodeId terms, double count) {
  const NodeId sum = b.reduce(terms, ReduceOp::sum, passes::identity_order(b.rank(terms)));
  return b.map(Expr::input(0) * Expr::constant(1 / count), {b.reshape(sum, {})});
}

// The share that each class has in each target.
NodeId add_shares(Builder& b, const Objective& objective, NodeId targets) {
  if (objective.classes == 0) return targets;
  Dims along(objective.targets.size(), 1);
  along[objective.class_axis] = objective.classes;
  std::vector<float> numbers(objective.classes);
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  return b.map(Expr::apply(ScalarOp::equal, {Expr::input(0), Expr::input(1)}),
               {targets, b.constant(Tensor::of(along, numbers))});
}

}  // namespace

Objective settle_objective(Graph& model, const LossOptions& options) {
  Port& output = model.outputs.front();
  const TensorType scores = model[output.node].type;
  if (scores.dtype != DType::f32 || scores.count() == 0) {
    refuse("its output '{}' is {}, which has no loss; choose the scores with --fetch", output.name,
           scores.text());
  }
  const std::optional<FinalSoftmax> softmax = find_final_softmax(model);
  const bool has_values = options.label_count ? options.label_count == scores.count()
                                              : options.kind == Loss::squared_error ||
                                                    scores.count() == 1 || scores.shape.back() == 1;
  Objective objective{.kind = options.kind.value_or(has_values && !softmax ? Loss::squared_error
                                                                           : Loss::cross_entropy),
                      .targets = scores.shape};
  if (has_values && objective.kind == Loss::squared_error) return objective;

  if (scores.count() == 1 || (scores.rank() == 2 && scores.shape[1] == 1))
    refuse("its output '{}' has one class; give --loss mse, and a value for each sample",
           output.name);
  objective.class_axis = class_axis_of(scores.shape, options, softmax);
  const int64_t classes = scores.shape[objective.class_axis];
  if (!has_values) {
    objective.classes = classes;
    objective.targets[objective.class_axis] = 1;
  }
  const int64_t wanted = element_count(objective.targets);
  if (options.label_count.value_or(wanted) != wanted) {
    refuse(
        "its output '{}' is {}, so a step takes {} classes or {} values, but the labels ({}) have "
        "{} for it",
        output.name, scores.text(), scores.count() / classes, scores.count(),
        shape_text(options.label_shape), *options.label_count);
  }
  if (objective.kind == Loss::cross_entropy && softmax && softmax->classes == classes) {
    Node& quotient = model.nodes[softmax->quotient];
    quotient = {View{Layout::dense(quotient.type.shape)}, {softmax->logits}, quotient.type};
  }
  return objective;
}

LossNodes add_loss(Builder& b, const Objective& objective, NodeId scores, NodeId targets) {
  const auto [x, y, z] = std::array{Expr::input(0), Expr::input(1), Expr::input(2)};
  const auto count = static_cast<double>(b[scores].type.count());
  const NodeId wanted = add_shares(b, objective, targets);
  if (objective.kind == Loss::squared_error) {
    const NodeId error = b.map(x - y, {scores, wanted});
    return {add_mean(b, b.map(x * x, {error}), count),
            b.map(x * Expr::constant(2 / count), {error})};
  }
  const Dims axis{objective.class_axis};
  const double rows = count / static_cast<double>(b.shape(scores)[objective.class_axis]);
  const NodeId shifted = b.map(x - y, {scores, b.reduce(scores, ReduceOp::max, axis)});
  const NodeId powers = b.map(Expr::apply(ScalarOp::exp, {x}), {shifted});
  const NodeId total = b.reduce(powers, ReduceOp::sum, axis);
  // A masked score is infinite, and its share is zero.
  const NodeId terms = b.map(select(z, z * (y - x), Expr::constant(0)),
                             {shifted, b.map(Expr::apply(ScalarOp::log, {x}), {total}), wanted});
  const NodeId factor = objective.classes > 0
                            ? b.map(Expr::apply(ScalarOp::recip, {x}), {total})
                            : b.map(y / x, {total, b.reduce(wanted, ReduceOp::sum, axis)});
  return {add_mean(b, terms, rows),
          b.map((x * y - z) * Expr::constant(1 / rows), {powers, factor, wanted})};
}

}  // namespace systola::train
