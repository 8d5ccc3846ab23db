// A transposed convolution as ordinary ones. The outputs that lie a stride apart are a phase, which
// takes every so-manyth tap. Zeros between the data would do the same, with that many times the
// work.
#pragma once

#include "compiler/onnx/operators/windows.h"

namespace systola::onnx_import {

// The data and the result are channels-last, and the weights as ONNX has them. `windows` are those
// of the convolution that it undoes. The bias is the node's.
NodeId convolve_transposed(Context& c, const graph::Conv& op, const Windows& windows, NodeId data,
                           NodeId weights);

// Puts `stride` - 1 zeros after each position of an axis.
NodeId spread_axis(Context& c, NodeId x, int axis, int64_t stride);

}  // namespace systola::onnx_import
