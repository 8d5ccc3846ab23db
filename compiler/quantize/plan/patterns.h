// Kinds of tensor that the quantiser tells apart by the nodes around them.
#pragma once

#include <vector>

#include "compiler/passes/analysis/pair_kernels.h"

namespace systola::quantize {

// exp(x - max(x)), perhaps with its NaNs turned into zeros. It lies between 0 and 1.
bool is_softmax_weight(const graph::Graph& graph, graph::NodeId id);
// The result of a layer norm or its like, which the lanes compute row by row.
bool is_norm(const graph::Graph& graph, const passes::KernelPairs& pairs, graph::NodeId id);
// A product of two activations, whose rare values are far larger than either's.
bool is_gated(const graph::Graph& graph, const std::vector<bool>& varying, graph::NodeId id);
// Whether each row of a View is a whole row of its input.
bool keeps_rows(const Layout& layout, const Dims& from);
// Squares, powers and exponentials have a few large values and many small ones, which 8 bits would
// round to zero. A choice may hold positions or a mask.
bool needs_float_terms(const Expr& x);

// For each node, whether its values reach, by way of the lanes alone, a function such as `log` or
// `floor` that can turn a small error into a large one.
std::vector<bool> find_delicate(const graph::Graph& graph);

}  // namespace systola::quantize
