#include "runtime/api/compiled.h"

#include <algorithm>

#include "compiler/graph/length_outputs.h"
#include "runtime/api/figures.h"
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

}  // namespace

Compiled::Compiled(const runtime::Source& source, runtime::GivenOptions options,
                   const Request& request, const HandWritten::Provider& provider)
    : first_(request),
      workload_(source, with_kernels(with_request(std::move(options), request), provider)),
      inputs_(runtime::without_states(workload_.backend().outline().inputs)),
      technology_(runtime::technology_of(workload_.options())),
      device_(workload_.open_device()),
      figures_(fixed_figures(workload_, kernels_)) {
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

  v1::Result result{.figures = routed ? fixed_figures(reported, kernels_) : figures_};
  add_run(result.figures, reported, inference);
  for (size_t i = 0; i < inference.outputs.size(); ++i) {
    result.names.push_back(workload_.output_names()[i]);
    result.outputs.push_back(v1::Internals::tensor(inference.outputs[i]));
  }
  return result;
}

}  // namespace systola::api
