// A model on the NPU, for the search. A trial simulates a kernel between its two neighbours, with
// which it overlaps; only simulations of the whole program decide what is kept.
#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "compiler/npu/drafter.h"
#include "explore/tune/tunable.h"
#include "runtime/npu/backend.h"
#include "runtime/npu/sparsity.h"
#include "runtime/npu/tuning.h"
#include "runtime/workload.h"
#include "simulator/systemc/systemc_model.h"

namespace systola::explore {
namespace {

using tuning::Choices;

// In instructions. In a longer program layers overlap too little for smaller tiles everywhere.
constexpr size_t kShortProgram = 2000;
// Without a time limit, this bounds the work of confirming.
constexpr int64_t kTrialsPerConfirmation = 10;
constexpr double kLeastRatio = 0.05;

double cycles_of(const npu::Draft& draft) {
  return static_cast<double>(sim::run_systemc(draft.program, nullptr).cycles);
}

double cycles_of(const std::optional<npu::Draft>& draft) {
  return draft ? cycles_of(*draft) : HUGE_VAL;
}

Choices overlaid(Choices base, const Choices& top) {
  for (const auto& [key, knobs] : top) base[key] = knobs;
  return base;
}

// The model, or one of its stages between the host's.
struct Part {
  std::unique_ptr<npu::Drafter> drafter;
  npu::Plan plan;
};

// A place at which a kernel occurs.
struct Site {
  Part* part = nullptr;
  size_t layer = 0;
  // The layers of its trials, and how many of them are this kernel.
  size_t first = 0;
  size_t last = 0;
  int64_t copies = 0;
};

class NpuTunable : public Tunable {
 public:
  NpuTunable(const std::filesystem::path& model, const runtime::Options& options,
             const std::function<bool()>& keep_going)
      : hardware_(load_hardware(options.npu()->hardware, options.notify)),
        model_(placed_graph(model, options)),
        compile_{.fusion = !options.npu()->no_fusion} {
    find_sparsity(model_, hardware_, *options.npu());
    for (const graph::Graph* graph : model_.device_graphs()) add_part(*graph, keep_going);
    if (parts_.empty()) refuse("nothing of '{}' runs on the NPU", model.string());
    if (!model_.stages.empty()) {
      options.notify(runtime::host_text(runtime::host_work(model_.stages)) +
                     ", which is not tuned and not in the cycles");
    }
    for (TunableKernel& kernel : kernels_) weigh(kernel);
  }

  std::string hardware() const override { return runtime::tuning_key(hardware_); }
  std::string unit() const override { return "cycles"; }
  double noise() const override { return 0; }
  const std::vector<TunableKernel>& kernels() const override { return kernels_; }

  std::optional<double> measure(size_t index, size_t candidate) override {
    ++trials_;
    const TunableKernel& kernel = kernels_[index];
    const Site& site = site_of(kernel);
    const tuning::Guide guide{Choices{choice_of({index, candidate})}};
    const double cycles =
        cycles_of(site.part->drafter->excerpt(site.part->plan, guide, site.first, site.last));
    if (cycles == HUGE_VAL) return std::nullopt;
    const double added = (cycles - default_windows_[index]) / static_cast<double>(site.copies);
    return std::max(1 + added * static_cast<double>(kernel.count) / kernel.cost, kLeastRatio);
  }

  Confirmed confirm(const std::vector<Finalist>& finalists, const Choices& earlier,
                    const std::function<bool()>& keep_going) override {
    Confirmed best{defaults_, default_cycles_, planned_cycles_};
    std::set<Choices> tried{defaults_};
    const auto consider = [&](const Choices& choices) {
      if (!tried.insert(choices).second) return;
      const double cycles = whole_cycles(choices);
      if (cycles < best.tuned_cost) best = {choices, default_cycles_, cycles};
    };
    Choices leaders;
    for (const Finalist& finalist : finalists) leaders.insert(choice_of(finalist));
    Choices kept = defaults_;
    for (const TunableKernel& kernel : kernels_) {
      if (earlier.contains(kernel.space.key)) kept[kernel.space.key] = earlier.at(kernel.space.key);
    }
    consider(kept);
    consider(overlaid(defaults_, leaders));

    const size_t most = tried.size() + trials_ / kTrialsPerConfirmation;
    for (const Finalist& change : changes(finalists)) {
      if (tried.size() >= most || !keep_going()) break;
      consider(overlaid(best.choices, {choice_of(change)}));
    }
    keep_earlier_plan(earlier, best);
    return best;
  }

 private:
  // The plan decides which tensors stay on chip, and so what the kernels are. It is settled first.
  void add_part(const graph::Graph& graph, const std::function<bool()>& keep_going) {
    auto [drafter, draft] =
        npu::best_draft(graph, hardware_, compile_, {.report = [](const auto&) {}});
    const std::optional<npu::Draft> usual = std::move(draft);
    Part& part = parts_.emplace_back(std::move(drafter), usual->plan);
    double least = cycles_of(usual);
    default_cycles_ += least;
    for (const npu::Plan& plan : plans(*usual)) {
      if (plan == usual->plan || !keep_going()) continue;
      const double cycles = cycles_of(part.drafter->draft(plan, {}));
      if (cycles < least) std::tie(least, part.plan) = std::pair(cycles, plan);
    }
    planned_cycles_ += least;
    defaults_[part.drafter->key()] = part.plan.knobs();
    survey(part);
  }

