#include "compiler/precision/model.h"

#include <algorithm>
#include <numeric>

#include "compiler/passes/analysis/queries.h"
#include "compiler/quantize/plan/patterns.h"
#include "compiler/quantize/quantize.h"

namespace systola::precision {
namespace {

using namespace graph;
using quantize::Calibrated;
using quantize::OperandFormat;
using quantize::Read;

class Namer {
 public:
  explicit Namer(const Graph& graph) : graph_(graph), varying_(find_varying(graph)) {
    std::map<std::string, std::map<NodeId, size_t>> weights_by_origin;
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      names_.push_back(node.origins.empty() ? "" : node.origins.back());
      NodeId& latest = latest_product_.emplace_back(-1);
      for (const NodeId input : node.inputs) latest = std::max(latest, latest_product_[input]);
      if (node.product() == nullptr) continue;
      latest = id;
      std::map<NodeId, size_t>& seen = weights_by_origin[describe(node)];
      const NodeId weights = varying_[node.inputs[1]] ? -1 : node.inputs[1];
      const size_t number = seen.try_emplace(weights, seen.size()).first->second;
      names_[id] = fmt::format("{} #{}", describe(node), number);
    }
    for (const Port& port : graph.inputs) names_[port.node] = port.name;
  }

  Site site_of(const Read& read) const {
    const Node& reader = graph_[read.reader];
    if (read.input == Read::kByDriver) return {names_[read.reader], read.input};
    if (reader.product() == nullptr) {
      const NodeId source = passes::under_views(graph_, read.tensor(graph_));
      return {names_[read.reader] + " of " + names_[source]};
    }
    // At some sizes a MatMul of two activations has them exchanged.
    const auto source = [&](int i) {
      const NodeId product = latest_product_[reader.inputs[i]];
      return product < 0 ? "" : names_[product];
    };
    const bool exchanged =
        varying_[reader.inputs[0]] && varying_[reader.inputs[1]] && source(1) < source(0);
    return {names_[read.reader], exchanged ? 1 - read.input : read.input};
  }

 private:
  const Graph& graph_;
  const std::vector<bool> varying_;
  std::vector<std::string> names_;
  std::vector<NodeId> latest_product_;  // on which a node depends
};

// At other sizes a site may have another ladder.
OperandFormat at_least(const quantize::Ladder& ladder, const OperandFormat& wanted) {
  const auto found = std::ranges::find_if(ladder, [&](const OperandFormat& format) {
    return format.bits > wanted.bits ||
           (format.bits == wanted.bits && format.scales >= wanted.scales);
  });
  return found == ladder.end() ? ladder.back() : *found;
}

}  // namespace

Calibrated share_of(const partition::Part& part, const Calibrated& whole) {
  const auto translate = [&](const auto& all, auto& own) {
    for (NodeId id = 0; id < part.graph.size(); ++id) {
      const NodeId original = part.originals[id];
      for (auto entry = all.lower_bound({original, Read::kByDriver});
           entry != all.end() && entry->first.reader == original; ++entry) {
        own[{id, entry->first.input}] = entry->second;
      }
    }
  };
  Calibrated share;
  translate(whole.ranges, share.ranges);
  translate(whole.formats, share.formats);
  return share;
}

Model::Model(Graph whole, bool by_name)
    : graph(std::move(whole)), parts(partition::partition(graph)) {
  if (parts.empty()) {
    parts.push_back({false, graph, std::vector<NodeId>(graph.size())});
    std::iota(parts[0].originals.begin(), parts[0].originals.end(), 0);
  }
  const Namer namer(graph);
  for (const partition::Part& part : parts) {
    if (part.on_host) continue;
    const quantize::Structure structure(part.graph);
    for (const auto& [own, ladder] : structure.ladders) {
      const Read read{part.originals[own.reader], own.input};
      reads[read] = {by_name ? namer.site_of(read) : Site{std::to_string(read.reader), read.input},
                     ladder};
    }
  }
}

Calibrated Model::calibrated(const Ranges& ranges, const Choice& choice) const {
  Calibrated found;
  for (const auto& [read, open] : reads) {
    if (const auto range = ranges.find(open.site); range != ranges.end()) {
      found.ranges[read] = range->second;
    } else if (open.ladder.back() == quantize::kFloat) {
      found.formats[read] = quantize::kFloat;
    } else if (read.input != Read::kByDriver && graph[read.reader].type.count() > 0) {
      refuse("{}: no calibration sample reaches it; give one of the run's own sizes",
             describe(graph[read.reader]));
    }
    if (const auto wide = choice.find(open.site); wide != choice.end()) {
      found.formats[read] = at_least(open.ladder, wide->second);
    }
  }
  return found;
}

QuantizedRun::QuantizedRun(const Model& model, const Calibrated& calibrated) : whole_(model.graph) {
  for (const partition::Part& part : model.parts) {
    const auto share = [&] { return share_of(part, calibrated); };
    graphs_.push_back(part.on_host ? part.graph : quantize::quantize(part.graph, share));
  }
  for (const Graph& graph : graphs_) interpreters_.emplace_back(graph).prepare();
}

std::vector<Tensor> QuantizedRun::run(const Sample& sample) {
  std::map<std::string, Tensor> known;
  const auto learn = [&](const std::vector<Port>& ports, const std::vector<Tensor>& values) {
    for (size_t i = 0; i < ports.size(); ++i) known[ports[i].name] = values[i];
  };
  const auto recall = [&](const std::vector<Port>& ports) {
    std::vector<Tensor> values;
    for (const Port& port : ports) values.push_back(known.at(port.name));
    return values;
  };
  learn(whole_.inputs, sample);
  for (size_t p = 0; p < graphs_.size(); ++p) {
    learn(graphs_[p].outputs, interpreters_[p].run(recall(graphs_[p].inputs)));
  }
  return recall(whole_.outputs);
}

}  // namespace systola::precision
