// Follows an axis of tokens through a graph, and changes its length.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph/graph.h"

namespace systola::decoder {

// Where the sequence lies in a tensor. A reshape may have merged it into a longer axis, each of its
// positions then being `inner` of that axis's.
struct SequenceAxis {
  int axis = 0;
  int64_t inner = 1;

  auto operator<=>(const SequenceAxis&) const = default;
};
using OptionalAxis = std::optional<SequenceAxis>;

// Where an input of the node has the sequence that its result has `at`: nowhere if every position
// reads the same. Refuses a node whose positions read one another, or that cuts the sequence up.
OptionalAxis axis_in_input(const graph::Graph& graph, const graph::Node& node, int input,
                           SequenceAxis at, int64_t length);

// Adds to `axes` those of all the nodes that follow from the given ones. A Cache ends the sequence
// of its rows, and a product or a reduction over a sequence ends that if `may_reduce`.
void trace_axis(const graph::Graph& graph, int64_t length, bool may_reduce,
                std::vector<OptionalAxis>& axes);

// The node with `to` positions in place of `from`. Its inputs are still the old ones.
graph::Node resized(const graph::Graph& graph, graph::Node node, SequenceAxis at, int64_t from,
                    int64_t to);

// [before, positions, after]
Dims around(const Dims& shape, SequenceAxis at, int64_t length);

}  // namespace systola::decoder
