// A MatMul's 4-bit weights with a scale for each group, as the array takes them. Each group's scale
// becomes a 12-bit share of its channel's, and each weight the nearest int8 to its code times that.
// So hardware without `matmul4`, the CPU and the GPU need only ordinary weights for the same bits.
#pragma once

#include "compiler/graph/builder.h"
#include "compiler/quantize/plan/constants.h"
#include "compiler/quantize/weights.h"

namespace systola::quantize {

struct NibbleWeights {
  graph::NodeId node = 0;  // int8, of `shape`: a View of a Map with the role `expand`
  Weights weights;         // the same values, with their channels' scales
};

// `where` is for a refusal.
NibbleWeights add_nibble_weights(graph::Builder& builder, const NibbleConstant& nibbles,
                                 const Dims& shape, const std::string& where);

}  // namespace systola::quantize
