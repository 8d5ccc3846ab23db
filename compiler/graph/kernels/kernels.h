// The interpreter's implementation of each primitive. The node is valid and its result not empty.
#pragma once

#include <span>

#include "compiler/graph/graph.h"

namespace systola::graph::kernels {

using Operands = std::span<const Tensor>;

// map.cpp
Tensor run(const Map& op, const Node& node, Operands inputs);
// movement.cpp
Tensor run(const View& op, const Node& node, Operands inputs);
Tensor run(const Pad& op, const Node& node, Operands inputs);
Tensor run(const Concat& op, const Node& node, Operands inputs);
Tensor run(const Gather& op, const Node& node, Operands inputs);
Tensor run(const Scatter& op, const Node& node, Operands inputs);
// reduction.cpp
Tensor run(const Reduce& op, const Node& node, Operands inputs);
Tensor run(const Scan& op, const Node& node, Operands inputs);
Tensor run(const Cache& op, const Node& node, Operands inputs);
Tensor run(const Sort& op, const Node& node, Operands inputs);
// suppression.cpp
Tensor run(const Suppress& op, const Node& node, Operands inputs);
// product.cpp
Tensor run(const MatMul& op, const Node& node, Operands inputs);
Tensor run(const Conv& op, const Node& node, Operands inputs);

// A tensor seen as [outer, size, inner] around one axis.
struct AxisSplit {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
};

inline AxisSplit split_at(const Dims& shape, int axis) {
  return {element_count(Dims(shape.begin(), shape.begin() + axis)), shape[axis],
          element_count(Dims(shape.begin() + axis + 1, shape.end()))};
}

}  // namespace systola::graph::kernels