  std::vector<npu::Plan> plans(const npu::Draft& usual) const {
    const isa::Config& config = hardware_.config();
    std::set<int64_t, std::greater<>> caps{config.accumulator_bank_rows};
    if (usual.program.instructions.size() <= kShortProgram) {
      for (const int64_t times : {4, 2}) {
        caps.insert(std::min(times * config.rows, config.accumulator_bank_rows));
      }
    }
    std::vector<npu::Plan> all;
    for (const int64_t positions : caps) {
      for (const int64_t sixteenths : {12, 7, 0, 10, 14, 4}) {
        for (const bool pipelined : {true, false})
          all.push_back({sixteenths, positions, pipelined});
      }
    }
    return all;
  }

  void survey(Part& part) {
    const auto add = [&](tuning::Space space) {
      if (!defaults_.try_emplace(space.key, space.candidates[0].knobs).second) return;
      kernels_.push_back({std::move(space)});
    };
    const npu::Draft draft = part.drafter->draft(part.plan, {.survey = add}).value();
    const auto& uses = draft.uses;
    for (size_t layer = 0; layer < uses.size(); ++layer) {
      if (!uses[layer]) continue;
      Site site{&part, layer, layer - std::min<size_t>(layer, 1), std::min(layer + 2, uses.size())};
      for (size_t i = site.first; i < site.last; ++i) {
        site.copies += uses[i] && uses[i]->key == uses[layer]->key ? 1 : 0;
      }
      sites_[uses[layer]->key].push_back(site);
    }
  }

  // The first and the last often have neighbours that no other has.
  const Site& site_of(const TunableKernel& kernel) const {
    const std::vector<Site>& sites = sites_.at(kernel.space.key);
    return sites[sites.size() / 2];
  }

  // By its cycles alone, since those that it adds to a program may be none. What it can gain is the
  // time for which the array idles, beside its neighbours too, and what other tiles save the array.
  void weigh(TunableKernel& kernel) {
    const Site& site = site_of(kernel);
    const auto excerpt = [&](size_t first, size_t last) {
      return site.part->drafter->excerpt(site.part->plan, {}, first, last).value();
    };
    const npu::Draft window = excerpt(site.first, site.last);
    default_windows_.push_back(cycles_of(window));
    const double cycles = std::max(cycles_of(excerpt(site.layer, site.layer + 1)), 1.0);
    std::vector<tuning::Candidate>& all = kernel.space.candidates;
    const double spare = default_windows_.back() - window.estimate.array_cycles +
                         npu::busy_cycles(all[0]) -
                         npu::busy_cycles(std::ranges::min(all, {}, npu::busy_cycles));
    kernel.count = std::ssize(sites_.at(kernel.space.key));
    kernel.cost = cycles * static_cast<double>(kernel.count);
    kernel.least_ratio =
        std::max(1 - spare / static_cast<double>(site.copies) / cycles, kLeastRatio);
  }

  // Infinite if an entry does not fit, so that a stale one is replaced.
  double whole_cycles(const Choices& choices) {
    const auto is_unfit = [](const std::optional<tuning::Use>& use) {
      return use && use->outcome == tuning::Outcome::unfit;
    };
    double cycles = 0;
    for (Part& part : parts_) {
      const std::optional<npu::Draft> draft = part.drafter->draft(part.plan, {choices});
      cycles += draft && std::ranges::none_of(draft->uses, is_unfit) ? cycles_of(draft) : HUGE_VAL;
    }
    return cycles;
  }

  Choices::value_type choice_of(const Finalist& finalist) const {
    const tuning::Space& space = kernels_[finalist.kernel].space;
    return {space.key, space.candidates[finalist.candidate].knobs};
  }

  // Single changes to try on the whole program: each finalist, and each such kernel's default.
  // Those with most at stake come first.
  std::vector<Finalist> changes(std::vector<Finalist> all) const {
    std::map<size_t, double> leaders;
    for (const Finalist& finalist : all) leaders.try_emplace(finalist.kernel, finalist.ratio);
    for (const auto& [kernel, ratio] : leaders) all.push_back({kernel, 0, (1 + ratio) / 2});
    std::ranges::stable_sort(all, {}, [&](const Finalist& finalist) {
      return (finalist.ratio - 1) * kernels_[finalist.kernel].cost;
    });
    return all;
  }

  // An earlier search may have settled on another plan, and tuned its kernels for longer.
  void keep_earlier_plan(const Choices& earlier, Confirmed& best) {
    const auto differs = [&](const Part& part) {
      const auto found = earlier.find(part.drafter->key());
      return found != earlier.end() && found->second != part.plan.knobs();
    };
    if (std::ranges::none_of(parts_, differs)) return;
    Choices choices = overlaid(defaults_, earlier);
    double cycles = 0;
    // All that a drafter reports is a plan that does not fit.
    const tuning::Guide guide{choices, [&](const tuning::Use&) { cycles = HUGE_VAL; }};
    for (Part& part : parts_) {
      const double own = cycles_of(part.drafter->best(guide));
      cycles += own;
    }
    if (cycles < best.tuned_cost) best = {std::move(choices), default_cycles_, cycles};
  }

  const isa::Hardware hardware_;
  runtime::PlacedGraph model_;
  const npu::CompileOptions compile_;
  std::deque<Part> parts_;
  std::vector<TunableKernel> kernels_;
  std::map<std::string, std::vector<Site>> sites_;  // by key
  std::vector<double> default_windows_;             // their cycles, by kernel
  Choices defaults_;                                // with the parts' plans
  double default_cycles_ = 0;
  double planned_cycles_ = 0;
  int64_t trials_ = 0;
};

}  // namespace

std::unique_ptr<Tunable> npu_tunable(const std::filesystem::path& model,
                                     runtime::GivenOptions options,
                                     const std::function<bool()>& keep_going) {
  options.device = runtime::DeviceKind::systemc;
  options.run.timing_only = true;
  return std::make_unique<NpuTunable>(model, resolve(options), keep_going);
}

}  // namespace systola::explore
