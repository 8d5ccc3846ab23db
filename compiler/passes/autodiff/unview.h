// The gradient of a View: each element goes back to where it was read, and those of one place are
// added. Pads and sums do that wherever they can, since the NPU has no scatter.
#pragma once

#include "compiler/graph/builder.h"

namespace systola::passes {

// `shape` is that of the View's input.
graph::NodeId add_unview(graph::Builder& builder, graph::NodeId gradient, const Layout& layout,
                         const Dims& shape);
// Sums over the axes that `shape` has with size 1.
graph::NodeId add_unbroadcast(graph::Builder& builder, graph::NodeId gradient, const Dims& shape);

graph::NodeId add_zeros(graph::Builder& builder, const Dims& shape);
// The int64 flat position of each element.
graph::NodeId add_positions(graph::Builder& builder, const Dims& shape);
graph::NodeId add_reversed(graph::Builder& builder, graph::NodeId x, int axis);

// The windows over a tensor, as a View of it once it is padded: [result's axes..., taps...].
struct Unfolding {
  Unfolding(Dims input_shape, const std::vector<graph::WindowAxis>& window, const Dims& result);

  // As [taps..., result's axes...], which keeps the channels last.
  void put_taps_first();
  graph::NodeId unfold(graph::Builder& builder, graph::NodeId x, double padding = 0) const;
  // The gradient of that.
  graph::NodeId fold(graph::Builder& builder, graph::NodeId gradient) const;

  Dims input;
  Dims before;
  Dims after;
  Dims padded;
  Layout layout;
};

}  // namespace systola::passes
