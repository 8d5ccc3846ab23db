// `--weights int4`: rounds a float model's matrices to 4 bits, as a quantised file would have them.
#pragma once

#include <vector>

#include "compiler/graph/graph.h"

namespace systola::passes {

constexpr int64_t kWeightGroup = 32;

struct RoundedWeights {
  graph::Graph graph;
  int64_t count = 0;  // of the weights that were rounded
  // For each matrix, as float64: the sums of the squares of its errors and of its weights.
  std::vector<LazyTensor> squares;
};

// Of an optimised graph. Each MatMul's constant matrix with at least a group of depth gets a scale
// and a zero point for every group.
RoundedWeights round_weights(const graph::Graph& graph);

}  // namespace systola::passes
