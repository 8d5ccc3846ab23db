// Finds the products of a quantised graph whose weights are mostly zero, in the way that a sparse
// array needs: in each 4 along the depth, for every channel.
#pragma once

#include "compiler/graph/graph.h"

namespace systola::quantize {

// Sets `kept_weights` where it is 0. It reads the weights, unless `assumes` that all constant ones
// are as sparse as any array needs.
void mark_sparse_products(graph::Graph& graph, bool assumes);

}  // namespace systola::quantize
