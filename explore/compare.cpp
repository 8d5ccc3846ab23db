#include "explore/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "core/text.h"
#include "explore/difference.h"
#include "runtime/figures/stopwatch.h"
#include "runtime/run.h"

namespace systola::explore {
namespace {

using runtime::DeviceKind;

// The CPU and a GPU are timed again after a first run: so many times, or fewer once that has taken
// so long.
constexpr size_t kMostTimedRuns = 101;
constexpr size_t kFewestTimedRuns = 3;
constexpr double kTimingSeconds = 1;

class ErrorMeter {
 public:
  void add(const Tensor& baseline, const Tensor& found) {
    if (baseline.type() != found.type()) {  // its length depends on values
      const int64_t count = std::max(baseline.count(), found.count());
      error_.values += count;
      error_.differing_values += count;
      error_.largest = error_squares_ = INFINITY;
      return;
    }
    const int64_t size = size_bytes(baseline.dtype());
    error_.values += baseline.count();
    for (int64_t i = 0; i < baseline.count(); ++i) {
      const double expected = baseline.number(i);
      if (std::isfinite(expected)) baseline_squares_ += expected * expected;
      if (std::memcmp(baseline.data() + i * size, found.data() + i * size, size) == 0) continue;
      ++error_.differing_values;
      if (std::isnan(expected) && std::isnan(found.number(i))) continue;
      double distance = std::abs(found.number(i) - expected);
      if (std::isnan(distance)) distance = INFINITY;
      error_.largest = std::max(error_.largest, distance);
      error_squares_ += distance * distance;
    }
  }

  OutputError result() const {
    OutputError error = error_;
    error.relative = error_squares_ == 0 ? 0 : std::sqrt(error_squares_ / baseline_squares_);
    return error;
  }

