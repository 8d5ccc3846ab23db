// Runs a workload's samples, and gathers the figures of the run.
#pragma once

#include <optional>
#include <vector>

#include "runtime/workload.h"
#include "simulator/cost/cost.h"
#include "simulator/profile.h"

namespace systola::runtime {

struct Accuracy {
  int64_t right = 0;
  int64_t total = 0;
};

struct RunResult {
  std::vector<Tensor> outputs;  // stacked, if the samples were a set
  int64_t samples = 0;
  double run_seconds = 0;                       // the median for one inference
  std::vector<double> launch_seconds;           // the median for each launch, on the CPU and a GPU
  std::vector<sim::ptx::Counts> launch_counts;  // of the last inference, on the PTX simulator
  std::optional<GpuTimes> gpu_times;            // medians
  // Of one inference. Where the route depends on the input, that is the slowest sample's.
  std::optional<Route> route;
  Dims sample_cycles;  // of each sample, in that case
  std::optional<sim::Timeline> timeline;
  std::optional<sim::Profile> profile;
  std::optional<sim::Cost> cost;  // with the profile
};

// The workload follows the result's route. With `repeats`, each sample is timed that many times,
// after one run to warm up. A GPU is always warmed up, and has its launches timed in a pass of
// their own.
RunResult run(Workload& workload, std::optional<int> repeats = {});

// That of `--technology`, or the default.
sim::Technology load_technology(const RunOptions& options);
// The same, but nothing on a device that counts no cycles.
std::optional<sim::Technology> technology_of(const Options& options);
// Sets the profile and the cost, if there is a timeline.
void add_profile(RunResult& result, const Workload& workload,
                 const std::optional<sim::Technology>& technology);

// `scores` holds a row of classes for each label.
Accuracy top1_accuracy(const Tensor& scores, const Dims& labels);

// The share of the array's cells that did the model's work. A layer that held the array for longer
// than its own cycles is measured over that time, so that no share is above 1.
double utilization(const isa::Config& config, const sim::LayerProfile& profile);

// Over the NPU's cycles.
struct DramFigures {
  double peak_gb_per_s = 0;
  double gb_per_s = 0;
  std::optional<double> row_hit_rate;  // of a device
};
DramFigures dram_figures(const isa::Config& config, const sim::Profile& profile);
// The DRAM that the NPU's programs occupy.
int64_t memory_bytes(const Backend& backend);
// With the host's stages.
sim::Cost cost_of(const Backend& backend, const sim::Profile& profile,
                  const sim::Technology& technology);
double latency_ms(const isa::Config& config, int64_t npu_cycles, int64_t host_cycles);

}  // namespace systola::runtime
