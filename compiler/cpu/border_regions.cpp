#include "compiler/cpu/border_regions.h"

#include <algorithm>

#include "compiler/passes/rewriter.h"
#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

using graph::NodeId;

// Each region packs weights of its own, and the results are copied together.
constexpr size_t kMostRegions = 5;
constexpr double kMostUsefulShare = 0.7;
constexpr int64_t kLeastDepth = 32;

struct Region {
  int64_t first = 0;
  int64_t outputs = 0;
  int64_t first_tap = 0;
  int64_t taps = 0;
};

// Empty if the axis is best left whole.
std::vector<Region> regions_of(const graph::WindowAxis& window, int64_t size, int64_t outputs) {
  std::vector<Region> all;
  for (int64_t o = 0; o < outputs && window.dilation > 1; ++o) {
    const int64_t start = o * window.stride - window.pad_before;
    const int64_t first = ceil_div(std::max<int64_t>(-start, 0), window.dilation);
    const int64_t end =
        std::min(ceil_div(std::max<int64_t>(size - start, 0), window.dilation), window.size);
    if (all.empty() || all.back().first_tap != first || all.back().taps != end - first)
      all.push_back({o, 0, first, end - first});
    ++all.back().outputs;
    if (end <= first || all.size() > kMostRegions) return {};
  }
  return all;
}

class RegionCutter {
 public:
  RegionCutter(passes::Rewriter& out, NodeId old) : out_(out), node_(out.source()[old]) {
    const graph::Conv& conv = *node_.as<graph::Conv>();
    const Dims& data = out.source()[node_.inputs[0]].type.shape;
    for (size_t d = 0; d < conv.window.size(); ++d) {
      const int64_t outputs = node_.type.shape[d + 1];
      double taps = 0;
      for (const Region& region :
           regions_.emplace_back(regions_of(conv.window[d], data[d + 1], outputs)))
        taps += static_cast<double>(region.outputs * region.taps);
      if (taps > 0) useful_ *= taps / static_cast<double>(outputs * conv.window[d].size);
    }
  }

  bool pays() const { return useful_ <= kMostUsefulShare; }

  // Cuts the axes from `d` on.
  NodeId cut(graph::Node part, size_t d) {
    if (d == regions_.size()) return out_.add(part.op, part.inputs, part.type);
    if (regions_[d].empty()) return cut(std::move(part), d + 1);
    const int axis = static_cast<int>(d) + 1;
    const int64_t macs = part.product()->model_macs;
    const int64_t outputs = part.type.shape[axis];
    std::vector<NodeId> parts;
    for (const auto& [first, count, first_tap, taps] : regions_[d]) {
      graph::Node own = part;
      auto& conv = std::get<graph::Conv>(own.op);
      graph::WindowAxis& window = conv.window[d];
      const int64_t start = first * window.stride + first_tap * window.dilation - window.pad_before;
      const int64_t reach = (count - 1) * window.stride + (taps - 1) * window.dilation + 1;
      own.inputs[0] = out_.slice(own.inputs[0], axis, start, reach);
      own.inputs[1] = out_.slice(own.inputs[1], axis - 1, first_tap, taps);
      own.type.shape[axis] = count;
      window = {taps, window.stride, window.dilation, 0};
      conv.model_macs = macs / outputs * count + (first == 0 ? macs % outputs : 0);
      parts.push_back(cut(std::move(own), d + 1));
    }
    return parts.size() == 1 ? parts.front() : out_.concat(std::move(parts), axis);
  }

 private:
  passes::Rewriter& out_;
  const graph::Node& node_;
  std::vector<std::vector<Region>> regions_;  // by spatial axis
  double useful_ = 1;
};

}  // namespace

graph::Graph without_idle_taps(const graph::Graph& graph) {
  return passes::rewrite(graph, [&](passes::Rewriter& out, NodeId old) -> std::optional<NodeId> {
    graph::Node node = graph[old];
    if (!node.is<graph::Conv>() || node.type.count() == 0 ||
        graph[node.inputs[1]].type.shape.end()[-2] < kLeastDepth)
      return std::nullopt;
    RegionCutter cutter(out, old);
    node.inputs = out.mapped_inputs(old);
    return cutter.pays() ? std::optional(cutter.cut(std::move(node), 0)) : std::nullopt;
  });
}

}  // namespace systola::cpu
