// Convolutions. The graph's Conv is channels-last, so each gets transposes that a pass cancels.
#include <algorithm>

#include "compiler/onnx/operators/shared.h"
#include "compiler/onnx/operators/transposed.h"
#include "compiler/onnx/operators/windows.h"
#include "core/arithmetic.h"

namespace systola::onnx_import {
namespace {

// Where the input's length along a spatial axis is found at run time, zeros lie beyond it, as the
// padding's would.
template <NodeId (*Convolve)(Context&), bool Transposed>
NodeId to_found_length(Context& c) {
  const NodeId x = c.arg(0);
  const std::optional<Extent> found = c.extent(x);
  if (!found || found->axis < 2) return Convolve(c);
  if (c.has("output_shape") || auto_pad(c).starts_with("SAME"))
    unsupported("its padding depends on a length that is found at run time");
  c.replace_arg(0, c.whole(x, 0));
  const NodeId y = Convolve(c);
  const Windows windows = declared_windows(c, spatial_sizes(c.shape(c.arg(1))));
  const graph::WindowAxis& window = windows.axes[found->axis - 2];
  const auto stride = static_cast<double>(window.stride);
  const auto added =
      static_cast<double>(Transposed ? c.dim(y, found->axis) - c.dim(x, found->axis) * window.stride
                                     : window.pad_before + windows.pads_after[found->axis - 2] -
                                           extent(window) + window.stride);
  const auto formula = [&](const Expr& length) {
    return Transposed ? max(length * stride + added, 0) : max(length + added, 0) / stride;
  };
  return c.with_extent(
      y, {found->axis, stride == 1 && added == 0
                           ? found->length
                           : c.from_length(formula(Expr::input(0, DType::i64)), {found->length})});
}

NodeId conv(Context& c) {
  c.require_float(c.arg(0));
  return convolve(c, c.arg_of_rank(0, 3), c.arg_of_rank(1, 3), c.optional_arg(2));
}

// Adds up the blocks along one axis. `x` has their taps at `axis`, and their positions after it.
NodeId fold_axis(Context& c, NodeId x, int axis, const graph::WindowAxis& window, int64_t size) {
  const int64_t blocks = c.dim(x, axis + 1);
  const auto placed = [&](NodeId part, int64_t start) {
    return pad_axis(c, part, axis, start, size - start - c.dim(part, axis));
  };
  if (window.dilation == 1 && window.size == window.stride) {
    Dims shape = c.shape(x);
    shape.erase(shape.begin() + axis);
    shape[axis] = blocks * window.size;
    return placed(c.reshape(move_axis(c, x, axis, axis + 1), shape), -window.pad_before);
  }
  std::optional<NodeId> sum;
  for (int64_t tap = 0; tap < table_size(window.size); ++tap) {
    const NodeId part = placed(spread_axis(c, select_index(c, x, axis, tap), axis, window.stride),
                               tap * window.dilation - window.pad_before);
    sum = sum ? c.binary(ScalarOp::add, *sum, part) : part;
  }
  return sum.value();
}

NodeId col2im(Context& c) {
  NodeId x = c.arg_of_rank(0, 3, 3);
  const Dims image = c.integer_values(c.arg_of_rank(1, 1, 1));
  const Dims block = c.integer_values(c.arg_of_shape(2, {std::ssize(image)}));
  check_shape(joined({image, block}));
  const int64_t taps = element_count(block);
  if (taps == 0 || c.dim(x, 1) % taps != 0)
    refuse("{} rows are not whole blocks of {}", c.dim(x, 1), shape_text(block));
  const Windows windows = sliding_windows(c, image, block);
  x = c.reshape(x, joined({{c.dim(x, 0), c.dim(x, 1) / taps}, block, windows.output}));
  for (int d = 0, count = static_cast<int>(image.size()); d < count; ++d) {
    x = fold_axis(c, move_axis(c, x, 2 + count, 3 + d), 2 + d, windows.axes[d], image[d]);
  }
  return x;
}

Nodes causal_conv_with_state(Context& c) {
  const NodeId x = c.arg_of_rank(0, 3, 3);
  c.require_float(x);
  const int64_t channels = c.dim(x, 1);
  const int64_t length = c.dim(x, 2);
  const int64_t taps = c.dim(c.arg_of_rank(1, 3, 3), 2);
  if (taps == 0) refuse("its kernel is empty");
  const int64_t dilation = c.positive("dilation", 1);
  const Dims history{c.dim(x, 0), channels, checked_mul(taps - 1, dilation)};
  const NodeId all = c.concat(
      {c.has_arg(3) ? c.arg_of_shape(3, history) : c.filled(history, 0, c.dtype(x)), x}, 2);
  const NodeId state = c.slice(all, 2, length, history[2]);
  if (c.count(x) == 0) return {x, state};
  const NodeId weights = c.transpose(c.arg_of_shape(1, {channels, 1, taps}), {2, 1, 0});
  const NodeId y = move_axis(c,
                             c.conv(move_axis(c, all, 1, 2), weights, c.optional_arg(2),
                                    {{}, {{taps, 1, dilation}}, channels}, {length}),
                             2, 1);
  if (c.choice("activation", {"none", "silu", "swish"}) == "none") return {y, state};
  return {c.apply([](const Expr& v) { return v * sigmoid(v); }, y), state};
}

// The windows of the convolution that a ConvTranspose undoes. `output` is the ConvTranspose's.
Windows transposed_windows(const Context& c, const Dims& input, const Dims& kernel) {
  Windows windows = declared_windows(c, kernel);
  const Dims extra = window_attribute(c, "output_padding", input.size(), 0);
  Dims wanted = c.integers("output_shape", Dims{});
  if (wanted.size() == input.size() + 2) wanted = spatial_sizes(wanted);
  if (!wanted.empty() && wanted.size() != input.size()) {
    refuse("output_shape has {} values, not {}", wanted.size(), input.size());
  }
  const std::string_view mode = auto_pad(c);
  for (size_t d = 0; d < input.size(); ++d) {
    graph::WindowAxis& axis = windows.axes[d];
    const int64_t spread = checked_mul(input[d], axis.stride);
    const int64_t full = checked_add(spread, extent(axis) - axis.stride + extra[d]);
    int64_t output = full - axis.pad_before - windows.pads_after[d];
    if (mode.starts_with("SAME")) output = spread;
    if (!wanted.empty()) output = wanted[d];
    if (output < 1) refuse("spatial axis {} of the output would have size {}", d, output);
    check_shape({output});
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const int64_t total = std::max<int64_t>(full - output, 0);
      axis.pad_before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    windows.output.push_back(output);
  }
  return windows;
}

NodeId conv_transpose(Context& c) {
  const NodeId x = c.arg_of_rank(0, 3);
  const int rank = c.rank(x);
  const NodeId weights = c.arg_of_rank(1, rank, rank);
  c.require_float(x);
  graph::Conv op;
  op.groups = c.positive("group", 1);
  if (c.dim(weights, 0) != c.dim(x, 1) || c.dim(x, 1) % op.groups != 0) {
    refuse("weights of {} in {} groups do not fit an input of {}", shape_text(c.shape(weights)),
           op.groups, shape_text(c.shape(x)));
  }
  const Dims input = spatial_sizes(c.shape(x));
  const Windows windows = transposed_windows(c, input, spatial_sizes(c.shape(weights)));
  op.model_macs = checked_mul(c.dim(x, 0) * element_count(input), c.count(weights));
  const NodeId y = convolve_transposed(c, op, windows, move_axis(c, x, 1, rank - 1), weights);
  return move_axis(c, y, rank - 1, 1);
}

}  // namespace

NodeId convolve(Context& c, NodeId x, NodeId weights, std::optional<NodeId> bias,
                graph::Product product) {
  const int rank = c.rank(x);
  const int64_t groups = c.positive("group", 1);
  if (rank < 3 || c.rank(weights) != rank ||
      c.dim(x, 1) != checked_mul(c.dim(weights, 1), groups)) {
    refuse("weights of {} in {} group(s) do not fit an input of {}", shape_text(c.shape(weights)),
           groups, shape_text(c.shape(x)));
  }
  const Windows windows =
      sliding_windows(c, spatial_sizes(c.shape(x)), spatial_sizes(c.shape(weights)));
  const NodeId data = move_axis(c, x, 1, rank - 1);
  const NodeId filters = c.transpose(weights, joined({axis_range(2, rank), {1, 0}}));
  const NodeId y = c.conv(data, filters, bias, {product, windows.axes, groups}, windows.output);
  return move_axis(c, y, rank - 1, 1);
}

Operators convolution_operators() {
  return {
      {"CausalConvWithState", causal_conv_with_state, 4, "activation dilation"},
      {"Col2Im", col2im, 3, "dilations pads strides"},
      {"Conv", to_found_length<conv, false>, 3,
       "auto_pad dilations group kernel_shape pads strides"},
      {"ConvTranspose", to_found_length<conv_transpose, true>, 3,
       "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
  };
}

}  // namespace systola::onnx_import
