#include "compiler/quantize/calibrate.h"

#include <algorithm>
#include <cmath>

#include "compiler/graph/interpreter.h"
#include "compiler/quantize/histogram.h"

namespace systola::quantize {
namespace {

// No layer's operand has a longer last axis, and a flattened image would need much memory.
constexpr int64_t kMostChannels = 1 << 16;

void include_channels(std::vector<Bounds>& channels, const Tensor& values) {
  const int64_t count = values.shape().back();
  channels.resize(count);
  const float* row = values.values<float>().data();
  for (int64_t done = 0; done < values.count(); done += count, row += count) {
    for (int64_t c = 0; c < count; ++c) {
      const float finite = std::fabs(row[c]) <= std::numeric_limits<float>::max() ? row[c] : 0;
      channels[c] = {std::min(channels[c].low, finite), std::max(channels[c].high, finite)};
    }
  }
}

}  // namespace

std::vector<Range> calibrate(const graph::Graph& graph,
                             const std::vector<std::vector<Tensor>>& samples,
                             const Progress& progress) {
  std::vector<Range> ranges(graph.size());
  std::vector<Histogram> histograms(graph.size());
  const auto observe = [&](graph::NodeId id, const Tensor& value) {
    ranges[id].include(value);
    if (value.type().dtype != DType::f32) return;
    histograms[id].include(value.values<float>());
    if (graph[id].is<graph::Map>() && !value.shape().empty() &&
        value.shape().back() <= kMostChannels) {
      include_channels(ranges[id].channels, value);
    }
  };
  graph::Interpreter interpreter(graph);
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    interpreter.run(samples[i], observe);
    if (progress) progress("calibrating", i + 1, std::ssize(samples));
  }
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    ranges[id].clipped = histograms[id].least_error_bounds(ranges[id]);
  }
  return ranges;
}

}  // namespace systola::quantize
