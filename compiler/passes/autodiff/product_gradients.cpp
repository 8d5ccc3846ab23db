#include "compiler/passes/autodiff/product_gradients.h"

#include <algorithm>
#include <numeric>

#include "compiler/passes/autodiff/unview.h"
#include "compiler/passes/views.h"
#include "core/arithmetic.h"

namespace systola::passes {
namespace {

using namespace graph;

constexpr int64_t kMostPhases = 27;

class ProductRules {
 public:
  ProductRules(Builder& builder, const Node& node, const Derivation& at)
      : b_(builder),
        node_(node),
        at_(at),
        data_(b_.shape(at.inputs[0])),
        weights_(b_.shape(at.inputs[1])) {}

  NodeId of_bias() {
    Dims channels(node_.type.rank(), 1);
    channels.back() = node_.type.shape.back();
    return b_.reshape(add_unbroadcast(b_, at_.gradient, channels), {channels.back()});
  }

  NodeId of_matmul(int input) {
    if (input == 1) return add_unbroadcast(b_, of_matrix(operand(0), at_.gradient), weights_);
    // The interpreter would transpose the weights for each sample, and a compiler only once.
    return add_unbroadcast(b_,
                           at_.is_of_noise ? swapped(b_.matmul(operand(1), swapped(at_.gradient)))
                                           : b_.matmul(at_.gradient, swapped(operand(1))),
                           data_);
  }

  NodeId of_conv(const Conv& conv, int input) {
    Dims strides;
    std::ranges::transform(conv.window, std::back_inserter(strides), &WindowAxis::stride);
    const int64_t phases = element_count(strides);
    const auto overlaps = [](const WindowAxis& axis) {
      return (axis.size - 1) * axis.dilation >= axis.stride;
    };
    if (input == 0 &&
        (phases == 1 || (phases <= kMostPhases && std::ranges::any_of(conv.window, overlaps))))
      return by_phases(conv, strides);

    // A group is one window along the channels.
    const int64_t channels = data_.back() / conv.groups;
    std::vector<WindowAxis> window = conv.window;
    window.insert(window.begin(), WindowAxis{});
    window.push_back({.size = channels, .stride = channels});
    Dims result = node_.type.shape;
    result.back() = conv.groups;
    Unfolding windows(data_, window, result);
    if (input == 1 && channels == 1 && conv.groups > 1 && result == node_.type.shape) {
      windows.put_taps_first();
      return of_depthwise_weights(windows);
    }
    const int64_t outputs = node_.type.shape.back() / conv.groups;
    const int64_t pixels = node_.type.count() / node_.type.shape.back();
    const int64_t depth = element_count(weights_) / node_.type.shape.back();
    const auto by_group = [&](NodeId x, int64_t rows, int64_t columns) {
      return b_.transpose(b_.reshape(x, {rows, conv.groups, columns}), {1, 0, 2});
    };
    const auto joined = [&](NodeId x, const Dims& shape) {
      return b_.reshape(b_.transpose(x, {1, 0, 2}), shape);
    };
    const NodeId gradient = by_group(at_.gradient, pixels, outputs);
    if (input == 1) {
      const NodeId rows = by_group(windows.unfold(b_, operand(0)), pixels, depth);
      return joined(b_.matmul(swapped(rows), gradient), weights_);
    }
    const NodeId weights = by_group(operand(1), depth, outputs);
    return windows.fold(b_, joined(b_.matmul(gradient, swapped(weights)), windows.layout.shape));
  }

 private:
  NodeId swapped(NodeId x) {
    Dims order = identity_order(b_.rank(x));
    std::swap(order.end()[-2], order.back());
    return b_.transpose(x, order);
  }

  NodeId operand(int i) {
    const NodeId x = at_.inputs[i];
    if (b_.dtype(x) == DType::f32) return x;
    const Product& op = *node_.product();
    const int32_t zero_point = i == 0 ? op.data_zero_point : op.weight_zero_point;
    return b_.map(Expr::input(0, b_.dtype(x)).cast(DType::f32) - Expr::constant(zero_point), {x});
  }

  // One matrix that serves a whole batch takes all its rows as the depth of one product.
  NodeId of_matrix(NodeId data, NodeId gradient) {
    const int64_t depth = data_.back();
    const int64_t columns = weights_.back();
    if (element_count(weights_) != depth * columns) return b_.matmul(swapped(data), gradient);
    const int64_t rows = node_.type.count() / columns;
    return b_.reshape(
        b_.matmul(swapped(b_.reshape(data, {rows, depth})), b_.reshape(gradient, {rows, columns})),
        weights_);
  }