 private:
  OutputError error_;
  double baseline_squares_ = 0;
  double error_squares_ = 0;
};

struct Entrant {
  DeviceKind kind;
  runtime::Workload* workload;
  bool quantized;
  std::unique_ptr<runtime::Device> device;
  runtime::Inference latest;
  double seconds = 0;
  ErrorMeter meter;
  bool differs = false;  // one report for each device is enough
};

runtime::Inference run_sample(const Entrant& entrant, runtime::Device& device, size_t sample) {
  try {
    return device.run(entrant.workload->samples().samples[sample],
                      entrant.workload->options().progress);
  } catch (const ProgramFault& fault) {
    throw ProgramFault(fmt::format("on {}: {}", name_of(entrant.kind), fault.what()));
  }
}

// Only digests are kept as a rule, so seeing an instruction's bytes takes a second run.
sim::Writes writes_of(const Entrant& entrant, size_t sample, int64_t index) {
  const auto device = entrant.workload->open_device(entrant.kind, {true, index});
  return *run_sample(entrant, *device, sample).writes;
}

std::optional<std::string> value_difference(const Entrant& a, const Entrant& b, size_t sample) {
  const Sides sides{name_of(a.kind), name_of(b.kind)};
  if (a.latest.writes && b.latest.writes) {
    if (const auto index = first_differing_result(*a.latest.writes, *b.latest.writes)) {
      return result_difference(*a.workload->program(), sides, *index, writes_of(a, sample, *index),
                               writes_of(b, sample, *index));
    }
  }
  for (size_t i = 0; i < a.latest.outputs.size(); ++i) {
    ErrorMeter meter;
    meter.add(a.latest.outputs[i], b.latest.outputs[i]);
    if (meter.result().differing_values == 0) continue;
    return fmt::format("{} and {} differ in {} of the {} values of output '{}'", sides.first,
                       sides.second, meter.result().differing_values, meter.result().values,
                       a.workload->output_names()[i]);
  }
  return std::nullopt;
}

// Against the nearest earlier device that has something to compare.
std::vector<std::string> differences_of(std::span<const Entrant> earlier, const Entrant& entrant,
                                        size_t sample) {
  std::vector<std::string> found;
  const auto timed = std::find_if(earlier.rbegin(), earlier.rend(), [](const Entrant& other) {
    return other.latest.timeline.has_value();
  });
  const auto alike = std::find_if(earlier.rbegin(), earlier.rend(), [&](const Entrant& other) {
    return other.quantized && entrant.quantized;
  });
  if (alike != earlier.rend() && is_npu(alike->kind) && is_npu(entrant.kind) &&
      alike->latest.route != entrant.latest.route) {
    return {fmt::format("{} and {} take other ways through the stages", name_of(alike->kind),
                        name_of(entrant.kind))};
  }
  if (timed != earlier.rend() && entrant.latest.timeline) {
    const auto text =
        time_difference(*entrant.workload->program(), {name_of(timed->kind), name_of(entrant.kind)},
                        *timed->latest.timeline, *entrant.latest.timeline);
    if (text) found.push_back(*text);
  }
  if (alike != earlier.rend()) {
    if (const auto text = value_difference(*alike, entrant, sample)) found.push_back(*text);
  }
  return found;
}

std::vector<DeviceKind> default_devices(const std::filesystem::path& file,
                                        const runtime::GivenOptions& options) {
  if (options.run.timing_only) return {DeviceKind::rtl, DeviceKind::systemc};
  if (runtime::device_of_program(file)) return {DeviceKind::functional, DeviceKind::systemc};
  return {DeviceKind::reference, DeviceKind::cpu, DeviceKind::systemc, DeviceKind::gpu};
}

void settle_devices(const std::filesystem::path& file, std::vector<DeviceKind>& devices,
                    const runtime::GivenOptions& options) {
  if (const auto own = runtime::device_of_program(file); own && !is_npu(*own)) {
    refuse("{}: it is a program for the {} alone, and 'compare' needs the model", file.string(),
           family_name(*own));
  }
  if (devices.empty()) devices = default_devices(file, options);
  if (devices.size() < 2) refuse("--on needs two devices or more, as in --on systemc,rtl");
  for (const DeviceKind kind : devices) {
    if (std::ranges::count(devices, kind) > 1) refuse("--on names '{}' twice", name_of(kind));
    if (options.run.timing_only) runtime::require_cycles(kind, "--timing-only");
  }
  if (options.run.waves && std::ranges::count(devices, DeviceKind::rtl) == 0) {
    refuse("--waves needs 'rtl' among the devices");
  }
  std::ranges::stable_partition(devices,
                                [](DeviceKind kind) { return kind == DeviceKind::reference; });
}

// Gives the differences.
std::vector<std::string> run_samples(std::vector<Entrant>& entrants, size_t samples) {
  std::vector<std::string> differences;
  for (size_t sample = 0; sample < samples; ++sample) {
    for (size_t d = 0; d < entrants.size(); ++d) {
      Entrant& entrant = entrants[d];
      const runtime::Stopwatch stopwatch;
      entrant.latest = run_sample(entrant, *entrant.device, sample);
      entrant.workload->follow(entrant.latest.route);
      entrant.seconds += stopwatch.seconds() / static_cast<double>(samples);
      for (size_t i = 0; i < entrant.latest.outputs.size(); ++i) {
        entrant.meter.add(entrants.front().latest.outputs[i], entrant.latest.outputs[i]);
      }
      if (entrant.differs) continue;
      for (const std::string& text : differences_of({entrants.data(), d}, entrant, sample)) {
        differences.push_back(samples > 1 ? fmt::format("sample {}: {}", sample, text) : text);
        entrant.differs = true;
      }
    }
  }
  return differences;
}

// A cold run, or one between two simulations, would flatter every other device's speed-up.
void time_warm_runs(const Entrant& entrant, DeviceFigures& figures) {
  std::vector<double> seconds;
  std::vector<runtime::GpuTimes> gpu_times;
  const runtime::Stopwatch all;
  while (seconds.size() < (all.seconds() < kTimingSeconds ? kMostTimedRuns : kFewestTimedRuns)) {
    const runtime::Stopwatch stopwatch;
    const auto times = run_sample(entrant, *entrant.device, 0).gpu_times;
    seconds.push_back(stopwatch.seconds());
    if (times) gpu_times.push_back(*times);
  }
  figures.run_seconds = runtime::median(seconds);
  if (!gpu_times.empty()) figures.gpu_times = median(gpu_times);
}

DeviceFigures figures_of(const Entrant& entrant) {
  DeviceFigures figures{
      .device = entrant.kind, .run_seconds = entrant.seconds, .error = entrant.meter.result()};
  if (const auto facts = entrant.workload->backend().kernel_facts()) {
    figures.description = facts->threads ? counted(*facts->threads, "thread") : facts->processor;
    if (facts->quantized) figures.description += ", quantised";
    if (facts->float16) figures.description += ", float16";
    figures.interpreted = runtime::external_nodes(facts->plans);
    if (entrant.kind == DeviceKind::ptx_sim) return figures;
    time_warm_runs(entrant, figures);
  }
  entrant.workload->follow(entrant.latest.route);
  const isa::Program* program = entrant.workload->program();
  if (program == nullptr) {
    const auto& gpu = figures.gpu_times;
    figures.latency = {gpu ? gpu->kernel_seconds + gpu->host_seconds : figures.run_seconds};
    return figures;
  }
  figures.description = program->hardware.name();
  if (entrant.latest.timeline) {
    figures.cycles = entrant.latest.timeline->cycles;
    const isa::Config& config = program->hardware.config();
    const int64_t on_host = host_cycles(host_work(entrant.workload->stages()), config.host);
    const double ms = runtime::latency_ms(config, *figures.cycles, on_host);
    if (ms > 0) figures.latency = {ms / 1000, true};
  }
  return figures;
}

void add_speed_ups(Comparison& comparison) {
  const auto cpu = std::ranges::find(comparison.devices, DeviceKind::cpu, &DeviceFigures::device);
  if (cpu == comparison.devices.end()) return;
  for (DeviceFigures& figures : comparison.devices) {
    if (!figures.latency || figures.latency->seconds == 0) continue;
    figures.speed_up = cpu->latency->seconds / figures.latency->seconds;
  }
}

}  // namespace

Comparison compare(const std::filesystem::path& file, std::vector<DeviceKind> devices,
                   const runtime::GivenOptions& options) {
  settle_devices(file, devices, options);
  Comparison comparison;
  const std::vector<runtime::Options> resolved =
      resolve(options, devices, runtime::given_program(file));
  // The NPU's devices share one program, so that the model is compiled once.
  std::map<DeviceKind, runtime::Workload> workloads;
  std::vector<Entrant> entrants;
  for (const runtime::Options& own : resolved) {
    const DeviceKind kind = own.device();
    if (const std::optional<std::string> reason = runtime::why_absent(kind)) {
      comparison.absent.push_back({kind, *reason});
      continue;
    }
    const DeviceKind family = is_npu(kind) ? DeviceKind::systemc : kind;
    runtime::Workload& workload = workloads.try_emplace(family, file, own).first->second;
    entrants.push_back({kind, &workload, own.quantization() != nullptr,
                        workload.open_device(kind, {.enabled = true})});
    if (entrants.back().quantized) comparison.host = host_work(workload.stages());
  }
  for (auto& [family, workload] : workloads) workload.refuse_clipping();
  comparison.differences =
      run_samples(entrants, entrants.front().workload->samples().samples.size());
  std::ranges::transform(entrants, std::back_inserter(comparison.devices), figures_of);
  add_speed_ups(comparison);
  return comparison;
}

}  // namespace systola::explore
