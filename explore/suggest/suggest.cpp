#include "explore/suggest/suggest.h"
#include "runtime/npu/sparsity.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "explore/suggest/changes.h"
#include "explore/suggest/models.h"
#include "explore/suggest/shortlist.h"
#include "explore/suggest/trials.h"
#include "isa/hardware_state.h"
#include "runtime/run.h"

namespace systola::explore {
namespace {

// The first round simulates this many mined candidates more than twice `top`.
constexpr size_t kSpareTrials = 4;
// Each later round simulates candidates that paid before, and some that now look best.
constexpr size_t kRetrials = 3;
constexpr size_t kFreshTrials = 2;

bool pays(const Measurement& before, const Measurement& after) {
  const auto too_little = [](const ModelFigures& old, const ModelFigures& now) {
    return static_cast<double>(old.cycles - now.cycles) <
           kLeastSaving * static_cast<double>(old.cycles);
  };
  return after.cycles() < before.cycles() &&
         !std::ranges::equal(before.models, after.models, too_little);
}

struct Finding {
  size_t candidate = 0;
  Measurement measured;
  std::vector<double> saved_cycles;  // as estimated, for each LaneWork
};

class Search {
 public:
  Search(const isa::Hardware& hardware, const TrialBench& bench, size_t top)
      : bench_(bench),
        top_(top),
        work_(find_lane_work(bench.models, hardware)),
        estimator_(work_, hardware, bench.technology),
        taken_names_(taken_names(hardware)) {}

  void run(Suggestions& results) {
    gather_candidates(results);
    std::vector<size_t> chosen = shortlist(candidates_, mined_estimates(), 2 * top_ + kSpareTrials);
    for (size_t c = 0; c < disabled_; ++c) chosen.push_back(c);
    std::vector<Finding> found = simulate(chosen, results.baseline);
    for (const Finding& finding : undominated(found)) results.candidates.push_back(named(finding));

    while (!found.empty()) {
      const Finding pick = found.front();
      results.best_set.push_back(named(pick));
      if (results.best_set.size() == top_) break;
      adopt(pick);
      found = simulate(next_trials(), pick.measured);
    }
    results.simulated = std::ssize(simulated_);
  }

 private:
  // What the configuration disables comes first, so that it wins over a mined copy of itself.
  void gather_candidates(Suggestions& results) {
    for (const auto& [name, place] : estimator_.hardware().state().choices.disabled) {
      Candidate& candidate =
          candidates_.emplace_back(Candidate{{Change{.name = name, .enables = true}}});
      const std::vector<double> saved = estimator_.saved_cycles(candidate);
      for (size_t w = 0; w < work_.size(); ++w) {
        for (int p = 0; saved[w] > 0 && p < std::ssize(work_[w].parts); ++p) {
          candidate.footprint.emplace(w, p);
        }
      }
    }
    disabled_ = candidates_.size();
    std::vector<Candidate> mined = mine_candidates(work_);
    results.mined = std::ssize(mined);
    results.disabled = std::ssize(candidates_);
    std::ranges::move(most_covering(std::move(mined), work_), std::back_inserter(candidates_));
    std::vector<size_t> all(candidates_.size());
    std::iota(all.begin(), all.end(), 0);
    estimates_ = estimator_.estimate(candidates_, all, bench_.jobs);
  }

  std::span<const Estimate> mined_estimates() const {
    return {std::ranges::lower_bound(estimates_, disabled_, {}, &Estimate::candidate),
            estimates_.end()};
  }

  // Null if the candidate saves no pass on the present hardware.
  const Estimate* estimate_of(size_t candidate) const {
    const auto found = std::ranges::find(estimates_, candidate, &Estimate::candidate);
    return found == estimates_.end() ? nullptr : &*found;
  }

  // Gives those that pay, the best first.
  std::vector<Finding> simulate(const std::vector<size_t>& chosen, const Measurement& before) {
    std::vector<isa::Hardware> hardwares;
    for (const size_t c : chosen)
      hardwares.push_back(with_changes(estimator_.hardware(), candidates_[c].changes));
    const std::vector<HardwareTrial> trials = bench_.run(hardwares);
    std::vector<Finding> found;
    for (size_t i = 0; i < chosen.size(); ++i) {
      const size_t c = chosen[i];
      simulated_.insert(c);
      paid_.erase(c);
      if (!trials[i].refusal.empty() || !pays(before, trials[i].measured)) continue;
      const Estimate* e = estimate_of(c);
      found.push_back({c, trials[i].measured, estimator_.saved_cycles(candidates_[c])});
      paid_[c] = {static_cast<double>(before.cycles() - trials[i].measured.cycles()),
                  e != nullptr ? e->total_cycles : 0};
    }
    std::ranges::sort(found, {}, [&](const Finding& f) {
      // Taking a name out of `disable` is simpler than adding an instruction that is no better.
      return std::tuple(f.measured.cycles(), f.candidate >= disabled_, f.measured.area_mm2,
                        candidates_[f.candidate].changes.size(), f.candidate);
    });
    return found;
  }

