// Makes the graphs that a decoder runs from one that is optimised, and perhaps quantised. They
// differ only in how many tokens they take, so they share its weights and give its bits.
#pragma once

#include <vector>

#include "compiler/decoder/sequence_axis.h"

namespace systola::decoder {

// The tokens for which a decoder is imported and quantised. Any few would do but 1, at which
// passes could no longer tell the sequence from a broadcast.
constexpr int64_t kImportedTokens = 5;
// A further input where there are several tokens: which of them gets the scores.
constexpr const char* kLast = "last";

struct Entry {
  graph::Graph graph;  // its scores are one row
  int64_t tokens = 1;
  int64_t context = 0;
  // By node. A device may leave out the rows of absent tokens and the positions that are still to
  // come, and in a chunk that is not a prompt's last, what no Cache needs.
  std::vector<OptionalAxis> rows;
  std::vector<OptionalAxis> keys;  // all absent if they cannot be followed
  std::vector<bool> only_for_scores;
};

// The room of its Caches.
int64_t context_of(const graph::Graph& decoder);
Entry entry_for(const graph::Graph& decoder, int64_t tokens);

// Gives each Cache an input for its state, after the others.
graph::Graph with_state_inputs(const graph::Graph& graph);

}  // namespace systola::decoder
