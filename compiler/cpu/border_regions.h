// Under a long dilation most taps read only padding. This cuts such a convolution into the regions
// of its result in which the same taps meet the data, each of which then needs no padding.
#pragma once

#include "compiler/graph/graph.h"

namespace systola::cpu {

graph::Graph without_idle_taps(const graph::Graph& graph);

}  // namespace systola::cpu
