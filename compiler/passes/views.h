// Permutations of axes, and adding Views to a graph in their simplest form.
#pragma once

#include <optional>

#include "compiler/graph/builder.h"

namespace systola::passes {

Dims identity_order(int rank);
Dims inverse_order(const Dims& order);
// The axes from `first` on, from the longest stride to the shortest; earlier ones stay in place.
Dims order_in_memory(const Layout& layout, int first = 0);

template <class T>
std::vector<T> permute(const std::vector<T>& values, const Dims& order) {
  std::vector<T> permuted;
  for (int64_t axis : order) permuted.push_back(values[axis]);
  return permuted;
}

// The first of the trailing axes that have `count` elements together.
std::optional<int> trailing_axes(const Dims& shape, int64_t count);

// Whether a layout reads each of `count` elements once: it only reshapes and transposes.
bool is_rearrangement(const Layout& layout, int64_t count);
// Gives the axes that only repeat elements size 1.
Layout without_repeats(Layout layout);

// Adds `layout` over `x`, merged with the Views that `x` ends in. An identity adds nothing. Where
// one layout cannot express the chain, as for a channel shuffle, it becomes a View and a reshape.
graph::NodeId add_view(graph::Builder& builder, graph::NodeId x, Layout layout);
graph::NodeId add_reshape(graph::Builder& builder, graph::NodeId x, const Dims& shape);
graph::NodeId add_transpose(graph::Builder& builder, graph::NodeId x, const Dims& order);
// `x` has the rank of `shape`.
graph::NodeId add_broadcast(graph::Builder& builder, graph::NodeId x, const Dims& shape);

}  // namespace systola::passes
