#include "compiler/npu/pipeline/pipeline.h"

#include <algorithm>
#include <cmath>

#include "compiler/npu/lower/residency.h"
#include "compiler/npu/pipeline/slices.h"

namespace systola::npu {
namespace {

// A change is tried if it could save this share of its own layers' time, and of the program's.
constexpr double kOwnShare = 0.04;
constexpr double kProgramShare = 3e-4;
// It is kept if it saves this share: the estimate is no finer.
constexpr double kLeastGain = 0.003;
// In kernels. More between two products are too many to pair up.
constexpr int64_t kLongestRun = 128;

// All that decides a trial, so that a network's repeated blocks are tried once.
Dims trial_key(const KernelList& list, std::span<const ScheduleEstimate> layers) {
  Dims key;
  for (const Buffer& buffer : list.buffers) {
    key.insert(key.end(), {buffer.lifetime.size_bytes, static_cast<int64_t>(buffer.home)});
    if (buffer.home != Buffer::Home::dram)
      key.insert(key.end(), {buffer.lifetime.first_step, buffer.lifetime.last_step});
  }
  for (const Kernel& kernel : list.kernels) {
    key.insert(key.end(), {static_cast<int64_t>(kernel.work.index()), kernel.is_fixed,
                           std::llround(4 * std::log2(layers[kernel.layer].lane_cycles + 1))});
    for (const auto& operands : {kernel.inputs(), kernel.outputs()}) {
      for (const Operand* operand : operands) {
        // Cores differ in the part of a shared tensor that they take, and in no more.
        const bool is_shared = !list.buffers[operand->buffer].core;
        key.insert(key.end(), {operand->buffer, is_shared ? 0 : operand->layout.offset});
        key.insert(key.end(), operand->layout.shape.begin(), operand->layout.shape.end());
        key.insert(key.end(), operand->layout.strides.begin(), operand->layout.strides.end());
      }
    }
  }
  return key;
}

// Nothing is left to try for.
bool is_settled(const ScheduleEstimate& estimate) {
  return estimate.cycles < 1.008 * estimate.array_cycles;
}

bool is_alone(const Kernel& kernel) {
  return !kernel.is_product() && !kernel.workspace && !kernel.is_fixed;
}

// A part of a kernel may need DMA where the whole did not: one channel of several is no longer
// dense.
void apply_with_homes(const Target& target, Edit edit, KernelList& list) {
  const int64_t first = edit.replaced.first;
  const size_t count = edit.kernels.size();
  apply(std::move(edit), list);
  for (const Kernel& kernel : std::span(list.kernels).subspan(first, count)) {
    for (const int b : unaddressable_buffers(target, kernel))
      list.buffers[b].home = Buffer::Home::dram;
  }
}

}  // namespace

Pipeliner::Pipeliner(const Target& target, KernelList list, ScheduleEstimates plain, Trial trial)
    : target_(target),
      original_(std::move(list)),
      plain_(std::move(plain)),
      trial_(std::move(trial)),
      volumes_(original_.layers.size()) {
  for (const Kernel& kernel : original_.kernels) {
    if (kernel.is_product()) volumes_[kernel.layer] += volume(kernel);
  }
}

// From the end, so that the kernels still to come keep their numbers.
std::optional<KernelList> Pipeliner::run() {
  list_ = original_;
  last_changes_.clear();
  const BufferUsers users(list_);
  for (int64_t sink = std::ssize(list_.kernels); sink-- > 0;) sink = fuse(users, sink);
  hide_all();
  if (last_changes_.empty()) return std::nullopt;
  discount_skipped_work();
  return std::move(list_);
}

bool Pipeliner::give_up(int layer) {
  const auto found = last_changes_.find(layer);
  if (found == last_changes_.end()) return false;
  strips_[found->second].reset();
  overlaps_[found->second].reset();
  return true;
}

void Pipeliner::change(Edit edit, const Dims& key) {
  for (const Kernel& kernel : edit.kernels) last_changes_[kernel.layer] = key;
  apply_with_homes(target_, std::move(edit), list_);
}

void Pipeliner::hide_all() {
  for (int64_t last = std::ssize(list_.kernels); last > 0; --last) {
    int64_t first = last;
    while (first > 0 && is_alone(list_.kernels[first - 1]) &&
           list_.kernels[first - 1].core == list_.kernels[last - 1].core)
      --first;
    if (first == last) continue;
    if (last - first <= kLongestRun) hide({first, last});
    last = first + 1;
  }
}

Pipeliner::Sample Pipeliner::sample(KernelRange range) const {
  Sample sample{excerpt_of(list_, range)};
  sample.plain.layers.resize(sample.list.layers.size());
  for (int64_t k = range.first; k < range.last; ++k) {
    sample.plain.layers[sample.list.kernels[k - range.first].layer] =
        plain_.layers[list_.kernels[k].layer];
  }
  sample.key = trial_key(sample.list, sample.plain.layers);
  return sample;
}

ScheduleEstimate Pipeliner::tried(KernelList list, std::optional<Edit> edit) const {
  if (edit) apply_with_homes(target_, std::move(*edit), list);
  return trial_(std::move(list)).value_or(ScheduleEstimate{HUGE_VAL});
}

bool Pipeliner::could_pay(const Chain& chain) const {
  double cycles = 0;
  double spare = 0;
  for (const int64_t member : chain.core) {
    const ScheduleEstimate& layer = plain_.layers[list_.kernels[member].layer];
    cycles += layer.cycles;
    spare += layer.cost(kFusedTrafficShare) - layer.array_cycles;
  }
  return chain.core.size() > 1 && spare > kOwnShare * cycles &&
         spare > kProgramShare * plain_.cycles;
}

// Strips must also beat an overlap, unless they keep a softmax's rows on chip.
ScheduleEstimate Pipeliner::without_strips(const Sample& sample, const Chain& chain) const {
  const auto reduces_rows = [&](int64_t k) {
    return !sample.list.kernels[k].nest()->row_reductions.empty();
  };
  Pipeliner other(target_, sample.list, sample.plain, trial_);
  other.list_ = sample.list;
  if (std::ranges::none_of(chain.core, reduces_rows)) other.hide_all();
  return tried(std::move(other.list_));
}

std::optional<StripPlan> Pipeliner::best_strips(const Sample& sample, const Chain& chain) const {
  const std::vector<StripPlan> plans =
      strip_plans(target_, sample.list, chain, sample.plain.layers);
  if (plans.empty()) return std::nullopt;
  std::optional<StripPlan> best;
  ScheduleEstimate least = without_strips(sample, chain);
  for (const StripPlan& plan : plans) {
    std::optional<Edit> edit = cut_into_strips(target_, sample.list, plan);
    if (!edit) continue;
    const ScheduleEstimate own = tried(sample.list, std::move(edit));
    if (own.cost(kFusedTrafficShare) < least.cost(kFusedTrafficShare) * (best ? 1 : 1 - kLeastGain))
      std::tie(best, least) = std::pair(plan, own);
    if (is_settled(least)) break;
  }
  return best;
}

// Gives the first kernel that it has changed, or else the sink.
int64_t Pipeliner::fuse(const BufferUsers& users, int64_t sink) {
  Chain chain = chain_to(list_, users, sink);
  if (!could_pay(chain)) return sink;
  const int64_t first = (chain.extended.empty() ? chain.core : chain.extended).front();
  if (sink - first > kLongestRun) return sink;
  for (auto* members : {&chain.core, &chain.extended}) {
    for (int64_t& member : *members) member -= first;
  }
  Sample own = sample({first, sink + 1});
  for (const auto* members : {&chain.core, &chain.extended})
    own.key.insert(own.key.end(), members->begin(), members->end());
  const auto [known, is_new] = strips_.try_emplace(own.key);
  if (is_new) known->second = best_strips(own, chain);
  if (!known->second) return sink;
  StripPlan plan = *known->second;
  for (int64_t& member : plan.members) member += first;
  std::optional<Edit> edit = cut_into_strips(target_, list_, plan);
  if (!edit) return sink;
  change(std::move(*edit), own.key);
  return plan.members.front();
}

// For which a product leaves the lanes idle.
double Pipeliner::spare_cycles(const Kernel& product) const {
  const ScheduleEstimate& layer = plain_.layers[product.layer];
  const auto cores = static_cast<double>(target_.cores);
  return std::max(
      (layer.array_cycles - layer.lane_cycles) * volume(product) / volumes_[product.layer] * cores,
      1.0);
}

std::optional<OverlapPlan> Pipeliner::best_overlap(const Sample& sample, OverlapPlan plan) const {
  std::optional<OverlapPlan> best;
  ScheduleEstimate least = tried(sample.list);
  const auto consider = [&] {
    if (is_settled(least) || 2 * plan.workspace_banks > target_.config.scratchpad_banks) return;
    const ScheduleEstimate own = tried(sample.list, overlap(target_, sample.list, plan));
    if (own.cost() < least.cost() * (best ? 1 : 1 - kLeastGain))
      std::tie(best, least) = std::pair(plan, own);
  };
  for (const int64_t banks : {3, 4, 6, 2}) {
    plan.workspace_banks = banks;
    consider();
  }
  if (!best || std::min(plan.share_before, plan.share_after) >= 1) return best;
  plan = *best;
  plan.share_before *= 2;
  plan.share_after *= 2;
  consider();
  return best;
}

// Takes products after the run until they give it this much time.
OverlapPlan Pipeliner::with_neighbours(KernelRange run, double cycles) const {
  const std::vector<Kernel>& kernels = list_.kernels;
  OverlapPlan plan{run, run};
  const auto is_own_product = [&](const Kernel& kernel) {
    return kernel.is_product() && kernel.core == kernels[run.first].core;
  };
  if (run.first > 0 && is_own_product(kernels[run.first - 1]))
    plan.share_before = cycles / spare_cycles(kernels[--plan.range.first]);
  for (int64_t& last = plan.range.last; cycles > 0 && last < std::ssize(kernels); ++last) {
    const auto is_independent = [&](const Kernel& k) { return are_independent(k, kernels[last]); };
    if (!is_own_product(kernels[last]) ||
        !std::all_of(kernels.begin() + run.last, kernels.begin() + last, is_independent)) {
      break;
    }
    plan.share_after = cycles / spare_cycles(kernels[last]);
    cycles -= spare_cycles(kernels[last]);
  }
  return plan;
}

void Pipeliner::hide(KernelRange run) {
  double cycles = 0;
  for (int64_t k = run.first; k < run.last; ++k)
    cycles += plain_.layers[list_.kernels[k].layer].cycles;
  if (cycles < std::max(kProgramShare * plain_.cycles, 8 * target_.dma_latency_cycles)) return;
  OverlapPlan plan = with_neighbours(run, cycles);
  const KernelRange range = plan.range;
  if (range.first == run.first && range.last == run.last) return;
  const Sample own = sample(range);
  const auto [known, is_new] = overlaps_.try_emplace(own.key);
  if (is_new) {
    plan.run = {run.first - range.first, run.last - range.first};
    plan.range = {0, range.last - range.first};
    known->second = best_overlap(own, plan);
  }
  if (!known->second) return;
  plan = *known->second;
  plan.run = run;
  plan.range = range;
  change(overlap(target_, list_, plan), own.key);
}

// What is computed twice counts once, and what is skipped not at all.
void Pipeliner::discount_skipped_work() {
  std::vector<double> done(list_.layers.size());
  for (const Kernel& kernel : list_.kernels) {
    if (kernel.is_product()) done[kernel.layer] += volume(kernel);
  }
  for (size_t l = 0; l < done.size(); ++l) {
    int64_t& macs = list_.layers[l].macs;
    if (macs > 0 && done[l] < volumes_[l])
      macs = std::llround(static_cast<double>(macs) * done[l] / volumes_[l]);
  }
}

}  // namespace systola::npu
