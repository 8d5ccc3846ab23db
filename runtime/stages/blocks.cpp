#include "runtime/stages/blocks.h"

#include <algorithm>

#include "compiler/graph/verifier.h"
#include "compiler/passes/pipeline.h"
#include "compiler/passes/rewrites/round_weights.h"
#include "compiler/precision/output_error.h"
#include "compiler/quantize/plan/structure.h"
#include "core/arithmetic.h"
#include "core/text.h"
#include "runtime/backend.h"
#include "runtime/streams.h"

namespace systola::runtime {
namespace {

using graph::Block;
using graph::Flow;
using SampleSets = std::vector<precision::SampleSet>;
using Calibrations = std::vector<std::optional<quantize::Calibrated>>;  // by block

// A hand-over takes longer than the host does for so many elements.
constexpr int64_t kFewElements = 256;
// Of the inputs that a block has had, for each set of samples.
constexpr int64_t kMostKeptBytes = int64_t{1} << 28;
constexpr size_t kMostKeptVisits = 2048;

// Gives the number of weights that it has rounded.
int64_t prepare_blocks(Flow& flow, const Options& options) {
  int64_t rounded = 0;
  for (Block& block : flow.blocks) {
    if (block.on_host) continue;
    block.graph = passes::optimize(std::move(block.graph));
    if (options.import.int4_weights) {
      auto made = passes::round_weights(block.graph);
      rounded += made.count;
      block.graph = std::move(made.graph);
    }
    if (options.quantization() != nullptr) block.graph = passes::for_lanes(block.graph);
  }
  return rounded;
}

// `cut` gives a block's stages.
std::vector<Stage> join_blocks(const Flow& flow,
                               const std::function<std::vector<Stage>(size_t)>& cut) {
  std::vector<Stage> stages;
  Dims firsts;
  int64_t operations = 0;
  for (size_t b = 0; b < flow.blocks.size(); ++b) {
    firsts.push_back(std::ssize(stages));
    std::ranges::move(cut(b), std::back_inserter(stages));
    if (flow.blocks[b].jump) stages.back().jump = flow.blocks[b].jump;
    operations = checked_add(operations, partition::work_of(flow.blocks[b].graph).operations());
  }
  for (Stage& stage : stages) {
    graph::verify(stage.graph);
    stage.model_operations = operations;
    if (stage.jump) stage.jump->target = firsts.at(stage.jump->target);
  }
  return stages;
}

std::vector<Stage> stages_of(const Flow& flow, bool quantizes, const Calibrations* calibrations) {
  return join_blocks(flow, [&](size_t b) -> std::vector<Stage> {
    const auto& [graph, on_host, jump] = flow.blocks[b];
    if (graph.outputs.empty() && !jump) return {};
    if (on_host || !quantizes) return {{on_host, graph}};
    quantize::Calibration own;
    if (calibrations != nullptr)
      own = [&] { return calibrations->at(b).value_or(quantize::Calibrated()); };
    std::vector<Stage> stages = place(graph, own);
    if (stages.empty()) stages.push_back({false, quantize::quantize(graph, own)});
    return stages;
  });
}

using Outputs = std::vector<std::vector<Tensor>>;

Outputs run_samples(PlacedGraph model, const std::vector<Sample>& samples,
                    const SimulatorOptions& options = {}) {
  const std::unique_ptr<Backend> backend = reference_backend(std::move(model));
  const auto device =
      keeping_state(backend->open(DeviceKind::reference, options), backend->outline(), false);
  Outputs outputs;
  for (const Sample& sample : samples) outputs.push_back(device->run(sample, {}).outputs);
  return outputs;
}

// Keeps inputs that are evenly spread over a block's visits.
class Visits {
 public:
  void add(std::span<const Tensor> inputs) {
    if (seen_++ % step_ != 0) return;
    kept.emplace_back(inputs.begin(), inputs.end());
    int64_t bytes = 0;
    for (const Tensor& input : inputs) bytes += input.size_bytes() * std::ssize(kept);
    if (kept.size() % 2 != 0 || (bytes <= kMostKeptBytes && kept.size() <= kMostKeptVisits)) return;
    for (size_t i = 1; i < kept.size() / 2; ++i) kept[i] = std::move(kept[2 * i]);
    kept.resize(kept.size() / 2);
    step_ *= 2;
  }

  std::vector<Sample> kept;

 private:
  int64_t seen_ = 0;
  int64_t step_ = 1;
};

class FlowCalibrator {
 public:
  FlowCalibrator(Flow& flow, const Options& options, Recorder& recorder, FlowSamples samples)
      : flow_(flow),
        options_(options),
        recorder_(recorder),
        samples_(std::move(samples)),
        sets_(flow.blocks.size()) {
    for (const precision::SampleSet& set : samples_.sets) observe(set);
    if (!options.kept) move_unreached_to_host();
  }

  // Errors add up from block to block, so each may need a bound below the whole's.
  PlacedGraph run() {
    Trial best = attempt(std::nullopt);
    recorder_.note_calibrations(best.calibrations);
    if (!samples_.goal) return std::move(best.model);
    const precision::Goal goal = *samples_.goal;
    precision::Report report{goal, 0, best.error, best.error};
    for (const double share : {1.0, 0.3, 0.1}) {
      if (options_.kept || !goal.widens || best.error <= goal.max_error) break;
      Trial other = attempt(precision::Goal{true, share * goal.max_error});
      if (other.error < best.error) best = std::move(other);
    }
    for (const precision::SampleSet& set : samples_.sets) report.samples += std::ssize(set.samples);
    recorder_.note_calibrations(std::move(best.calibrations));
    report.has_kept_formats = options_.kept != nullptr;
    report.error = best.error;
    report.widened = std::move(best.widened);
    best.model.precision = {std::move(report)};
    return std::move(best.model);
  }

