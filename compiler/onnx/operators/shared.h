// The decompositions that more than one operator family uses.
#pragma once

#include <optional>

#include "compiler/onnx/operator_table.h"

namespace systola::onnx_import {

// activations.cpp
Expr leaky_relu(const Expr& x, double alpha);
NodeId softmax_over(Context& c, NodeId x, const Dims& axes);
NodeId log_softmax_over(Context& c, NodeId x, const Dims& axes);

// casts.cpp. Rounds a float to the nearest value of a narrow float type. Past its range that is
// its largest if `saturates`, and otherwise an infinity or NaN.
Expr rounded_to(const NarrowType& type, const Expr& x, bool saturates);

// constants.cpp. `x`, with the length that an element of `sizes` gives it if that is found at run
// time. The sizes are those of its last axes.
NodeId with_found_size(Context& c, NodeId x, NodeId sizes);

// convolution.cpp. The node's convolution, of operands in ONNX's axis order.
NodeId convolve(Context& c, NodeId x, NodeId weights, std::optional<NodeId> bias,
                graph::Product product = {});

// elementwise.cpp
Expr log_1p_of(const Expr& x);

// indexing.cpp
NodeId gather_elements(Context& c, NodeId data, NodeId indices, int axis);
// A Gather with constant indices, or `x` itself if they change nothing.
NodeId take(Context& c, NodeId x, const Dims& indices, int axis);

// layout.cpp
NodeId move_axis(Context& c, NodeId x, int from, int to);
NodeId reverse_axis(Context& c, NodeId x, int axis);
NodeId insert_axis(Context& c, NodeId x, int axis);
// Along a new axis.
NodeId stack(Context& c, const Nodes& parts, int axis);
// Parts whose lengths are found at run time are joined without gaps.
NodeId join_along(Context& c, const Nodes& parts, int axis);
// Position `index` of an axis, without that axis.
NodeId select_index(Context& c, NodeId x, int axis, int64_t index);
// Each position of an axis `times` times in a row.
NodeId repeat_each(Context& c, NodeId x, int axis, int64_t times);
// Negative amounts crop.
NodeId pad_axis(Context& c, NodeId x, int axis, int64_t before, int64_t after, double value = 0);

// pooling.cpp
NodeId average_pool(Context& c, NodeId x);

// products.cpp. As NumPy's matmul, and as the node's Gemm.
NodeId matrix_product(Context& c, NodeId a, NodeId b, graph::Product product = {});
NodeId general_product(Context& c, NodeId a, NodeId b, std::optional<NodeId> addend);

// reductions.cpp. The reduced axes keep size 1.
NodeId mean_over(Context& c, NodeId x, const Dims& axes);
// In a float type that holds it exactly, so that the NPU's lanes can find it.
NodeId position_of_extreme(Context& c, NodeId x, ReduceOp extreme, int axis, bool last);

}  // namespace systola::onnx_import
