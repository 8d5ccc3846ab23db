#include "compiler/quantize/channel_scales.h"

#include <algorithm>
#include <cmath>

namespace systola::quantize {
namespace {

using namespace graph;

// So that a few channels cannot take all of the weights' precision.
constexpr float kLargestFactor = 16;

std::optional<Slice> as_slice(const Graph& graph, NodeId id) {
  const View* view = graph[id].as<View>();
  if (view == nullptr) return std::nullopt;
  const Layout& layout = view->layout;
  const int64_t channels = graph[graph[id].inputs[0]].type.shape.back();
  Slice slice{id, layout.offset % channels, layout.offset % channels};
  for (size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.strides[d] < 0) return std::nullopt;
    slice.last += layout.strides[d] % channels * (layout.shape[d] - 1);
  }
  return slice.last < channels ? std::optional(slice) : std::nullopt;
}

}  // namespace

bool keeps_channels(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (!node.is<View>() || node.type.rank() == 0 || node.type.count() == 0) return false;
  const Dims& from = graph[node.inputs[0]].type.shape;
  const Layout& layout = node.as<View>()->layout;
  if (from.empty() || from.back() != layout.shape.back() || layout.strides.back() != 1)
    return false;
  return as_slice(graph, id).has_value();
}

std::vector<Slice> find_slices(const Graph& graph, const std::vector<Uses>& uses, NodeId id) {
  if (graph[id].type.rank() == 0 || graph[id].type.count() == 0) return {};
  while (uses[id].only_reader() && keeps_channels(graph, uses[id].readers[0])) {
    id = uses[id].readers[0];
  }
  if (uses[id].is_output || uses[id].readers.size() < 2) return {};
  std::vector<Slice> slices;
  for (const NodeId reader : uses[id].readers) {
    const std::optional<Slice> slice = as_slice(graph, reader);
    if (!slice || graph[reader].type.count() == 0) return {};
    slices.push_back(*slice);
  }
  std::ranges::sort(slices, {}, &Slice::first);
  const auto overlap = [](const Slice& a, const Slice& b) { return a.last >= b.first; };
  if (std::ranges::adjacent_find(slices, overlap) != slices.end()) return {};
  return slices;
}

// A channel that is n times the median gives up the square root of n, so data and weights share
// the loss. Smaller channels are left alone: calibration may have seen too little of them.
Smoothing smooth_outliers(const Range& range, int64_t channels) {
  Smoothing result{std::vector<float>(channels, 1), range};
  if (std::ssize(range.channels) != channels) return result;
  std::vector<float> sizes;
  for (const Bounds& channel : range.channels) sizes.push_back(channel.magnitude());
  std::ranges::sort(sizes);
  const float median = sizes[sizes.size() / 2];
  if (median == 0) return result;
  result.bounds = {};
  for (int64_t c = 0; c < channels; ++c) {
    const Bounds& channel = range.channels[c];
    const float factor = std::clamp(std::sqrt(channel.magnitude() / median), 1.0F, kLargestFactor);
    result.factors[c] = factor;
    result.bounds.include(Bounds{channel.low / factor, channel.high / factor});
  }
  return result;
}

LazyTensor scale_rows(const LazyTensor& weights, std::vector<float> factors) {
  return {weights.type(), [weights, factors = std::move(factors)] {
            Tensor scaled = Tensor::uninitialized(DType::f32, weights.type().shape);
            const float* source = weights.get().values<float>().data();
            float* target = scaled.values<float>().data();
            const int64_t columns = scaled.shape().back();
            for (int64_t row = 0; row * columns < scaled.count(); ++row) {
              const float factor = factors[row % std::ssize(factors)];
              for (int64_t i = row * columns; i < (row + 1) * columns; ++i) {
                target[i] = source[i] * factor;
              }
            }
            return scaled;
          }};
}

}  // namespace systola::quantize