 private:
  struct Trial {
    PlacedGraph model;
    std::vector<precision::Widening> widened;
    double error = 0;
    Calibrations calibrations;
  };

  void observe(const precision::SampleSet& set) {
    Flow flow = set.graph ? samples_.resized(set.samples.front()) : flow_;
    if (set.graph) prepare_blocks(flow, options_);
    if (flow.blocks.size() != sets_.size())
      refuse("at the sizes of a calibration sample, the model has other branches or loops");
    std::vector<Visits> visits(sets_.size());
    const auto as_it_is = [&](size_t b) {
      return std::vector<Stage>{{true, flow.blocks[b].graph}};
    };
    const auto note = [&](size_t b, std::span<const Tensor> inputs) {
      if (!flow_.blocks[b].on_host) visits[b].add(inputs);
    };
    Outputs outputs =
        run_samples({flow.graph, join_blocks(flow, as_it_is)}, set.samples, {.on_visit = note});
    if (!set.graph) measured_ = {&set, std::move(outputs)};
    for (size_t b = 0; b < sets_.size(); ++b) {
      if (visits[b].kept.empty()) continue;
      sets_[b].push_back({.samples = std::move(visits[b].kept)});
      if (set.graph) sets_[b].back().graph = [own = flow.blocks[b].graph] { return own; };
    }
  }

  // Scales from other data could clip theirs, and float on the host is always right.
  void move_unreached_to_host() {
    std::vector<std::string> nodes;
    for (size_t b = 0; b < sets_.size(); ++b) {
      Block& block = flow_.blocks[b];
      if (block.on_host || !sets_[b].empty() || !quantize::Structure(block.graph).needs_samples())
        continue;
      block.on_host = true;
      const auto heavy = std::ranges::find_if(block.graph.nodes, &graph::Node::product);
      if (heavy != block.graph.nodes.end()) nodes.push_back(describe(*heavy));
    }
    if (nodes.empty()) return;
    options_.notify(
        fmt::format("no calibration sample reaches {}, so that path is left to the host",
                    join(each_once(std::move(nodes)))));
  }

  Trial attempt(const std::optional<precision::Goal>& goal) {
    Trial trial;
    Calibrations& calibrations = trial.calibrations = Calibrations(sets_.size());
    for (size_t b = 0; b < sets_.size(); ++b) {
      const auto* kept = recorder_.kept_calibration(b);
      if (kept != nullptr) calibrations[b] = *kept;
      if (sets_[b].empty()) continue;
      precision::Plan plan =
          precision::plan(flow_.blocks[b].graph, sets_[b], goal, options_.progress,
                          calibrations[b] ? &calibrations[b]->formats : nullptr);
      calibrations[b] = std::move(plan.calibrated);
      if (plan.report) std::ranges::move(plan.report->widened, std::back_inserter(trial.widened));
    }
    trial.model = {flow_.graph, stages_of(flow_, true, &calibrations)};
    if (samples_.goal) trial.error = error_of(trial.model);
    return trial;
  }

  double error_of(const PlacedGraph& model) const {
    const auto& [set, wanted] = measured_;
    if (set == nullptr)
      refuse("a model with branches or loops needs a calibration sample of the run's own sizes");
    precision::OutputError error;
    try {
      const Outputs got = run_samples(model, set->samples);
      for (size_t i = 0; i < got.size(); ++i) error.include(got[i], wanted[i]);
    } catch (const InputError&) {
      error.include_failure();  // rounding may keep a loop from ending
    }
    return error.worst();
  }

  Flow& flow_;
  const Options& options_;
  Recorder& recorder_;
  const FlowSamples samples_;
  std::vector<SampleSets> sets_;  // by block
  // The samples of the run's own sizes, and their outputs in float.
  std::pair<const precision::SampleSet*, Outputs> measured_;
};

}  // namespace

PlacedGraph place_blocks(Flow flow, const Options& options, Recorder& recorder,
                         const std::function<FlowSamples()>& samples) {
  const int64_t rounded = prepare_blocks(flow, options);
  bool needs_samples = false;
  size_t number = 0;
  for (Block& block : flow.blocks) {
    recorder.note_graph(block.graph);
    const auto* earlier = recorder.kept_calibration(number++);
    // What no sample reached stays on the host.
    if (earlier != nullptr && !*earlier && quantize::Structure(block.graph).needs_samples())
      block.on_host = true;
    const partition::Work work = partition::work_of(block.graph);
    if (work.macs == 0 && work.elements <= kFewElements) block.on_host = true;
    if (!block.on_host && options.quantization() != nullptr)
      needs_samples |= quantize::Structure(block.graph).needs_samples();
  }
  PlacedGraph model;
  if (needs_samples && recorder.lacks_samples())
    refuse(
        "the ranges of a model with branches or loops follow only from samples; give --calibrate");
  if (needs_samples && samples) {
    model = FlowCalibrator(flow, options, recorder, samples()).run();
  } else {
    const Calibrations none(flow.blocks.size());
    model = {flow.graph,
             stages_of(flow, options.quantization() != nullptr, samples ? &none : nullptr)};
    if (needs_samples) model.precision.emplace();
  }
  if (options.import.int4_weights) model.weight_loss = {rounded};
  return model;
}

}  // namespace systola::runtime
