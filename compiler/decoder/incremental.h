// Cuts a decoder's graph for a whole sequence down to a few tokens, at positions that come at run
// time:
//
//   Concat(empty past, keys[length])  ->  Cache(keys[tokens], positions)
//   constant[length]                  ->  Gather(constant, positions)
//
// Whatever reads a cache keeps its whole length, of which the model's own mask hides the future.
#pragma once

#include "compiler/graph/graph.h"

namespace systola::decoder {

struct Sequence {
  graph::NodeId ids = 0;     // [1][length]
  graph::NodeId scores = 0;  // [1][length][vocabulary]
  int64_t length = 0;
  std::optional<graph::NodeId> source;  // every other Input is an empty past
};

graph::Graph incremental(const graph::Graph& whole, const Sequence& sequence, int64_t tokens);

}  // namespace systola::decoder
