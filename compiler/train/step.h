// One step of training as an ordinary graph: the model, its loss, their gradients and the
// optimiser. The weights and the optimiser's moments are its state, as a stream's are.
#pragma once

#include <string>
#include <vector>

#include "compiler/train/loss.h"

namespace systola::train {

enum class Optimizer : uint8_t { adam, sgd };

// How much of each moment one step keeps. They are PyTorch's, and SGD's momentum is the first.
constexpr double kFirstDecay = 0.9;
constexpr double kSecondDecay = 0.999;

struct StepOptions {
  LossOptions loss;
  Optimizer optimizer = Optimizer::adam;
  double most_norm = 0;  // of all gradients together; 0 for no limit
};

// Weights are kept in the order in which their layer reads them.
struct Variable {
  std::string name;
  Dims shape;                       // in the model
  std::vector<Layout> views;        // from there to the state
  std::vector<std::string> states;  // the names of the weights' input, and then of each moment's

  TensorType state_type() const { return {DType::f32, views.empty() ? shape : views.back().shape}; }
  Tensor to_state(const Tensor& weights) const;
  Tensor from_state(const Tensor& state) const;
};

// Its inputs are the model's, the targets, the rate, for Adam the epsilon, and the state. Its
// outputs are the model's scores, the mean loss, and the next state.
struct Step {
  static constexpr size_t kLossOutput = 1;

  graph::Graph graph;
  size_t model_inputs = 0;
  Objective objective;
  std::vector<Variable> variables;
  std::vector<std::string> unreached;  // weights with no gradient. With any, there is no graph
};

// The model has one output, and its weights are inputs that drift.
Step build_step(const graph::Graph& model, const StepOptions& options);

// The inputs after the targets, for a step counted from 1. They hold Adam's corrections.
std::vector<Tensor> step_sizes(Optimizer optimizer, double rate, int64_t step);

}  // namespace systola::train
