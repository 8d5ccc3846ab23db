// Seeded float graphs of a few random layers, and seeded configurations to compile them for.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace systola::testing {

graph::Graph random_layers(std::mt19937& random);
Tensor random_floats(std::mt19937& random, const Dims& shape);
// Settings on top of `edge16`.
std::vector<std::string> random_settings(std::mt19937& random);

}  // namespace systola::testing
