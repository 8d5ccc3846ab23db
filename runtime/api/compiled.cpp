#include "runtime/api/compiled.h"

#include <algorithm>

#include "compiler/graph/length_outputs.h"
#include "core/text.h"
#include "runtime/cpu/executor.h"
#include "runtime/figures/stopwatch.h"
#include "runtime/run.h"

namespace systola::api {
namespace {

using runtime::GivenTensor;
using runtime::InputSpec;

const Tensor* value_of(const Request& request, const std::string& input) {
  const auto found = std::ranges::find(request.given, input, &GivenTensor::input);
  return found == request.given.end() ? nullptr : &found->value;
}

runtime::GivenOptions with_request(runtime::GivenOptions options, const Request& request) {
  options.import.fetch = request.fetch;
  options.inputs.tensors = request.given;
  if (request.bound) options.import.dims[graph::BoundOutput::kDimension] = *request.bound;
  return options;
}

void add_cycles(v1::Figures& figures, const isa::Program& program, const sim::Profile& profile,
                int64_t host_cycles) {
  const isa::Config& config = program.hardware.config();
  figures.cycles = profile.total.cycles;
  figures.latency_ms = runtime::latency_ms(config, profile.total.cycles, host_cycles);
  figures.host_cycles = host_cycles;
  figures.utilization = runtime::utilization(config, profile.total);
  figures.dram_read_bytes = profile.total.dram_read_bytes;
  figures.dram_write_bytes = profile.total.dram_write_bytes;
  for (size_t i = 0; i < figures.layers.size(); ++i) {
    figures.layers[i].cycles = profile.layers[i].cycles;
  }
}

void add_cost(v1::Figures& figures, const sim::Cost& cost) {
  figures.technology = cost.technology.name();
  figures.overclocked = cost.overclocked;
  figures.energy_mj = cost.energy.total_mj();
  figures.area_mm2 = cost.area.total_mm2();
  for (const auto& [name, mj] : sim::kEnergyParts)
    figures.energy_breakdown_mj[name] = cost.energy.*mj;
  for (const auto& [name, mm2] : sim::kAreaParts) figures.area_breakdown_mm2[name] = cost.area.*mm2;
  for (size_t i = 0; i < figures.layers.size(); ++i) {
    figures.layers[i].energy_mj = cost.layers[i].total_mj();
  }
}

}  // namespace

Compiled::Compiled(const runtime::Source& source, runtime::GivenOptions options,
                   const Request& request, const HandWritten::Provider& provider)
    : first_(request),
      workload_(source, with_kernels(with_request(std::move(options), request), provider)),
      inputs_(runtime::without_states(workload_.backend().outline().inputs)),
      technology_(runtime::technology_of(workload_.options())),
      device_(workload_.open_device()),
      figures_(fixed_figures(workload_)) {
  if (provider && kernels_.empty()) {
    workload_.options().notify("no hand-written kernel is used: `kernels` took no operation");
  }
}

runtime::GivenOptions Compiled::with_kernels(runtime::GivenOptions options,
                                             const HandWritten::Provider& provider) {
  if (!provider) return options;
  options.hooks.is_external = [this, provider](const loops::External& external) {
    return kernels_.offer(external, provider);
  };
  options.hooks.external = [this](const loops::External& external,
                                  std::span<void* const> arguments) {
    const v1::Kernel* kernel = kernels_.find(external);
    if (kernel == nullptr) return runtime::interpret(external, arguments);
    (*kernel)({arguments.data(), arguments.size() - 1}, arguments.back());
  };
  return options;
}

void Compiled::reset() const {
  const std::lock_guard turn(turn_);
  device_->reset();
}

v1::Figures Compiled::fixed_figures(const runtime::Workload& workload) const {
  v1::Figures figures{.device = std::string(name_of(workload.options().device())),
                      .compile_seconds = workload.compile_seconds(),
                      .macs = workload.macs(),
                      .host_ops = host_work(workload.stages()).nodes};
  if (const isa::Program* program = workload.program()) {
    figures.instructions = std::ssize(program->instructions);
    for (const auto& [spec, count] : runtime::added_instruction_uses(*program)) {
      figures.added_instructions[spec->name] = count;
    }
    for (const isa::Layer& layer : program->layers) {
      figures.layers.push_back({layer.name, layer.kind, layer.macs});
    }
  }
  if (const auto& precision = workload.precision(); precision && precision->report) {
    figures.calibration_error = precision->report->error;
    for (const auto& layer : precision->report->widened) figures.widened.push_back(layer.node);
  }
  const runtime::KernelFacts facts =
      workload.backend().kernel_facts().value_or(runtime::KernelFacts());
  for (const loops::Plan* plan : facts.plans) {
    for (const loops::Launch& launch : plan->launches) {
      const bool ours = launch.external && kernels_.find(*launch.external) != nullptr;
      figures.layers.push_back({launch.name, launch.kind, launch.model_macs, {}, {}, ours});
      if (launch.external && !ours) figures.host_ops.push_back(launch.name);
    }
  }
  figures.host_ops = each_once(std::move(figures.host_ops));
  return figures;
}

bool Compiled::serves(const Request& request) const {
  // An input that is none of the program's has decided a shape, and is a constant of it.
  const auto fits = [&](const GivenTensor& given) {
    const auto input = std::ranges::find(inputs_, given.input, &InputSpec::name);
    if (input != inputs_.end()) return input->type == given.value.type();
    const Tensor* constant = value_of(first_, given.input);
    return constant != nullptr && *constant == given.value;
  };
  const auto is_given = [&](const GivenTensor& once) { return value_of(request, once.input); };
  return request.fetch == first_.fetch && request.bound == first_.bound &&
         std::ranges::all_of(request.given, fits) && std::ranges::all_of(first_.given, is_given);
}

runtime::RunResult Compiled::infer(const std::vector<Tensor>& tensors) const {
  const runtime::Options& options = workload_.options();
  std::unique_lock turn(turn_, std::defer_lock);
  if (options.device() != runtime::DeviceKind::cpu) turn.lock();
  const runtime::Stopwatch stopwatch;
  runtime::Inference inference = device_->run(tensors, options.progress);
  return {.outputs = std::move(inference.outputs),
          .samples = 1,
          .run_seconds = stopwatch.seconds(),
          .launch_seconds = std::move(inference.launch_seconds),
          .launch_counts = std::move(inference.launch_counts),
          .gpu_times = inference.gpu_times,
          .route = std::move(inference.route),
          .timeline = std::move(inference.timeline)};
}

v1::Result Compiled::run(const Request& request, const Observer& observer) const {
  const runtime::Options& options = workload_.options();
  std::vector<Tensor> tensors;
  for (const InputSpec& input : inputs_) {
    if (!options.timing_only()) tensors.push_back(*value_of(request, input.name));
  }
  refuse_clipping(workload_.backend(), tensors);
  runtime::RunResult inference = infer(tensors);
  std::optional<runtime::Workload> routed;
  if (inference.route) routed.emplace(workload_).follow(inference.route);
  const runtime::Workload& reported = routed ? *routed : workload_;
  add_profile(inference, reported, technology_);
  if (observer) observer(reported, inference);

  v1::Result result{.figures = routed ? fixed_figures(reported) : figures_};
  result.figures.run_seconds = inference.run_seconds;
  if (inference.profile) {
    add_cycles(result.figures, *reported.program(), *inference.profile,
               inference.cost->host_cycles);
  }
  if (inference.cost) add_cost(result.figures, *inference.cost);
  for (size_t i = 0; i < inference.launch_seconds.size(); ++i) {
    result.figures.layers.at(i).seconds = inference.launch_seconds[i];
  }
  for (size_t i = 0; i < inference.outputs.size(); ++i) {
    result.names.push_back(workload_.output_names()[i]);
    result.outputs.push_back(v1::Internals::tensor(inference.outputs[i]));
  }
  return result;
}

}  // namespace systola::api
