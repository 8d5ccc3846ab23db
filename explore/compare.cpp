#include "explore/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "explore/difference.h"
#include "isa/program_file.h"
#include "runtime/stopwatch.h"

namespace systola::explore {
namespace {

using runtime::DeviceKind;

class ErrorMeter {
 public:
  void add(const Tensor& baseline, const Tensor& found) {
    SYSTOLA_ASSERT(baseline.type() == found.type());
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
  if (timed != earlier.rend() && entrant.latest.timeline) {
    const auto text =
        time_difference(*entrant.workload->program(), {name_of(timed->kind), name_of(entrant.kind)},
                        *timed->latest.timeline, *entrant.latest.timeline);
    if (text) found.push_back(*text);
  }
  const auto alike = std::find_if(earlier.rbegin(), earlier.rend(), [&](const Entrant& other) {
    return other.quantized == entrant.quantized;
  });
  if (alike != earlier.rend()) {
    if (const auto text = value_difference(*alike, entrant, sample)) found.push_back(*text);
  }
  return found;
}

void settle_devices(const std::filesystem::path& file, std::vector<DeviceKind>& devices,
                    const runtime::Options& options) {
  if (devices.empty()) {
    devices = {options.timing_only          ? DeviceKind::rtl
               : isa::is_program_file(file) ? DeviceKind::functional
                                            : DeviceKind::reference,
               DeviceKind::systemc};
  }
  if (devices.size() < 2) refuse("--on needs two devices or more, as in --on systemc,rtl");
  for (const DeviceKind kind : devices) {
    if (std::ranges::count(devices, kind) > 1) refuse("--on names '{}' twice", name_of(kind));
    if (options.timing_only) runtime::require_cycles(kind, "--timing-only");
  }
  if (options.waves && std::ranges::count(devices, DeviceKind::rtl) == 0) {
    refuse("--waves needs 'rtl' among the devices");
  }
  std::ranges::stable_partition(devices,
                                [](DeviceKind kind) { return kind == DeviceKind::reference; });
}

}  // namespace

Comparison compare(const std::filesystem::path& file, std::vector<DeviceKind> devices,
                   const runtime::Options& options) {
  settle_devices(file, devices, options);
  // The NPU's devices share one program, so that the model is compiled once.
  std::optional<runtime::Workload> graph;
  std::optional<runtime::Workload> program;
  std::vector<Entrant> entrants;
  for (const DeviceKind kind : devices) {
    const bool on_npu = kind != DeviceKind::reference;
    std::optional<runtime::Workload>& workload = on_npu ? program : graph;
    if (!workload) {
      runtime::Options own = options;
      own.device = kind;
      workload.emplace(file, own);
    }
    entrants.push_back({kind, &*workload, on_npu || options.quantized,
                        workload->open_device(kind, {.enabled = true})});
  }

  Comparison comparison{.host = host_work(program->stages())};
  const size_t samples = entrants.front().workload->samples().samples.size();
  for (size_t sample = 0; sample < samples; ++sample) {
    for (size_t d = 0; d < entrants.size(); ++d) {
      Entrant& entrant = entrants[d];
      const runtime::Stopwatch stopwatch;
      entrant.latest = run_sample(entrant, *entrant.device, sample);
      entrant.seconds += stopwatch.seconds();
      for (size_t i = 0; i < entrant.latest.outputs.size(); ++i) {
        entrant.meter.add(entrants.front().latest.outputs[i], entrant.latest.outputs[i]);
      }
      if (entrant.differs) continue;
      for (const std::string& text : differences_of({entrants.data(), d}, entrant, sample)) {
        comparison.differences.push_back(samples > 1 ? fmt::format("sample {}: {}", sample, text)
                                                     : text);
        entrant.differs = true;
      }
    }
  }
  for (const Entrant& entrant : entrants) {
    DeviceFigures figures{.device = entrant.kind,
                          .run_seconds = entrant.seconds / static_cast<double>(samples),
                          .error = entrant.meter.result()};
    if (entrant.latest.timeline) figures.cycles = entrant.latest.timeline->cycles;
    comparison.devices.push_back(figures);
  }
  return comparison;
}

}  // namespace systola::explore
