#include "compiler/precision/steps.h"

#include <algorithm>

#include "compiler/quantize/array_passes.h"
#include "compiler/quantize/weights.h"
#include "core/arithmetic.h"

namespace systola::precision {
namespace {

using namespace graph;
using namespace quantize;

// Of the nominal array, which has as many lanes and moves as many bytes a cycle.
constexpr int64_t kSide = 16;
// A float32 tensor is written and read again.
constexpr double kCyclesToKeep = 8.0 / kSide;

double pass_cycles(const Graph& graph, const Node& product, int64_t stacked) {
  if (product.type.count() == 0) return 0;
  const TensorType& weights = graph[product.inputs[1]].type;
  const int64_t columns = product.type.shape.back();
  const int64_t depth = std::max<int64_t>(1, depth_of(graph, product));
  const int64_t channels = std::max<int64_t>(1, weights.shape.end()[-2]);
  const int64_t tiles = groups_of(product) == 1 ? ceil_div(depth, kSide)
                                                : depth / channels * ceil_div(channels, kSide);
  const int64_t rows = std::max(stacked * product.type.count() / columns,
                                kSide * (weights.count() / depth / columns));
  return static_cast<double>(rows) * static_cast<double>(tiles * ceil_div(columns, kSide));
}

// The reads that one step may widen together.
struct Layer {
  std::map<Site, Ladder> ladders;
  std::map<NodeId, std::map<int, Site>> readers;
};

double cycles_of(const Graph& graph, const Layer& layer, const Choice& formats) {
  double cycles = 0;
  for (const auto& [id, sites] : layer.readers) {
    const Node& node = graph[id];
    std::array<int, 2> pieces{1, 1};
    for (const auto& [input, site] : sites) {
      const OperandFormat& format = formats.at(site);
      if (node.product() != nullptr) pieces[input] = format.pieces();
      if (format.scales == kByChannel.scales && !format.at_run_time) continue;
      const int copies = (format.bits > 8 ? 1 : 0) + (format.at_run_time ? 1 : 0) +
                         (format.scales == kByColumn.scales ? 1 : 0);
      cycles +=
          copies * kCyclesToKeep * static_cast<double>(graph[node.inputs[input]].type.count());
    }
    if (node.product() == nullptr) continue;
    const int passes = pieces[0] + pieces[1] - 1;
    cycles += (passes - 1) * kCyclesToKeep * static_cast<double>(node.type.count());
    cycles += stacks_pieces(graph, node) ? pieces[1] * pass_cycles(graph, node, pieces[0])
                                         : passes * pass_cycles(graph, node, 1);
  }
  return cycles;
}

double loss_of(const Losses& losses, const Choice& formats) {
  double sum = 0;
  for (const auto& [site, format] : formats) {
    if (const auto found = losses.find({site, format}); found != losses.end()) sum += found->second;
  }
  return sum;
}

// Every combination of formats that are no narrower than these.
std::vector<Choice> wider_than(const Layer& layer, const Choice& formats) {
  std::vector<Choice> all{{}};
  for (const auto& [site, ladder] : layer.ladders) {
    std::vector<Choice> longer;
    for (auto rung = std::ranges::find(ladder, formats.at(site)); rung != ladder.end(); ++rung) {
      for (const Choice& choice : all) longer.emplace_back(choice)[site] = *rung;
    }
    all = std::move(longer);
  }
  return all;
}

double worth(const Step& step) {
  return step.gain / step.cycles;
}

}  // namespace

Steps order_steps(const Model& model, const Losses& losses) {
  std::map<Site, Layer> layers;
  for (const auto& [read, open] : model.reads) {
    if (read.input == Read::kByDriver) continue;
    const bool is_product = model.graph[read.reader].product() != nullptr;
    Layer& layer = layers[is_product ? Site{open.site.layer} : open.site];
    layer.ladders.try_emplace(open.site, open.ladder);
    layer.readers[read.reader][read.input] = open.site;
  }
  Steps all;
  for (const auto& [name, layer] : layers) {
    Choice now;
    for (const auto& [site, ladder] : layer.ladders) now[site] = ladder[0];
    all.base_cycles += cycles_of(model.graph, layer, now);
    // Each step is the best from the last, so a layer's steps are in order of their worth.
    while (true) {
      Step best{.cycles = 1};
      for (const Choice& next : wider_than(layer, now)) {
        const double more =
            cycles_of(model.graph, layer, next) - cycles_of(model.graph, layer, now);
        const Step step{next, loss_of(losses, now) - loss_of(losses, next), std::max(more, 1.0)};
        if (worth(step) > worth(best)) best = step;
      }
      if (best.formats.empty()) break;
      now = all.steps.emplace_back(std::move(best)).formats;
    }
  }
  std::ranges::stable_sort(all.steps, std::greater<>(), worth);
  return all;
}

}  // namespace systola::precision
