#include "compiler/npu/drafter.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/npu/cores/split.h"
#include "compiler/npu/emit/emit_kernels.h"
#include "compiler/npu/lower/lengths.h"
#include "compiler/npu/lower/lower.h"
#include "compiler/npu/lower/residency.h"
#include "compiler/npu/pipeline/pipeline.h"
#include "compiler/npu/rewrite/rewrites.h"
#include "core/text.h"

namespace systola::npu {
namespace {

// With the array idle for less than this share of the time, nothing is left to gain.
constexpr double kNearlyIdeal = 1.015;
// In instructions. Compiling such a program again costs milliseconds.
constexpr size_t kShortProgram = 1000;
// Two drafts of a program this long take most of a GiB. Tensors that take less than the share below
// of its time to move are not worth that.
constexpr size_t kLongProgram = 750'000;
constexpr double kNegligibleShare = 1e-5;
// Parts of a split layer fill the array less well, and their borders are computed twice.
constexpr double kSplitWorkFactor = 1.1;
constexpr int kPipelineAttempts = 8;
// A tiling that repeats is tried on as many of its kernels as lie this close together.
constexpr int64_t kRefinedKernels = 6;

void fix_chosen_tiles(KernelList& list, const CompileOptions& options) {
  std::vector<std::string> products;
  for (Kernel& kernel : list.kernels) {
    if (!kernel.is_product()) continue;
    products.push_back(list.layers[kernel.layer].name);
    kernel.is_fixed = options.tiles.contains(products.back());
  }
  for (const auto& [name, choice] : options.tiles) {
    if (std::ranges::count(products, name) == 0) {
      refuse("a tile is chosen for '{}', but no convolution or matrix product has that name{}",
             name, suggestion(name, products));
    }
  }
}

bool is_nearly_ideal(const Draft& draft) {
  return draft.estimate.cycles < kNearlyIdeal * draft.estimate.array_cycles;
}

bool is_worth_drafting(const Target& target, const KernelList& list, const Draft& best) {
  if (best.program.instructions.size() <= kLongProgram) return true;
  const double cycles =
      bytes_used_on_chip(list) / static_cast<double>(target.config.dram_bytes_per_cycle);
  return cycles > kNegligibleShare * best.estimate.cycles;
}

int64_t resident_banks(const Target& target, const Plan& plan) {
  return target.config.scratchpad_banks * plan.resident_sixteenths / 16;
}

int working_cores(const isa::Program& program) {
  uint32_t cores = 0;
  for (const isa::Instruction& instruction : program.instructions) cores |= 1U << instruction.core;
  return std::popcount(cores);
}

std::string program_key(const Draft& first) {
  std::string keys;
  for (const std::optional<tuning::Use>& use : first.uses) keys += use ? use->key + "\n" : "\n";
  return fmt::format("program of {} layers #{:016x}", first.uses.size(), fingerprint(keys));
}

}  // namespace

Drafter::Drafter(const graph::Graph& graph, const isa::Hardware& hardware,
                 const CompileOptions& options, const Linkage& linkage,
                 std::optional<int64_t> cores)
    : graph_(graph),
      options_(options),
      linkage_(linkage),
      target_(hardware, cores),
      writer_(target_, options, linkage.linked) {
  target_.shares_weights = linkage.entry != nullptr;
}

const KernelList* Drafter::kernels(const Plan& plan) {
  if (plan.is_pipelined ? !pipelined_ : plan.resident_sixteenths == 0)
    return plan.is_pipelined ? nullptr : &plain_;
  const auto [entry, is_new] = lists_.try_emplace({plan.is_pipelined, plan.resident_sixteenths});
  std::optional<KernelList>& list = entry->second;
  if (is_new && options_.fusion) {
    list = plan.is_pipelined ? *pipelined_ : plain_;
    const std::optional<int> chosen = keep_on_chip(target_, resident_banks(target_, plan), *list);
    if (!chosen || (*chosen == 0 && plan.resident_sixteenths > 0)) list.reset();
  }
  return list ? &*list : nullptr;
}

std::optional<Draft> Drafter::excerpt(const Plan& plan, const tuning::Guide& guide, size_t first,
                                      size_t last) {
  const KernelList* list = kernels(plan);
  if (list == nullptr) return std::nullopt;
  return writer_.excerpt(*list, plan, guide,
                         {static_cast<int64_t>(first), static_cast<int64_t>(last)});
}

std::optional<Draft> Drafter::draft(const Plan& plan, const tuning::Guide& guide) {
  const KernelList* list = kernels(plan);
  return list != nullptr ? writer_.write_if_it_fits(*list, plan, guide) : std::nullopt;
}

// With nothing kept on chip. It settles which rows are too long to fuse.
Draft Drafter::first_draft(const tuning::Guide& guide) {
  LowerOptions lowering = lower_options(target_.config, options_.fusion);
  lowering.entry = linkage_.entry;
  lowering.keeps_state = !options_.is_stage;
  lowering.reads_transposed = target_.hardware.find(isa::Semantics::matmul_t) != nullptr;
  while (true) {
    plain_ = lower(graph_, lowering);
    fix_chosen_tiles(plain_, options_);
    rewrite_kernels(target_, plain_);
    cut_to_lengths(target_, options_.lengths, plain_);
    if (target_.cores > 1) split_among_cores(target_, plain_);
    mark_dram_buffers(target_, plain_);
    try {
      return writer_.write(plain_, {0, target_.config.accumulator_bank_rows}, guide);
    } catch (const RowTooLong& row) {
      lowering.longest_fused_row = row.channels - 1;
    }
  }
}

// Tensors that stay on chip save traffic but leave less room for tiles, so a few shares are tried.
Draft Drafter::best_residency(Draft best, const tuning::Guide& guide) {
  for (const int64_t sixteenths : {7, 12}) {
    if (is_nearly_ideal(best)) break;
    const Plan plan{sixteenths, best.plan.most_positions};
    const KernelList* list = kernels(plan);
    if (list == nullptr || !is_worth_drafting(target_, *list, best)) continue;
    std::optional<Draft> other = draft(plan, guide);
    if (!other) break;  // some layer's tiles no longer fit
    if (other->estimate.cost() < best.estimate.cost()) best = std::move(*other);
  }
  return best;
}

Draft Drafter::best_plan(Draft first, const tuning::Guide& guide) {
  Draft best = best_residency(std::move(first), guide);
  // Each layer's tiles are chosen for it alone. Where layers are short, smaller ones may win, by
  // letting a layer start before the last has ended.
  for (const int64_t times : {4, 2}) {
    const int64_t positions = times * target_.config.rows;
    if (best.program.instructions.size() > kShortProgram || is_nearly_ideal(best)) break;
    if (positions >= target_.config.accumulator_bank_rows) continue;
    std::optional<Draft> smaller = draft({0, positions}, guide);
    if (!smaller) break;  // the longer program does not fit
    Draft other = best_residency(std::move(*smaller), guide);
    // The estimate flatters the longer program, whose fetches it never waits for.
    if (other.estimate.cycles * kNearlyIdeal < best.estimate.cycles) best = std::move(other);
  }
  return best;
}

std::optional<ScheduleEstimate> Drafter::try_excerpt(KernelList list, const Plan& plan) {
  if (!keep_on_chip(target_, resident_banks(target_, plan), list)) return std::nullopt;
  const std::optional<Draft> draft = writer_.excerpt(list, plan, {}, {0, std::ssize(list.kernels)});
  return draft ? std::optional<ScheduleEstimate>(draft->estimate) : std::nullopt;
}

// The share that suits the plain program comes first.
std::optional<Draft> Drafter::best_pipelined(const Plan& plain, const tuning::Guide& guide) {
  Dims shares{plain.resident_sixteenths};
  std::ranges::copy_if(Dims{12, 7, 0}, std::back_inserter(shares),
                       [&](int64_t share) { return share != plain.resident_sixteenths; });
  std::optional<Draft> best;
  for (const int64_t sixteenths : shares) {
    if (best && is_nearly_ideal(*best)) break;
    std::optional<Draft> other = draft({sixteenths, plain.most_positions, true}, guide);
    if (other && (!best || other->estimate.cost() < best->estimate.cost())) best = std::move(other);
  }
  return best;
}

// Changes that each fit may not fit together, and are then given up one by one.
Draft Drafter::with_pipeline(Draft plain, const tuning::Guide& guide) {
  if (!options_.fusion || plain.program.instructions.size() > kLongProgram) return plain;
  Pipeliner pipeliner(target_, plain_, plain.estimate,
                      [&](KernelList list) { return try_excerpt(std::move(list), plain.plan); });
  for (int attempt = 0; attempt < kPipelineAttempts; ++attempt) {
    std::erase_if(lists_, [](const auto& entry) { return entry.first.first; });
    pipelined_ = pipeliner.run();
    if (!pipelined_) break;
    if (std::optional<Draft> other = best_pipelined(plain.plan, guide)) {
      const auto is_better = [&](auto... share) {
        return other->estimate.cost(share...) < plain.estimate.cost(share...);
      };
      return is_better() || is_better(kFusedTrafficShare) ? std::move(*other) : std::move(plain);
    }
    if (!pipeliner.give_up(writer_.last_layer())) break;
  }
  return plain;
}

// A tiling's own estimate sees neither its neighbours nor the order of its loads. In a short
// program there is time to schedule the runners-up among theirs.
Draft Drafter::refined(Draft best, const tuning::Guide& guide) {
  if (best.program.instructions.size() > 2 * kShortProgram || is_nearly_ideal(best)) return best;
  const KernelList& list = *kernels(best.plan);
  const int64_t count = std::ssize(list.kernels);
  std::map<Shortlist*, KernelRange> ranges;
  std::vector<Shortlist*> order;
  for (int64_t k = 0; k < count; ++k) {
    Shortlist* shortlist = best.shortlists[k];
    if (shortlist == nullptr || shortlist->tilings.size() < 2) continue;
    const auto [entry, is_new] = ranges.try_emplace(shortlist, std::max<int64_t>(k - 1, 0));
    if (is_new) order.push_back(shortlist);
    if (k - entry->second.first <= kRefinedKernels) entry->second.last = std::min(k + 2, count);
  }
  for (Shortlist* shortlist : order) {
    std::vector<double> costs;
    for (shortlist->chosen = 0; shortlist->chosen < shortlist->tilings.size();
         ++shortlist->chosen) {
      const std::optional<Draft> trial = writer_.excerpt(list, best.plan, {}, ranges[shortlist]);
      costs.push_back(trial ? trial->estimate.cost() : HUGE_VAL);
    }
    shortlist->chosen = std::ranges::min_element(costs) - costs.begin();
  }
  std::optional<Draft> other = draft(best.plan, guide);
  if (other && other->estimate.cost() < best.estimate.cost()) return std::move(*other);
  for (Shortlist* shortlist : order) shortlist->chosen = 0;
  return best;
}

Draft Drafter::best(const tuning::Guide& guide) {
  Draft first = first_draft(guide);
  key_ = program_key(first);
  if (const tuning::Knobs* knobs = guide.find(key_)) {
    const std::optional<Plan> plan = Plan::with(*knobs);
    if (plan == first.plan) return first;
    if (plan && plan->is_pipelined && !pipelined_)
      with_pipeline(best_plan(first_draft({}), {}), {});
    std::optional<Draft> planned = plan ? draft(*plan, guide) : std::nullopt;
    if (planned) return std::move(*planned);
    if (guide.report) guide.report({key_, "the whole program", tuning::Outcome::unfit});
  }
  return refined(with_pipeline(best_plan(std::move(first), guide), guide), guide);
}

BestDraft best_draft(const graph::Graph& graph, const isa::Hardware& hardware,
                     const CompileOptions& options, const tuning::Guide& guide) {
  const auto draft_on = [&](int64_t cores) {
    auto drafter = std::make_unique<Drafter>(graph, hardware, options, Linkage{}, cores);
    Draft draft = drafter->best(guide);
    return BestDraft{std::move(drafter), std::move(draft)};
  };
  const int64_t used = hardware.config().cores;
  BestDraft best = draft_on(used);
  for (auto cores = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(used - 1)));
       cores > 0; cores /= 2) {
    const ScheduleEstimate& estimate = best.draft.estimate;
    const double busy_cycles = std::max(estimate.array_cycles, estimate.lane_cycles) *
                               static_cast<double>(working_cores(best.draft.program));
    if (busy_cycles / static_cast<double>(cores) > kSplitWorkFactor * estimate.cycles) break;
    BestDraft other = draft_on(cores);
    if (other.draft.estimate.cycles < estimate.cycles) {
      best = std::move(other);
    } else if (std::cmp_greater(other.draft.program.instructions.size(), 4 * kShortProgram)) {
      break;
    }
  }
  return best;
}

}  // namespace systola::npu
