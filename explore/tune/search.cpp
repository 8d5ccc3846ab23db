#include "explore/tune/search.h"

#include <algorithm>
#include <cmath>

namespace systola::explore {
namespace {

constexpr size_t kFinalistsPerKernel = 3;

double estimate_of(const tuning::Space& space, size_t candidate) {
  return space.candidates[candidate].estimate / space.candidates[0].estimate;
}

// Within what the file's digits keep.
bool is_near(double one, double other) {
  return std::abs(one - other) <= 1e-3 * std::max(std::abs(one), std::abs(other));
}

// Otherwise another release made its trials, whose ratios are to another default.
bool has_same_default(const runtime::KernelRecord& record, const tuning::Space& space) {
  return record.family == space.family &&
         std::ranges::equal(record.default_features, space.candidates[0].features, is_near);
}

}  // namespace

ScheduleSearch::ScheduleSearch(Tunable& tunable, const runtime::TuningFile& earlier,
                               Strategy strategy, uint64_t seed)
    : tunable_(tunable),
      kernels_(tunable.kernels()),
      strategy_(strategy),
      random_(seed),
      results_(kernels_.size()) {
  if (strategy == Strategy::surrogate) surrogate_.emplace(kernels_, tunable.noise(), earlier, seed);
  const auto records = earlier.records.find(tunable.hardware());
  for (size_t k = 0; k < kernels_.size() && records != earlier.records.end(); ++k) {
    const auto record = records->second.find(kernels_[k].space.key);
    if (record != records->second.end()) recall(k, record->second);
  }
}

void ScheduleSearch::recall(size_t kernel, const runtime::KernelRecord& record) {
  const tuning::Space& space = kernels_[kernel].space;
  if (!has_same_default(record, space)) return;
  std::map<tuning::Knobs, const runtime::Trial*> trials;
  for (const runtime::Trial& trial : record.trials) trials[trial.schedule] = &trial;
  for (size_t c = 1; c < space.candidates.size(); ++c) {
    const auto found = trials.find(space.candidates[c].knobs);
    if (found == trials.end() || !is_near(found->second->estimate, estimate_of(space, c))) continue;
    results_[kernel][c] = found->second->measured;
    if (surrogate_) surrogate_->learn({kernel, c}, found->second->measured, true);
  }
}

std::optional<Pick> ScheduleSearch::baseline_pick() {
  std::vector<double> weights;
  for (size_t k = 0; k < kernels_.size(); ++k) {
    const bool is_open = results_[k].size() + 1 < kernels_[k].space.candidates.size();
    weights.push_back(is_open ? kernels_[k].cost : 0);
  }
  if (std::ranges::none_of(weights, [](double weight) { return weight > 0; })) return std::nullopt;
  const size_t kernel = std::discrete_distribution<size_t>(weights.begin(), weights.end())(random_);
  const tuning::Space& space = kernels_[kernel].space;
  std::vector<size_t> untried;
  for (size_t c = 1; c < space.candidates.size(); ++c) {
    if (!results_[kernel].contains(c)) untried.push_back(c);
  }
  if (strategy_ == Strategy::random) return Pick{kernel, untried[random_() % untried.size()]};
  return Pick{kernel,
              std::ranges::min(untried, {}, [&](size_t c) { return estimate_of(space, c); })};
}

bool ScheduleSearch::make_trial() {
  const std::optional<Pick> pick = surrogate_ ? surrogate_->next() : baseline_pick();
  if (!pick) return false;
  const std::optional<double> ratio = tunable_.measure(pick->kernel, pick->candidate);
  results_[pick->kernel][pick->candidate] = ratio;
  if (surrogate_) surrogate_->learn(*pick, ratio, false);
  return true;
}

std::vector<Finalist> ScheduleSearch::finalists() const {
  std::vector<Finalist> all;
  for (size_t k = 0; k < kernels_.size(); ++k) {
    std::vector<Finalist> own;
    for (const auto& [candidate, ratio] : results_[k]) {
      if (ratio && *ratio < 1) own.push_back({k, candidate, *ratio});
    }
    std::ranges::stable_sort(own, {}, &Finalist::ratio);
    own.resize(std::min(own.size(), kFinalistsPerKernel));
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

void ScheduleSearch::record(runtime::TuningFile& file) const {
  for (size_t k = 0; k < kernels_.size(); ++k) {
    if (results_[k].empty()) continue;
    const tuning::Space& space = kernels_[k].space;
    runtime::KernelRecord& record = file.records[tunable_.hardware()][space.key];
    if (!has_same_default(record, space)) record.trials.clear();
    record.family = space.family;
    record.default_features = space.candidates[0].features;
    std::map<tuning::Knobs, runtime::Trial> trials;
    for (const runtime::Trial& trial : record.trials) trials[trial.schedule] = trial;
    for (const auto& [c, ratio] : results_[k]) {
      const tuning::Candidate& candidate = space.candidates[c];
      trials[candidate.knobs] = {candidate.knobs, estimate_of(space, c), ratio, candidate.features};
    }
    record.trials.clear();
    for (auto& [knobs, trial] : trials) record.trials.push_back(std::move(trial));
  }
}

}  // namespace systola::explore
