// Keeps the array busy across layers: fuses them in strips, and runs the lanes' kernels beside
// products. Each change is tried on the few kernels that it touches, and kept if it is quicker.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "compiler/npu/emit/schedule.h"
#include "compiler/npu/pipeline/overlap.h"
#include "compiler/npu/pipeline/strip_plans.h"

namespace systola::npu {

// Nothing if some kernel does not fit.
using Trial = std::function<std::optional<ScheduleEstimate>(KernelList)>;

class Pipeliner {
 public:
  // `plain` has the estimates of the list's layers as they are.
  Pipeliner(const Target& target, KernelList list, ScheduleEstimates plain, Trial trial);

  // Nothing if no change pays.
  std::optional<KernelList> run();
  // The next run leaves out a change that has touched this layer, wherever it repeats. False if
  // there is none.
  bool give_up(int layer);

 private:
  // An excerpt, with the estimates of its layers.
  struct Sample {
    KernelList list;
    ScheduleEstimates plain;
    Dims key;
  };

  Sample sample(KernelRange range) const;
  ScheduleEstimate tried(KernelList list, std::optional<Edit> edit = {}) const;
  void change(Edit edit, const Dims& key);

  bool could_pay(const Chain& chain) const;
  ScheduleEstimate without_strips(const Sample& sample, const Chain& chain) const;
  std::optional<StripPlan> best_strips(const Sample& sample, const Chain& chain) const;
  int64_t fuse(const BufferUsers& users, int64_t sink);

  double spare_cycles(const Kernel& product) const;
  OverlapPlan with_neighbours(KernelRange run, double cycles) const;
  std::optional<OverlapPlan> best_overlap(const Sample& sample, OverlapPlan plan) const;
  void hide(KernelRange run);
  void hide_all();

  void discount_skipped_work();

  const Target& target_;
  const KernelList original_;
  const ScheduleEstimates plain_;
  const Trial trial_;
  std::vector<double> volumes_;  // by layer
  KernelList list_;
  // By their samples' keys.
  std::map<Dims, std::optional<StripPlan>> strips_;
  std::map<Dims, std::optional<OverlapPlan>> overlaps_;
  std::map<int, Dims> last_changes_;  // their keys, by layer
};

}  // namespace systola::npu
