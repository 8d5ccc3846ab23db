// Follows lengths that are found at run time through a graph as it is built. A tensor that has one
// has room for the longest along one axis, and what lies beyond its length counts for nothing.
#pragma once

#include <map>
#include <optional>

#include "compiler/graph/builder.h"

namespace systola::onnx_import {

struct Extent {
  int axis = 0;
  graph::NodeId length = 0;  // an int64 scalar
};

class Extents {
 public:
  // It must outlive this.
  explicit Extents(graph::Builder& builder) : builder_(builder) {}

  // Refuses any node so far that would mix what counts with what does not.
  std::optional<Extent> of(graph::NodeId node);
  // The same elements, with this extent in place of their own.
  graph::NodeId with(graph::NodeId node, std::optional<Extent> extent);
  graph::NodeId from_length(const Expr& expr, const std::vector<graph::NodeId>& operands);
  void follow_new_nodes();

 private:
  std::optional<Extent> through(graph::NodeId id, int input, Extent extent);
  std::optional<Extent> through_view(const graph::Node& node, Extent extent);

  graph::Builder& builder_;
  std::map<graph::NodeId, Extent> extents_;
  graph::NodeId followed_ = 0;
};

}  // namespace systola::onnx_import
