// Lets a model that is quantised already run on the integer kernels, with its own scales.
//   quantize(Conv(dequantize(x), dequantize(w), b))   becomes   Map(Conv(x, w)) {round(x0 * m + c)}
// Whoever reads a dequantisation computes it, so that only codes lie in memory.
#pragma once

#include "compiler/graph/graph.h"

namespace systola::cpu {

// Of an optimised float graph. It reads the weights' zero points.
graph::Graph with_integer_products(const graph::Graph& graph);

}  // namespace systola::cpu
