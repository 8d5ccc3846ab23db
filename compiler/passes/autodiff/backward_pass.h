// Reverse-mode differentiation of a graph. It appends ordinary primitives, so every back end runs
// the result.
//   y = MatMul(x, w)   gains   dw = MatMul(transposed x, dy)
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiler/graph/builder.h"

namespace systola::passes {

// From `seed`, the gradient of `result`, that of each of `sources`, unless it is always zero.
// Refuses a node between them that is not differentiable.
std::vector<std::optional<graph::NodeId>> add_backward_pass(graph::Builder& builder,
                                                            graph::NodeId result,
                                                            graph::NodeId seed,
                                                            std::span<const graph::NodeId> sources);

}  // namespace systola::passes
