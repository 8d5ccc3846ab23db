// What a constant mask, such as a causal one, hides of an attention's keys.
#pragma once

#include <memory>
#include <vector>

#include "compiler/graph/graph.h"

namespace systola::npu {

// For the product of a softmax's probabilities: of each row, how many keys there are up to the last
// that may count. Leaving out the others changes no bit, whatever the model's inputs are. Null if
// that spares nothing, or if the mask is in a file that is absent.
std::shared_ptr<const Dims> visible_keys(const graph::Graph& graph,
                                         const std::vector<graph::Uses>& uses,
                                         const graph::Node& product);

}  // namespace systola::npu
