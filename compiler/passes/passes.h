// The graph passes, each in the file of its name. To add one, declare it here and list it in
// pipeline.cpp. Each keeps the graph's ports and meaning, and leaves no dead node.
#pragma once

#include "compiler/graph/graph.h"

namespace systola::passes {

// Drops nodes that give their input back, and the empty parts of a Concat.
graph::Graph remove_no_ops(const graph::Graph& graph);
// Computes equal nodes once.
graph::Graph merge_duplicates(const graph::Graph& graph);
// Turns nodes that read only constants into constants, except for a `dequantize`.
graph::Graph fold_constants(const graph::Graph& graph);
// Turns a Gather whose indices follow a pattern into a View.
graph::Graph gathers_to_views(const graph::Graph& graph);
// Turns a chain of Views into one, or into one and a reshape.
graph::Graph merge_views(const graph::Graph& graph);
// Inlines scalars, simplifies expressions, drops needless inputs and lets Maps do their own
// broadcasting. Afterwards each axis of a Map has the size of one of its inputs.
graph::Graph simplify_maps(const graph::Graph& graph);
// Multiplies by the reciprocal of a constant divisor.
graph::Graph replace_divisions(const graph::Graph& graph);
// Computes A'B' as (BA)' and an outer product as a Map, and merges batch axes into the rows where
// the weights are shared.
graph::Graph simplify_matmuls(const graph::Graph& graph);
// Moves transpositions through other nodes so that they cancel, and CNNs stay channels-last.
graph::Graph assign_layout(const graph::Graph& graph);
// Lets a Conv do the zero padding of its input.
graph::Graph fold_pads(const graph::Graph& graph);
// Moves a reshape or transposition from before a Map to after it, to join the Map to its producer.
graph::Graph sink_views(const graph::Graph& graph);
// Reorders a MatMul's constant weights instead of transposing the data that is flattened for it.
graph::Graph fold_flatten_order(const graph::Graph& graph);
// Reorders a Conv's constant weights instead of shuffling the channels before or after it.
graph::Graph fold_shuffles(const graph::Graph& graph);
// Folds batch normalisation, and any other scale or shift per channel, into weights and bias.
graph::Graph fold_batch_norm(const graph::Graph& graph);
// Moves a scalar factor from a MatMul's operand to its result.
graph::Graph sink_factors(const graph::Graph& graph);
// Lets a MatMul broadcast the matrices that its second operand repeats, as shared key heads are.
graph::Graph share_heads(const graph::Graph& graph);
// Gives the columns of a MatMul that go to a Cache a MatMul of their own.
graph::Graph split_projections(const graph::Graph& graph);
// Computes a Map of a tensor and of its exchanged halves a half at a time.
graph::Graph split_rotations(const graph::Graph& graph);
// Stores a mask of two values as booleans, where Maps repeat it.
graph::Graph narrow_masks(const graph::Graph& graph);
// Turns a Map of a Concat whose parts must be copied into a Map of each part.
graph::Graph split_concat_maps(const graph::Graph& graph);
// Inlines Maps into the one Map that reads them.
graph::Graph fuse_maps(const graph::Graph& graph);

}  // namespace systola::passes
