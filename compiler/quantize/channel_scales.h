// Tensors whose channels, along the last axis, do not all share one scale. The lanes apply any
// scale per channel, so it remains only to hide it from the array.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/quantize/encoding.h"

namespace systola::quantize {

// A View that reads no channel of its input outside [first, last].
struct Slice {
  graph::NodeId view = 0;
  int64_t first = 0;
  int64_t last = 0;
};

// Whether the node is a View whose last axis is its input's.
bool keeps_channels(const graph::Graph& graph, graph::NodeId id);

// The Views that split a tensor by channel, as queries, keys and values split a fused product.
// Empty unless there are several, none overlaps another, and nothing else reads the tensor.
std::vector<Slice> find_slices(const graph::Graph& graph, const std::vector<graph::Uses>& uses,
                               graph::NodeId id);

// Each channel is divided by its factor before it is encoded, and the weights that read it are
// multiplied by the same.
struct Smoothing {
  std::vector<float> factors;
  Bounds bounds;  // after the division
};

Smoothing smooth_outliers(const Range& range, int64_t channels);

// The weights of a MatMul, each row times its factor.
LazyTensor scale_rows(const LazyTensor& weights, std::vector<float> factors);

}  // namespace systola::quantize
