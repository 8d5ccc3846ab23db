// Makes trials of a model's kernels one at a time, and keeps their results.
#pragma once

#include <map>
#include <optional>
#include <random>
#include <vector>

#include "explore/tune/surrogate.h"

namespace systola::explore {

// What picks the next trial. The last two are baselines: they draw a kernel in proportion to its
// cost, and then take its candidate with the least estimate, or any.
enum class Strategy : uint8_t { surrogate, estimate, random };

class ScheduleSearch {
 public:
  // A trial that `earlier` holds of the same kernel, hardware and candidate is not made again.
  ScheduleSearch(Tunable& tunable, const runtime::TuningFile& earlier, Strategy strategy,
                 uint64_t seed);

  // False if none is left that is worth making.
  bool make_trial();

  // Of the kernel, earlier ones included.
  int64_t trials(size_t kernel) const { return std::ssize(results_[kernel]); }
  std::vector<Finalist> finalists() const;
  // Adds the trials, and replaces those of the same schedules.
  void record(runtime::TuningFile& file) const;

 private:
  void recall(size_t kernel, const runtime::KernelRecord& record);
  std::optional<Pick> baseline_pick();

  Tunable& tunable_;
  const std::vector<TunableKernel>& kernels_;
  Strategy strategy_;
  std::mt19937_64 random_;
  std::optional<Surrogate> surrogate_;
  std::vector<std::map<size_t, std::optional<double>>> results_;  // by kernel and candidate
};

}  // namespace systola::explore
