// The rules of the graph IR, checked.
#pragma once

#include "compiler/graph/graph.h"

namespace systola::graph {

// Throws an InternalError that names the first node to break a rule of graph.h.
void verify(const Graph& graph);

}  // namespace systola::graph
