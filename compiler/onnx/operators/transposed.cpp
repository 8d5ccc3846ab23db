#include "compiler/onnx/operators/transposed.h"

#include <algorithm>

#include "compiler/onnx/operators/shared.h"
#include "core/arithmetic.h"

namespace systola::onnx_import {
namespace {

// From [C, O / groups, kernel...] to the mirrored [taps..., C / groups, O for each phase]. Along
// each axis, a phase takes every so-manyth tap.
NodeId mirrored_weights(Context& c, NodeId weights, int64_t groups, const Dims& phases) {
  const int spatial = static_cast<int>(phases.size());
  const int64_t depth = c.dim(weights, 0) / groups;
  const int64_t filters = c.dim(weights, 1);
  Dims split{groups, depth, filters};
  Dims taps;
  Dims tap_axes;
  Dims phase_axes;
  for (int d = 0; d < spatial; ++d) {
    taps.push_back(ceil_div(c.dim(weights, d + 2), phases[d]));
    const int64_t missing = taps[d] * phases[d] - c.dim(weights, d + 2);
    if (missing > 0) weights = pad_axis(c, weights, d + 2, 0, missing);
    split.insert(split.end(), {taps[d], phases[d]});
    tap_axes.push_back(3 + 2 * d);
    phase_axes.push_back(4 + 2 * d);
  }
  weights = c.reshape(weights, split);
  for (const int64_t axis : tap_axes) weights = reverse_axis(c, weights, static_cast<int>(axis));
  return c.reshape(c.transpose(weights, joined({tap_axes, {1, 0}, phase_axes, {2}})),
                   joined({taps, {depth, element_count(joined({{groups, filters}, phases}))}}));
}

// From [N, positions..., groups, phases..., filters] to [N, positions and their phases..., O].
NodeId interleaved(Context& c, NodeId y, int64_t groups, const Dims& phases) {
  const int spatial = static_cast<int>(phases.size());
  Dims shape = c.shape(y);
  shape.back() /= element_count(phases);
  y = c.reshape(y,
                joined({sizes(shape, 0, spatial + 1), {groups}, phases, {shape.back() / groups}}));
  Dims order{0};
  for (int d = 0; d < spatial; ++d) {
    order.insert(order.end(), {1 + d, 2 + spatial + d});
    shape[1 + d] *= phases[d];
  }
  return c.reshape(c.transpose(y, joined({order, {1 + spatial, 2 + 2 * spatial}})), shape);
}

class Phases {
 public:
  Phases(Context& c, graph::Conv op, const Windows& windows, NodeId data, NodeId weights)
      : c_(c),
        op_(std::move(op)),
        windows_(windows),
        data_(data),
        weights_(weights),
        filters_(c.dim(weights, 1)) {
    const graph::Map* source = c[weights].as<graph::Map>();
    const bool has_codes = source != nullptr && source->role == graph::MapRole::dequantize;
    // Where the phases' taps differ in number, each has a convolution of its own, or else the
    // weights are padded. That suits few filters, but a model's own codes cannot be padded.
    constexpr int64_t kManyFilters = 16;
    constexpr int64_t kMostConvolutions = 27;
    const bool is_uneven = std::ranges::any_of(windows.axes, [](const graph::WindowAxis& axis) {
      return axis.dilation == 1 && axis.size % axis.stride != 0;
    });
    are_apart_ = is_uneven && (has_codes || filters_ >= kManyFilters);
    for (int d = 0; d < std::ssize(windows.axes); ++d) {
      const auto [size, stride, dilation, pad] = windows.axes[d];
      const bool has_phases =
          dilation == 1 &&
          (are_apart_ ? stride <= size && stride * element_count(counts_) <= kMostConvolutions
                      : stride < 4 * size);
      const int64_t count = counts_.emplace_back(has_phases ? stride : 1);
      data_ = spread_axis(c, data_, d + 1, stride / count);
      positions_.push_back(ceil_div(windows.output[d] + pad % count, count));
    }
  }

  NodeId convolve() {
    NodeId y = are_apart_ ? interleaved(c_, each_apart(), 1, counts_)
                          : interleaved(c_, convolve(weights_, counts_), op_.groups, counts_);
    for (int d = 0; d < std::ssize(counts_); ++d)
      y = c_.slice(y, d + 1, windows_.axes[d].pad_before % counts_[d], windows_.output[d]);
    return y;
  }

 private:
  NodeId each_apart() {
    Nodes parts;
    const Dims steps = dense_strides(counts_);
    for (int64_t phase = 0; phase < element_count(counts_); ++phase) {
      NodeId taps = weights_;
      for (int d = 0; d < std::ssize(counts_); ++d) {
        const int64_t first = phase / steps[d] % counts_[d];
        taps = c_.slice(taps, d + 2, first, ceil_div(c_.dim(taps, d + 2) - first, counts_[d]),
                        counts_[d]);
      }
      parts.push_back(convolve(taps, Dims(counts_.size(), 1)));
    }
    return c_.concat(parts, c_.rank(data_) - 1);
  }

  // Of weights that have the taps of so many phases.
  NodeId convolve(NodeId weights, const Dims& phases) {
    graph::Conv op = op_;
    op.model_macs = op_.model_macs / std::max<int64_t>(c_.count(weights_), 1) * c_.count(weights);
    NodeId data = data_;
    for (int d = 0; d < std::ssize(counts_); ++d) {
      const graph::WindowAxis& axis = windows_.axes[d];
      const int64_t taps = ceil_div(c_.dim(weights, d + 2), phases[d]);
      const int64_t before = (taps - 1) * axis.dilation - axis.pad_before / counts_[d];
      if (before < 0) data = pad_axis(c_, data, d + 1, before, 0);
      op.window.push_back({taps, 1, axis.dilation, std::max<int64_t>(before, 0)});
    }
    std::optional<NodeId> bias;
    if (c_.has_arg(2)) {
      const Dims repeated{op.groups, element_count(phases), filters_};
      const NodeId given = c_.arg_of_shape(2, {checked_mul(op.groups, filters_)});
      bias = c_.reshape(c_.broadcast(c_.reshape(given, {op.groups, 1, filters_}), repeated),
                        {element_count(repeated)});
    }
    return c_.conv(data, mirrored_weights(c_, weights, op.groups, phases), bias, op, positions_);
  }

  Context& c_;
  const graph::Conv op_;
  const Windows& windows_;
  NodeId data_;
  const NodeId weights_;
  const int64_t filters_;  // of a group
  bool are_apart_ = false;
  // By spatial axis.
  Dims counts_;
  Dims positions_;  // of each phase
};

}  // namespace

NodeId convolve_transposed(Context& c, const graph::Conv& op, const Windows& windows, NodeId data,
                           NodeId weights) {
  return Phases(c, op, windows, data, weights).convolve();
}

NodeId spread_axis(Context& c, NodeId x, int axis, int64_t stride) {
  if (stride == 1) return x;
  Dims shape = c.shape(x);
  shape[axis] = checked_mul(shape[axis], stride);
  check_shape(shape);
  return c.reshape(pad_axis(c, insert_axis(c, x, axis + 1), axis + 1, 0, stride - 1), shape);
}

}  // namespace systola::onnx_import