  std::vector<Finding> undominated(const std::vector<Finding>& found) const {
    std::vector<Finding> kept;
    for (const Finding& one : found) {
      const auto dominates = [&](const Finding& other) {
        const bool is_copy = other.candidate < disabled_ && other.saved_cycles == one.saved_cycles;
        return (is_copy || other.measured.area_mm2 <= one.measured.area_mm2) &&
               std::ranges::equal(other.measured.models, one.measured.models, std::less_equal{},
                                  &ModelFigures::cycles, &ModelFigures::cycles) &&
               overlap(candidates_[other.candidate].footprint,
                       candidates_[one.candidate].footprint);
      };
      if (kept.size() < top_ &&
          (one.candidate < disabled_ || std::ranges::none_of(kept, dominates))) {
        kept.push_back(one);
      }
    }
    return kept;
  }

  // Estimates again where the pick has changed the lanes' work. Of the candidates that overlap it,
  // those that others had beaten are given up.
  void adopt(const Finding& pick) {
    const Candidate adopted = candidates_[pick.candidate];
    const std::vector<size_t> front = whole_front();
    estimator_ =
        Estimator(work_, with_changes(estimator_.hardware(), adopted.changes), bench_.technology);
    paid_.erase(pick.candidate);
    std::vector<size_t> stale;
    std::erase_if(estimates_, [&](const Estimate& e) {
      Candidate& other = candidates_[e.candidate];
      for (const Change& change : adopted.changes) std::erase(other.changes, change);
      if (other.changes.empty()) return true;
      const auto is_apart = [](double a, double b) { return a == 0 || b == 0; };
      if (std::ranges::equal(e.saved_cycles, pick.saved_cycles, is_apart)) return false;
      if (e.candidate < disabled_ || std::ranges::count(front, e.candidate) > 0 ||
          !overlap(other.footprint, adopted.footprint)) {
        stale.push_back(e.candidate);
      }
      return true;
    });
    std::ranges::move(estimator_.estimate(candidates_, stale, bench_.jobs),
                      std::back_inserter(estimates_));
    std::ranges::sort(estimates_, {}, &Estimate::candidate);
  }

  std::vector<size_t> whole_front() const {
    return shortlist(candidates_, mined_estimates(), estimates_.size());
  }

  // A candidate that paid is expected to pay again in proportion to the passes that it still saves.
  std::vector<size_t> next_trials() const {
    std::multimap<double, size_t, std::greater<>> by_promise;
    for (const auto& [candidate, paid] : paid_) {
      const Estimate* e = estimate_of(candidate);
      if (paid.estimated_cycles == 0) {
        by_promise.emplace(paid.cycles, candidate);
      } else if (e != nullptr) {
        by_promise.emplace(paid.cycles * e->total_cycles / paid.estimated_cycles, candidate);
      }
    }
    std::vector<size_t> chosen;
    for (const auto& [promise, candidate] : by_promise) {
      if (chosen.size() < kRetrials) chosen.push_back(candidate);
    }
    const size_t most = chosen.size() + kFreshTrials;
    for (const size_t c : whole_front()) {
      if (chosen.size() < most && !simulated_.contains(c)) chosen.push_back(c);
    }
    return chosen;
  }

  // Names are made unique only among what is reported, so that few need a number.
  Suggestion named(const Finding& finding) {
    Suggestion suggestion{candidates_[finding.candidate].changes, finding.measured};
    for (Change& change : suggestion.changes) {
      if (change.enables) continue;
      std::string& name = reported_names_[change];
      if (name.empty()) name = take_name(change.name, taken_names_);
      change.name = name;
    }
    suggestion.layers.resize(bench_.models.size());
    for (size_t w = 0; w < finding.saved_cycles.size(); ++w) {
      if (finding.saved_cycles[w] <= 0) continue;
      for (const auto& [model, name] : work_[w].layers) suggestion.layers[model].push_back(name);
    }
    return suggestion;
  }

  // By a candidate's latest trial.
  struct Saving {
    double cycles = 0;
    double estimated_cycles = 0;
  };

  const TrialBench& bench_;
  size_t top_;
  std::vector<LaneWork> work_;
  Estimator estimator_;  // of the hardware with the picks so far
  std::set<std::string> taken_names_;
  std::vector<Candidate> candidates_;
  size_t disabled_ = 0;
  std::map<Change, std::string> reported_names_;
  std::vector<Estimate> estimates_;  // in the candidates' order
  std::set<size_t> simulated_;
  std::map<size_t, Saving> paid_;
};

}  // namespace

Suggestions suggest(std::span<const std::filesystem::path> models,
                    const runtime::GivenOptions& given, const SuggestOptions& options) {
  const isa::Hardware hardware = load_hardware(given.hardware, given.notify);
  const sim::Technology technology = load_technology(given.run);
  std::vector<PreparedModel> prepared = prepare_models(models, given);
  if (hardware.config().sparse_factor > 1) {
    for (PreparedModel& model : prepared) runtime::find_sparsity(model.graph, given.assume_sparse);
  }
  const TrialBench bench{prepared, technology, options.jobs, given.progress};
  const HardwareTrial baseline = bench.run({&hardware, 1}).front();
  if (!baseline.refusal.empty()) refuse("{}", baseline.refusal);

  Suggestions results{hardware.name(), technology.name(), {}, baseline.measured};
  for (const PreparedModel& model : prepared) {
    results.models.push_back({model.facts.name, model.facts.host_ops});
  }
  Search(hardware, bench, options.top).run(results);
  return results;
}

}  // namespace systola::explore
