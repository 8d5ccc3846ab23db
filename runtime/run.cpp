#include "runtime/run.h"

#include <algorithm>
#include <cmath>

#include "runtime/figures/stopwatch.h"
#include "runtime/streams.h"

namespace systola::runtime {
namespace {

std::vector<double> gpu_launch_seconds(const Workload& workload, const Sample& sample,
                                       int repeats) {
  const Backend& backend = workload.backend();
  const auto device = keeping_state(
      backend.open(workload.options().device(), {.time_kernels = true}), backend.outline(), false);
  return median_launch_seconds(repeats, [&] { return device->run(sample, {}).launch_seconds; });
}

}  // namespace

RunResult run(Workload& workload, std::optional<int> repeats) {
  const std::optional<sim::Technology> technology = technology_of(workload.options());
  const auto& [samples, is_set] = workload.samples();
  workload.refuse_clipping();
  const std::unique_ptr<Device> device = workload.open_device();
  const Progress& progress = workload.options().progress;
  const int64_t runs = std::ssize(samples) * repeats.value_or(1);
  const bool on_gpu = has_gpu_times(workload.options().device());
  if (repeats || on_gpu) device->run(samples.front(), {});

  RunResult result{.samples = std::ssize(samples)};
  std::vector<std::vector<Tensor>> outputs(samples.size());
  std::vector<double> seconds;
  std::vector<std::vector<double>> launch_seconds;
  std::vector<GpuTimes> gpu_times;
  for (int64_t i = 0; i < runs; ++i) {
    if (i % result.samples == 0) device->reset();
    const Stopwatch stopwatch;
    Inference inference = device->run(samples[i % result.samples], runs == 1 ? progress : nullptr);
    seconds.push_back(stopwatch.seconds());
    if (i < kProfiledRuns) launch_seconds.push_back(std::move(inference.launch_seconds));
    if (inference.gpu_times) gpu_times.push_back(*inference.gpu_times);
    result.launch_counts = std::move(inference.launch_counts);
    outputs[i % result.samples] = std::move(inference.outputs);
    if (inference.route && inference.timeline && i < result.samples)
      result.sample_cycles.push_back(inference.timeline->cycles);
    if (!result.timeline || inference.timeline->cycles > result.timeline->cycles) {
      result.timeline = std::move(inference.timeline);
      result.route = std::move(inference.route);
    }
    if (progress && runs > 1) progress("running", i + 1, runs);
  }
  result.run_seconds = median(seconds);
  result.launch_seconds = on_gpu
                              ? gpu_launch_seconds(workload, samples.front(), repeats.value_or(1))
                              : median(launch_seconds);
  if (on_gpu) result.gpu_times = median(gpu_times);
  result.outputs = is_set ? stack_outputs(outputs) : std::move(outputs.front());
  workload.follow(result.route);
  add_profile(result, workload, technology);
  return result;
}

sim::Technology load_technology(const RunOptions& options) {
  return options.technology ? sim::Technology::load(*options.technology)
                            : sim::Technology::standard();
}

void add_profile(RunResult& result, const Workload& workload,
                 const std::optional<sim::Technology>& technology) {
  if (!result.timeline) return;
  result.profile = sim::profile(*workload.program(), *result.timeline);
  result.cost = cost_of(workload.reported(), *result.profile, technology.value());
}

std::optional<sim::Technology> technology_of(const Options& options) {
  return counts_cycles(options.device()) ? std::optional(load_technology(options.npu()->run))
                                         : std::nullopt;
}

Accuracy top1_accuracy(const Tensor& scores, const Dims& labels) {
  // The classes are the last axis that has more than one entry.
  const auto axis = std::find_if(scores.shape().rbegin(), scores.shape().rend(),
                                 [](int64_t size) { return size > 1; });
  const int64_t classes = axis == scores.shape().rend() ? 1 : *axis;
  if (scores.count() / classes != std::ssize(labels)) {
    refuse("there are {} labels, but the first output, {}, has {} rows of {} classes",
           labels.size(), scores.type().text(), scores.count() / classes, classes);
  }
  const Tensor numbers = scores.cast(DType::f64);
  Accuracy accuracy{.total = std::ssize(labels)};
  for (int64_t i = 0; i < accuracy.total; ++i) {
    if (labels[i] < 0 || labels[i] >= classes) {
      refuse("label {} is {}, but the model has classes 0 to {}", i, labels[i], classes - 1);
    }
    const auto row = numbers.values<double>().subspan(i * classes, classes);
    const auto best = std::ranges::max_element(row);
    if (best - row.begin() == labels[i] && !std::isnan(*best)) ++accuracy.right;
  }
  return accuracy;
}

DramFigures dram_figures(const isa::Config& config, const sim::Profile& profile) {
  const auto ratio = [](int64_t part, int64_t whole) {
    return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
  };
  const sim::LayerProfile& total = profile.total;
  const double ghz = config.clock_mhz / 1000;
  DramFigures figures{config.peak_bytes_per_cycle() * ghz,
                      ratio(total.dram_read_bytes + total.dram_write_bytes, total.cycles) * ghz};
  const auto [accesses, activations] = profile.dram;
  if (config.dram_device) figures.row_hit_rate = ratio(accesses - activations, accesses);
  return figures;
}

double utilization(const isa::Config& config, const sim::LayerProfile& profile) {
  if (profile.cycles == 0) return 0;
  return static_cast<double>(profile.macs) /
         static_cast<double>(config.cores * config.rows * config.cols) /
         static_cast<double>(profile.cycles);
}

int64_t memory_bytes(const Backend& backend) {
  int64_t total = backend.stages().empty() ? backend.npu_program()->dram_bytes : 0;
  for (const Stage& stage : backend.stages())
    total += stage.program ? stage.program->dram_bytes : 0;
  return total;
}

sim::Cost cost_of(const Backend& backend, const sim::Profile& profile,
                  const sim::Technology& technology) {
  const isa::Program& program = *backend.npu_program();
  return sim::estimate_cost(
      program, profile, host_cycles(host_work(backend.stages()), program.hardware.config().host),
      technology);
}

double latency_ms(const isa::Config& config, int64_t npu_cycles, int64_t host_cycles) {
  return static_cast<double>(npu_cycles + host_cycles) / config.clock_mhz / 1000;
}

}  // namespace systola::runtime
