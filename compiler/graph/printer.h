// A graph as text, a line per node. It reads no weights.
#pragma once

#include <string>

#include "compiler/graph/graph.h"

namespace systola::graph {

std::string to_text(const Graph& graph);

}  // namespace systola::graph
