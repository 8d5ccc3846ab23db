// Which layers a sparse array skips zeros in: finding out before a compile, and telling after it.
#pragma once

#include <string>
#include <vector>

#include "runtime/options.h"
#include "runtime/stages/stages.h"

namespace systola::runtime {

// Marks the products that nobody has looked at yet, by their weights unless `assumes`.
void find_sparsity(PlacedGraph& model, bool assumes);
// These do so if the hardware has a use for it. They refuse `--assume-sparse` if it has none, and
// a topology's sparse layer that it cannot skip, unless the configuration says to run that dense.
void find_sparsity(graph::Graph& graph, const isa::Hardware& hardware, const NpuTarget& target);
void find_sparsity(PlacedGraph& model, const isa::Hardware& hardware, const NpuTarget& target);

// The names of a program's layers that use the array.
struct SparseLayers {
  std::vector<std::string> sparse;
  std::vector<std::string> dense;
};
SparseLayers sparse_layers(const isa::Program& program);
// "2:4 in 72 layers; 2 run dense: conv1, fc"
std::string sparsity_text(const isa::Program& program);

}  // namespace systola::runtime
