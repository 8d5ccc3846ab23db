#include "runtime/stages/stage_chain.h"

#include <algorithm>
#include <map>

#include "runtime/figures/stopwatch.h"

namespace systola::runtime {
namespace {

// A timeline holds them all.
constexpr size_t kMostTimedInstructions = size_t{1} << 26;

class CutStage : public Device {
 public:
  CutStage(DeviceKind kind, const isa::Program& program, SimulatorOptions options)
      : kind_(kind), program_(program), options_(std::move(options)) {}

  Inference run(std::span<const Tensor> inputs, const Progress& progress) override {
    const size_t first = inputs.size() - program_.arguments.size();
    std::map<std::string, int64_t> lengths;
    for (size_t i = first; i < inputs.size(); ++i)
      lengths[program_.arguments[i - first].name] = inputs[i].integers().front();
    const isa::Program cut = cut_short(program_, lengths);
    SimulatorOptions own = options_;
    own.memory = memory_for(kind_, program_, own.timing_only);
    return open_simulator(kind_, cut, own)->run(inputs.first(first), progress);
  }

 private:
  DeviceKind kind_;
  const isa::Program& program_;
  SimulatorOptions options_;
};

class StagedDevice : public Device {
 public:
  StagedDevice(DeviceKind kind, std::vector<Link> links, std::vector<std::string> input_names,
               std::vector<std::string> output_names, SimulatorOptions options)
      : kind_(kind),
        links_(std::move(links)),
        input_names_(std::move(input_names)),
        output_names_(std::move(output_names)),
        options_(std::move(options)) {
    for (const Link& link : links_) {
      jumps_.push_back(link.jump);
      first_launches_.push_back(first_launches_.back() + link.launches);
      varies_ |= link.jump || !link.lengths.empty();
    }
  }

  Inference run(std::span<const Tensor> inputs, const Progress& progress) override {
    Inference whole{.route = Route()};
    if (counts_cycles(kind_)) whole.timeline.emplace();
    if (has_gpu_times(kind_)) whole.gpu_times.emplace();
    if (options_.logging.enabled && is_npu(kind_)) whole.writes.emplace();
    options_.timing_only ? time(whole, progress) : compute(inputs, whole, progress);
    if (!varies_) whole.route.reset();
    return whole;
  }

 private:
  void compute(std::span<const Tensor> inputs, Inference& whole, const Progress& progress) {
    std::map<std::string, Tensor> tensors;
    const auto named = [&](const std::string& name) {
      const auto found = tensors.find(name);
      if (found == tensors.end()) refuse("no stage that has run gives '{}'", name);
      return found->second;
    };
    for (size_t i = 0; i < inputs.size(); ++i) tensors[input_names_[i]] = inputs[i];
    const auto visit = [&](size_t s) {
      const Link& link = links_[s];
      Visit& noted = whole.route->emplace_back(s);
      std::vector<Tensor> own;
      std::ranges::transform(link.inputs, std::back_inserter(own), named);
      if (options_.on_visit) options_.on_visit(s, own);
      for (const std::string& name : link.lengths)
        noted.lengths[name] = own.emplace_back(named(name)).integers().front();
      if (whole.writes) *options_.logging.earlier = std::ssize(whole.writes->digests);
      const Stopwatch stopwatch;
      Inference part = within_stage(s, [&] { return link.device->run(own, progress); });
      if (whole.gpu_times)
        *whole.gpu_times += part.gpu_times.value_or(GpuTimes{.host_seconds = stopwatch.seconds()});
      for (size_t i = 0; i < link.outputs.size(); ++i) tensors[link.outputs[i]] = part.outputs[i];
      add(s, part, whole);
    };
    walk(jumps_, visit,
         [&](const graph::Jump& jump) { return named(jump.condition).number(0) != 0; });
    std::ranges::transform(output_names_, std::back_inserter(whole.outputs), named);
  }

  // A stage is simulated once, however often it runs.
  void time(Inference& whole, const Progress& progress) {
    std::map<std::pair<size_t, std::map<std::string, int64_t>>, Inference> timed;
    const auto timing_of = [&](const Visit& visit) -> Inference& {
      const auto [known, is_new] = timed.try_emplace({visit.stage, visit.lengths});
      const Link& link = links_.at(visit.stage);
      if (!is_new || link.on_host) return known->second;
      std::vector<Tensor> lengths;
      for (const std::string& name : link.lengths) {
        const auto given = visit.lengths.find(name);
        lengths.push_back(
            Tensor::of({}, Dims{given != visit.lengths.end() ? given->second : INT64_MAX}));
      }
      return known->second =
                 within_stage(visit.stage, [&] { return link.device->run(lengths, progress); });
    };
    whole.route = options_.route;
    if (!whole.route) {
      std::vector<double> cycles;
      for (size_t s = 0; s < links_.size(); ++s) {
        const std::optional<sim::Timeline>& timeline = timing_of({s}).timeline;
        cycles.push_back(static_cast<double>(timeline ? timeline->cycles : links_[s].host_cycles));
      }
      whole.route = longest_route(jumps_, cycles);
    }
    for (const Visit& visit : *whole.route) add(visit.stage, timing_of(visit), whole);
  }

  // A launch that runs several times has the sum of its figures.
  void add(size_t stage, Inference& part, Inference& whole) const {
    if (part.timeline) append(*whole.timeline, *part.timeline);
    if (part.timeline && whole.timeline->instructions.size() > kMostTimedInstructions)
      refuse("the model's loops run more than {} instructions", kMostTimedInstructions);
    const auto add_launches = [&](const auto& own, auto& all) {
      if (!own.empty()) all.resize(first_launches_.back());
      for (size_t i = 0; i < own.size(); ++i) all[first_launches_[stage] + i] += own[i];
    };
    add_launches(part.launch_seconds, whole.launch_seconds);
    add_launches(part.launch_counts, whole.launch_counts);
    if (!part.writes) return;
    std::ranges::copy(part.writes->digests, std::back_inserter(whole.writes->digests));
    whole.writes->kept.merge(part.writes->kept);
  }

  DeviceKind kind_;
  std::vector<Link> links_;
  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
  SimulatorOptions options_;
  std::vector<std::optional<graph::Jump>> jumps_;
  std::vector<size_t> first_launches_{0};  // by stage, and then the count of all
  bool varies_ = false;
};

}  // namespace

std::unique_ptr<Device> open_cut_stage(DeviceKind kind, const isa::Program& program,
                                       const SimulatorOptions& options) {
  return std::make_unique<CutStage>(kind, program, options);
}

Link link_of(const Stage& stage, std::unique_ptr<Device> device) {
  Link link{std::move(device), stage.on_host};
  for (const isa::Binding& input : inputs_of(stage)) link.inputs.push_back(input.name);
  for (const isa::Binding& output : outputs_of(stage)) link.outputs.push_back(output.name);
  link.jump = stage.jump;
  for (size_t i = 0; stage.program && i < stage.program->arguments.size(); ++i)
    link.lengths.push_back(stage.program->arguments[i].name);
  return link;
}

std::unique_ptr<Device> open_chain(DeviceKind kind, std::vector<Link> links,
                                   std::vector<std::string> input_names,
                                   std::vector<std::string> output_names,
                                   const SimulatorOptions& options) {
  return std::make_unique<StagedDevice>(kind, std::move(links), std::move(input_names),
                                        std::move(output_names), options);
}

}  // namespace systola::runtime