  // A product for each channel would fill one column of an array.
  NodeId of_depthwise_weights(const Unfolding& windows) {
    const NodeId terms =
        b_.map(Expr::input(0) * Expr::input(1), {windows.unfold(b_, operand(0)), at_.gradient});
    Dims sums = windows.layout.shape;
    std::fill(sums.begin() + std::ssize(data_), sums.end() - 1, 1);
    return b_.reshape(add_unbroadcast(b_, terms, sums), weights_);
  }

  // The data that lie a stride apart are a phase, and meet the same taps. Its gradient is a
  // convolution with those, mirrored.
  NodeId by_phases(const Conv& conv, const Dims& strides) {
    const int spatial = static_cast<int>(strides.size());
    Dims shape = data_;  // of a phase
    for (int d = 0; d < spatial; ++d) shape[d + 1] = ceil_div(shape[d + 1], strides[d]);
    const NodeId weights = operand(1);
    std::vector<NodeId> parts;
    Dims phase(spatial, 0);
    do {
      const std::optional<NodeId> part = of_phase(conv, weights, phase, shape);
      parts.push_back(part ? *part : add_zeros(b_, shape));
    } while (advance(phase, strides));
    if (parts.size() == 1) return parts.front();

    Dims apart = shape;
    apart.insert(apart.end() - 1, strides.begin(), strides.end());
    Dims order{0};
    for (int d = 0; d < spatial; ++d) {
      order.insert(order.end(), {1 + d, 1 + spatial + d});
      shape[d + 1] *= strides[d];
    }
    order.push_back(1 + 2 * spatial);
    const NodeId all =
        b_.reshape(b_.transpose(b_.reshape(b_.concat(parts, spatial + 1), apart), order), shape);
    return b_.view(all, Layout::dense(shape).box(Dims(shape.size(), 0), data_));
  }

  // Nothing if no output reads it.
  std::optional<NodeId> of_phase(const Conv& conv, NodeId weights, const Dims& phase,
                                 const Dims& shape) {
    Conv back{.groups = conv.groups};
    NodeId gradient = at_.gradient;
    for (int d = 0; d < std::ssize(phase); ++d) {
      const auto [size, stride, dilation, pad] = conv.window[d];
      const int64_t common = std::gcd(stride, dilation);
      int64_t last = size - 1;
      while (last >= 0 && (phase[d] + pad - last * dilation) % stride != 0) --last;
      if (last < 0) return std::nullopt;
      const int64_t taps = last / (stride / common) + 1;
      const int64_t first_output = (phase[d] + pad - last * dilation) / stride;
      const int64_t outputs = b_.shape(gradient)[d + 1];
      if (first_output >= outputs) return std::nullopt;
      if (first_output > 0)
        gradient = b_.slice(gradient, d + 1, first_output, outputs - first_output);
      weights = b_.slice(weights, d, last, taps, -stride / common);
      back.window.push_back({taps, 1, dilation / common, std::max<int64_t>(-first_output, 0)});
    }
    Dims turned = b_.shape(weights);
    const int64_t channels = turned.end()[-2];
    const int64_t filters = turned.back() / conv.groups;
    const int64_t taps = element_count({turned.begin(), turned.end() - 2});
    turned.end()[-2] = filters;
    turned.back() = conv.groups * channels;
    weights = b_.reshape(weights, {taps, channels, conv.groups, filters});
    return b_.conv(gradient, b_.reshape(b_.transpose(weights, {0, 3, 2, 1}), turned), std::nullopt,
                   back, {shape.begin() + 1, shape.end() - 1});
  }

  Builder& b_;
  const Node& node_;
  const Derivation& at_;
  const Dims data_;
  const Dims weights_;
};

}  // namespace

NodeId add_product_gradient(Builder& builder, const Node& product, int input,
                            const Derivation& at) {
  ProductRules rules(builder, product, at);
  if (input == 2) return rules.of_bias();
  const Conv* conv = product.as<Conv>();
  return conv != nullptr ? rules.of_conv(*conv, input) : rules.of_matmul(input);
}

}  // namespace systola::passes
