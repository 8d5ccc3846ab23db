// Finds the range of every tensor by running the float graph on samples.
#pragma once

#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/quantize/encoding.h"
#include "core/progress.h"

namespace systola::quantize {

// A sample has a tensor for each of the graph's inputs. The result is indexed by node, and covers
// the nodes that depend on an input.
std::vector<Range> calibrate(const graph::Graph& graph,
                             const std::vector<std::vector<Tensor>>& samples,
                             const Progress& progress = {});

}  // namespace systola::quantize
