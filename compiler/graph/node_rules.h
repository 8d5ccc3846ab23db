// What each primitive demands of its operands and its type. The builder holds users' models to
// these rules, and the verifier our own passes.
#pragma once

#include "compiler/graph/graph.h"

namespace systola::graph {

// Throws an InputError that says which rule `node` breaks. Its inputs are nodes of `graph`.
void check_node(const Graph& graph, const Node& node);
void check_axis(int64_t axis, int rank);

}  // namespace systola::graph
