// Reads the attributes that convolutions and pools share: kernel, strides, dilations and padding.
#pragma once

#include <vector>

#include "compiler/onnx/context.h"

namespace systola::onnx_import {

// Each has an entry per spatial axis.
struct Windows {
  std::vector<graph::WindowAxis> axes;
  Dims pads_after;
  Dims output;
};

// The span of input positions from a window's first to its last.
int64_t extent(const graph::WindowAxis& axis);
// The sizes after batch and channels.
Dims spatial_sizes(const Dims& shape);
// An attribute with `count` values of at least `least`, which is also their default.
Dims window_attribute(const Context& c, const char* name, size_t count, int64_t least);
std::string_view auto_pad(const Context& c);

// The attributes as they stand: auto_pad is not applied, and `output` is empty.
Windows declared_windows(const Context& c, const Dims& kernel);
// The windows that slide over an input of these spatial sizes.
Windows sliding_windows(const Context& c, const Dims& input, const Dims& kernel);
// A pool's window without the taps that lie outside the input at every output position.
graph::WindowAxis without_idle_taps(graph::WindowAxis axis, int64_t input, int64_t output);

}  // namespace systola::onnx_import
