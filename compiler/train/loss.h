// What training minimises: which loss suits a model and its labels, and that loss as nodes.
#pragma once

#include <optional>

#include "compiler/graph/builder.h"

namespace systola::train {

enum class Loss : uint8_t { cross_entropy, squared_error };

struct LossOptions {
  std::optional<Loss> kind;
  // Of one step's labels. Without it they are classes, unless the loss needs values.
  std::optional<int64_t> label_count;
  Dims label_shape;  // as they were given, for all samples
};

struct Objective {
  Loss kind = Loss::cross_entropy;
  int class_axis = 0;
  int64_t classes = 0;  // 0 unless each target is the number of a class
  Dims targets;         // the scores' shape, with size 1 in place of such classes
};

// For cross-entropy, it takes a final softmax off the model, which has one output.
Objective settle_objective(graph::Graph& model, const LossOptions& options);

struct LossNodes {
  graph::NodeId mean = 0;
  graph::NodeId gradient = 0;  // of the scores
};
// The targets are float32.
LossNodes add_loss(graph::Builder& builder, const Objective& objective, graph::NodeId scores,
                   graph::NodeId targets);

}  // namespace systola::train
