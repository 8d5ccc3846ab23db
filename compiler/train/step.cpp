#include "compiler/train/step.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/graph/state_ports.h"
#include "compiler/passes/autodiff/backward_pass.h"
#include "compiler/passes/pipeline.h"
#include "compiler/passes/rewrites/dead_code.h"
#include "compiler/passes/views.h"

namespace systola::train {
namespace {

using namespace graph;

constexpr double kEpsilon = 1e-8;

Expr number(double value) {
  return Expr::constant(value);
}

class StepBuilder {
 public:
  StepBuilder(const Graph& model, const StepOptions& options)
      : model_(model), options_(options), uses_(find_uses(model)), mapped_(model.size(), -1) {}

  Step run(const Objective& objective) {
    step_.objective = objective;
    for (const Port& port : model_.inputs) {
      if (model_[port.node].as<Input>()->drifts) continue;
      mapped_[port.node] = b_.input(port.name, model_[port.node].type, port.dtype);
      ++step_.model_inputs;
    }
    const NodeId targets = b_.input("the targets", {DType::f32, objective.targets});
    rate_ = b_.input("the learning rate", {DType::f32, {}});
    if (is_adam()) epsilon_ = b_.input("Adam's epsilon", {DType::f32, {}});
    for (const Port& port : model_.inputs) {
      if (model_[port.node].as<Input>()->drifts) add_variable(port);
    }
    const NodeId scores = add_model();
    b_.set_origins({"loss"});
    const auto [loss, seed] = add_loss(b_, objective, scores, targets);
    b_.output("the scores", scores);
    b_.output("the loss", loss);

    std::vector<NodeId> weights;
    for (const std::vector<NodeId>& state : states_) weights.push_back(state.front());
    std::vector<NodeId> gradients;
    for (const auto& gradient : passes::add_backward_pass(b_, scores, seed, weights)) {
      if (!gradient) step_.unreached.push_back(step_.variables[gradients.size()].name);
      gradients.push_back(gradient.value_or(0));
    }
    if (!step_.unreached.empty()) return std::move(step_);
    const std::optional<NodeId> factor =
        options_.most_norm > 0 ? std::optional(add_clipping(gradients)) : std::nullopt;
    // From the last layer back, as their gradients come.
    for (auto v = std::ssize(gradients) - 1; v >= 0; --v) add_update(v, gradients[v], factor);
    step_.graph = passes::remove_dead_code(b_.finish());
    return std::move(step_);
  }

 private:
  bool is_adam() const { return options_.optimizer == Optimizer::adam; }

  void add_variable(const Port& port) {
    Variable& variable = step_.variables.emplace_back(port.name, model_[port.node].type.shape);
    NodeId id = port.node;
    while (const std::optional<NodeId> reader = uses_[id].only_reader()) {
      const View* view = model_[*reader].as<View>();
      if (view == nullptr || !passes::is_rearrangement(view->layout, model_[id].type.count()))
        break;
      variable.views.push_back(view->layout);
      mapped_[std::exchange(id, *reader)] = kAbsorbed;
    }
    std::vector<const char*> parts{"weights", "first moment"};
    if (is_adam()) parts.push_back("second moment");
    states_.emplace_back();
    for (const char* part : parts) {
      variable.states.push_back(state_input_name(fmt::format("the {} of {}", part, port.name)));
      states_.back().push_back(
          b_.input(variable.states.back(), variable.state_type(), {}, {.drifts = true}));
    }
    mapped_[id] = states_.back().front();
  }

  NodeId add_model() {
    for (NodeId id = 0; id < model_.size(); ++id) {
      if (mapped_[id] != -1) continue;
      const Node& node = model_[id];
      std::vector<NodeId> inputs = node.inputs;
      for (NodeId& input : inputs) input = mapped_[input];
      b_.set_origins(node.origins);
      mapped_[id] = b_.add(node.op, std::move(inputs), node.type);
    }
    return mapped_[model_.outputs.front().node];
  }

  // What all gradients are multiplied by.
  NodeId add_clipping(const std::vector<NodeId>& gradients) {
    const Expr x = Expr::input(0);
    b_.set_origins({"gradients' norm"});
    std::vector<NodeId> sums;
    for (const NodeId gradient : gradients) {
      const NodeId squares = b_.map(x * x, {gradient});
      sums.push_back(b_.reshape(
          b_.reduce(squares, ReduceOp::sum, passes::identity_order(b_.rank(squares))), {1}));
    }
    const NodeId total = b_.reshape(b_.reduce(b_.concat(sums, 0), ReduceOp::sum, {0}), {});
    return b_.map(number(options_.most_norm) /
                      max(Expr::apply(ScalarOp::sqrt, {x}), number(options_.most_norm)),
                  {total});
  }

  void add_update(size_t v, NodeId gradient, std::optional<NodeId> factor) {
    const Variable& variable = step_.variables[v];
    const auto [x, y, z] = std::array{Expr::input(0), Expr::input(1), Expr::input(2)};
    b_.set_origins({variable.name + " (update)"});
    if (factor) gradient = b_.map(x * y, {gradient, *factor});
    std::vector<NodeId> next = states_[v];
    if (is_adam()) {
      next[1] = b_.map(x * number(kFirstDecay) + y * number(1 - kFirstDecay), {next[1], gradient});
      next[2] =
          b_.map(x * number(kSecondDecay) + y * y * number(1 - kSecondDecay), {next[2], gradient});
      const Expr size = Expr::apply(ScalarOp::sqrt, {Expr::input(3)}) + Expr::input(4);
      next[0] = b_.map(x - y * z / size, {next[0], next[1], rate_, next[2], epsilon_});
    } else {
      next[1] = b_.map(x * number(kFirstDecay) + y, {next[1], gradient});
      next[0] = b_.map(x - y * z, {next[0], next[1], rate_});
    }
    for (size_t i = 0; i < next.size(); ++i)
      b_.output(next_state_name(variable.states[i]), next[i]);
  }

  static constexpr NodeId kAbsorbed = -2;

  const Graph& model_;
  const StepOptions& options_;
  const std::vector<Uses> uses_;
  std::vector<NodeId> mapped_;
  Builder b_;
  Step step_;
  NodeId rate_ = 0;
  NodeId epsilon_ = 0;
  std::vector<std::vector<NodeId>> states_;  // by variable
};

}  // namespace

Tensor Variable::to_state(const Tensor& weights) const {
  Tensor state = weights;
  for (const Layout& layout : views) state = state.view(layout);
  return state;
}

Tensor Variable::from_state(const Tensor& state) const {
  Tensor weights = state;
  for (auto layout = views.rbegin(); layout != views.rend(); ++layout) {
    Tensor earlier = Tensor::uninitialized(DType::f32, shape);
    copy_elements(weights.data(), Layout::dense(layout->shape), earlier.data(), *layout,
                  sizeof(float));
    weights = earlier;
  }
  return weights;
}

Step build_step(const Graph& model, const StepOptions& options) {
  Graph scored = model;
  const Objective objective = settle_objective(scored, options.loss);
  const Graph optimized = passes::optimize(std::move(scored));
  return StepBuilder(optimized, options).run(objective);
}

std::vector<Tensor> step_sizes(Optimizer optimizer, double rate, int64_t step) {
  const auto scalar = [](double value) { return Tensor::filled(DType::f32, {}, value); };
  if (optimizer == Optimizer::sgd) return {scalar(rate)};
  const double root = std::sqrt(1 - std::pow(kSecondDecay, step));
  return {scalar(rate * root / (1 - std::pow(kFirstDecay, step))), scalar(kEpsilon * root)};
}

}  // namespace systola::train
