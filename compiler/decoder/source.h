// Parts an encoder-decoder's work on its source, which is done once, from that on each token.
#pragma once

#include "compiler/graph/graph.h"

namespace systola::decoder {

// What passes between the two, such as the keys and values of cross-attention, is a state as in
// compiler/graph/state_ports.h. Both graphs have it as their last inputs.
struct PartedDecoder {
  std::optional<graph::Graph> source;  // its outputs are the next state
  graph::Graph tokens;
};
PartedDecoder part_source(const graph::Graph& decoder);

}  // namespace systola::decoder
