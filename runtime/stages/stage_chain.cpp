#include "runtime/stages/stage_chain.h"

#include <algorithm>
#include <map>

#include "runtime/figures/stopwatch.h"

namespace systola::runtime {
namespace {

class StagedDevice : public Device {
 public:
  StagedDevice(DeviceKind kind, std::vector<Link> links, std::vector<std::string> input_names,
               std::vector<std::string> output_names, const SimulatorOptions& options)
      : kind_(kind),
        links_(std::move(links)),
        input_names_(std::move(input_names)),
        output_names_(std::move(output_names)),
        timing_only_(options.timing_only),
        logging_(options.logging.enabled && is_npu(kind)) {}

  Inference run(std::span<const Tensor> inputs, const Progress& progress) override {
    Inference whole;
    if (counts_cycles(kind_)) whole.timeline.emplace();
    if (kind_ == DeviceKind::gpu) whole.gpu_times.emplace();
    if (logging_) whole.writes.emplace();
    std::map<std::string, Tensor> tensors;
    for (size_t i = 0; i < inputs.size(); ++i) tensors[input_names_[i]] = inputs[i];
    for (size_t s = 0; s < links_.size(); ++s) {
      if (timing_only_ && links_[s].on_host) continue;
      const Stopwatch stopwatch;
      Inference part = within_stage(s, [&] { return run_stage(s, tensors, progress); });
      if (part.timeline) append(*whole.timeline, *part.timeline);
      std::ranges::copy(part.launch_seconds, std::back_inserter(whole.launch_seconds));
      std::ranges::copy(part.launch_counts, std::back_inserter(whole.launch_counts));
      if (whole.gpu_times) {
        *whole.gpu_times += part.gpu_times.value_or(GpuTimes{.host_seconds = stopwatch.seconds()});
      }
      if (!part.writes) continue;
      std::ranges::copy(part.writes->digests, std::back_inserter(whole.writes->digests));
      whole.writes->kept.merge(part.writes->kept);
    }
    if (timing_only_) return whole;
    for (const std::string& name : output_names_) whole.outputs.push_back(tensors.at(name));
    return whole;
  }

 private:
  Inference run_stage(size_t s, std::map<std::string, Tensor>& tensors, const Progress& progress) {
    const Link& link = links_[s];
    if (timing_only_) return link.device->run({}, progress);
    std::vector<Tensor> inputs;
    for (const std::string& name : link.inputs) inputs.push_back(tensors.at(name));
    Inference inference = link.device->run(inputs, progress);
    for (size_t i = 0; i < link.outputs.size(); ++i)
      tensors[link.outputs[i]] = inference.outputs[i];
    return inference;
  }

  DeviceKind kind_;
  std::vector<Link> links_;
  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
  bool timing_only_;
  bool logging_;
};

}  // namespace

Link link_of(const Stage& stage, std::unique_ptr<Device> device) {
  Link link{std::move(device), stage.on_host};
  for (const isa::Binding& input : inputs_of(stage)) link.inputs.push_back(input.name);
  for (const isa::Binding& output : outputs_of(stage)) link.outputs.push_back(output.name);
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
