// The chain rule for one primitive: from the gradient of its result, that of one of its inputs.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph/builder.h"

namespace systola::passes {

// Nodes of the graph that is being built.
struct Derivation {
  std::vector<graph::NodeId> inputs;
  graph::NodeId result = 0;
  graph::NodeId gradient = 0;  // of the result
  // To estimate how noise spreads, and not to learn: every rounding then passes a gradient on, as
  // otherwise only a model's own quantisation does, and no gradient is NaN or infinite.
  bool is_of_noise = false;
};

// False for a running or scattered product or extreme.
bool is_differentiable(const graph::Node& node);

// In float32, and 0 at a pole such as that of sqrt. Equal extremes share a gradient evenly. There
// is none for an index, or through a node that is not differentiable.
std::optional<graph::NodeId> add_gradient(graph::Builder& builder, const graph::Node& node,
                                          int input, const Derivation& at);

}  // namespace systola::passes
