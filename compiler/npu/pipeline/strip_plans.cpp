#include "compiler/npu/pipeline/strip_plans.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/npu/pipeline/slices.h"
#include "compiler/passes/views.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

constexpr size_t kLongestChain = 8;
constexpr size_t kSampledStrips = 24;
constexpr double kMostStrips = 20'000;
constexpr size_t kPlansOfAKind = 2;
constexpr size_t kMostPlans = 5;
// For a product's data, weights, sides and results.
constexpr int64_t kProductBanks = 4;

int64_t largest_bytes(const std::vector<const Operand*>& operands) {
  int64_t most = 0;
  for (const Operand* operand : operands) most = std::max(most, distinct_bytes(*operand));
  return most;
}

bool can_be_cut(const Kernel& kernel) {
  return kernel.nest() != nullptr && kernel.nest()->rank() > 1 && !kernel.is_fixed;
}

bool keeps_one_core(const KernelList& list, int64_t first, int64_t last) {
  const auto between = std::span(list.kernels).subspan(first, std::max<int64_t>(last - first, 0));
  return !list.has_several_cores || std::ranges::all_of(between, [&](const Kernel& kernel) {
    return kernel.core == list.kernels[last].core;
  });
}

// Those whose results only the members read.
std::set<int64_t> private_producers(const KernelList& list, const BufferUsers& users,
                                    const std::set<int64_t>& members) {
  const auto is_private = [&](const Operand* result) {
    const int b = result->buffer;
    return users.writers[b].size() == 1 && fills_buffer(list, *result) &&
           std::ranges::count(list.outputs, b, &PortPlace::buffer) == 0 &&
           std::ranges::all_of(users.readers[b], [&](int64_t k) { return members.contains(k); });
  };
  std::set<int64_t> found;
  for (const int64_t member : members) {
    for (const Operand* input : list.kernels[member].inputs()) {
      for (const int64_t k : users.writers[input->buffer]) {
        const Kernel& kernel = list.kernels[k];
        if (!members.contains(k) && can_be_cut(kernel) && keeps_one_core(list, k, member) &&
            std::ranges::all_of(kernel.outputs(), is_private)) {
          found.insert(k);
        }
      }
    }
  }
  return found;
}

bool are_products(const KernelList& list, const auto& members) {
  return std::ranges::all_of(members, [&](int64_t k) { return list.kernels[k].is_product(); });
}

// They may lie behind a Map of their result.
std::set<int64_t> with_projections(const KernelList& list, const BufferUsers& users,
                                   std::set<int64_t> members) {
  std::set<int64_t> reached = members;
  for (const int64_t k : private_producers(list, users, members)) {
    if (!list.kernels[k].is_product() && list.kernels[k].inputs().size() <= 2) reached.insert(k);
  }
  for (const int64_t k : private_producers(list, users, reached)) {
    const Kernel& kernel = list.kernels[k];
    if (!kernel.is_product()) continue;
    members.insert(k);
    const std::vector<int64_t>& readers = users.readers[kernel.outputs().front()->buffer];
    members.insert(readers.begin(), readers.end());
  }
  return members;
}

// No product comes before those, beside which they could run.
std::set<int64_t> with_input_maps(const KernelList& list, const BufferUsers& users,
                                  std::set<int64_t> members) {
  const auto is_given = [&](const Operand* input) { return users.writers[input->buffer].empty(); };
  for (const int64_t k : private_producers(list, users, members)) {
    const Kernel& kernel = list.kernels[k];
    if (!kernel.nest()->source && std::ranges::all_of(kernel.inputs(), is_given)) members.insert(k);
  }
  return members;
}

class PlanRanker {
 public:
  PlanRanker(const Target& target, const KernelList& list, std::span<const ScheduleEstimate> layers)
      : target_(target), list_(list), layers_(layers) {}

  void add_plans(const std::vector<int64_t>& members) {
    if (members.size() < 2) return;
    const bool has_lanes = !are_products(list_, members);
    std::multimap<double, StripPlan> own;
    for (const bool by_channels : {false, true}) {
      for (const bool all_run_ahead : {false, true}) {
        StripPlan plan{members, {}, all_run_ahead, has_lanes ? 3 : 0};
        size_t fitting = 0;
        for (const Dims& strip : strips_of(members.back(), by_channels)) {
          plan.strip = strip;
          const std::optional<double> gain = gain_of(plan);
          if (gain) own.emplace(-*gain, plan);
          if (gain && ++fitting == (has_lanes ? 5U : 3U)) break;
        }
      }
    }
    ranked_.insert(own.begin(), std::next(own.begin(), std::min(own.size(), kPlansOfAKind)));
  }

  std::vector<StripPlan> best() const {
    std::vector<StripPlan> plans;
    for (const auto& [loss, plan] : ranked_) {
      if (loss < 0 && plans.size() < kMostPlans) plans.push_back(plan);
    }
    return plans;
  }

 private:
  // From the largest to the smallest.
  std::vector<Dims> strips_of(int64_t sink, bool by_channels) const {
    const Dims& shape = list_.kernels[sink].nest()->shape();
    const size_t last = shape.size() - 1;
    std::vector<Dims> strips;
    Dims strip = shape;
    for (size_t d = by_channels ? last : 0; d < last + (by_channels ? 1 : 0); ++d) {
      for (const int64_t size :
           tile_sizes(shape[d], {shape[d], by_channels ? target_.config.cols : 1, 1.3})) {
        strip[d] = size;
        if (size < shape[d] && count_boxes(shape, strip) <= kMostStrips) strips.push_back(strip);
      }
    }
    return strips;
  }

  bool fits(const Edit& edit) const {
    int64_t banks = kProductBanks;
    for (const Buffer& buffer : edit.buffers)
      banks += ceil_div(buffer.lifetime.size_bytes, target_.config.bank_bytes);
    return banks <= target_.config.scratchpad_banks;
  }

  ScheduleEstimate work_of(const Kernel& kernel, const Kernel& whole) const {
    ScheduleEstimate work;
    if (kernel.is_product())
      work.array_cycles = array_cycles(target_, std::get<MatrixKernel>(kernel.work));
    work.lane_cycles = layers_[kernel.layer].lane_cycles *
                       static_cast<double>(element_count(kernel.nest()->shape())) /
                       static_cast<double>(element_count(whole.nest()->shape()));
    for (const auto& operands : {kernel.inputs(), kernel.outputs()}) {
      for (const Operand* operand : operands) {
        if (operand->buffer >= std::ssize(list_.buffers)) continue;
        work.transfer_cycles +=
            target_.run_cycles(1, distinct_bytes(*operand), true) + 2 * target_.fetch_cycles();
      }
    }
    return work;
  }

  // What it saves, by the busiest engine's time. Nothing if it does not fit.
  std::optional<double> gain_of(const StripPlan& plan) const {
    std::optional<Edit> edit = cut_into_strips(target_, list_, plan, 1);
    if (edit && fits(*edit)) edit = cut_into_strips(target_, list_, plan, kSampledStrips);
    if (!edit || !fits(*edit)) return std::nullopt;
    std::map<int, const Kernel*> wholes;
    double before = 0;
    for (const int64_t member : plan.members) {
      const Kernel& kernel = list_.kernels[member];
      wholes[kernel.layer] = &kernel;
      before +=
          layers_[kernel.layer].cycles + kFusedTrafficShare * layers_[kernel.layer].transfer_cycles;
    }
    ScheduleEstimate sum;
    for (const Kernel& kernel : edit->kernels) {
      if (kernel.nest() == nullptr || !wholes.contains(kernel.layer)) continue;
      const ScheduleEstimate work = work_of(kernel, *wholes.at(kernel.layer));
      sum.cycles += target_.dma_latency_cycles / (plan.all_run_ahead ? 2 : 1);
      sum.array_cycles += work.array_cycles;
      sum.lane_cycles += work.lane_cycles;
      sum.transfer_cycles += work.transfer_cycles;
    }
    const double strips =
        count_boxes(list_.kernels[plan.members.back()].nest()->shape(), plan.strip);
    const double sampled = std::min<double>(strips, kSampledStrips);
    // Nothing hides the lanes' work on the last strip.
    const double tail = are_products(list_, plan.members) ? 0 : sum.lane_cycles / sampled / 2;
    const double busiest = std::max({sum.array_cycles, sum.lane_cycles, sum.transfer_cycles});
    return before - tail -
           (busiest + sum.cycles + kFusedTrafficShare * sum.transfer_cycles) * strips / sampled;
  }

  const Target& target_;
  const KernelList& list_;
  std::span<const ScheduleEstimate> layers_;
  std::multimap<double, StripPlan> ranked_;  // by what each loses
};

}  // namespace

BufferUsers::BufferUsers(const KernelList& list)
    : writers(list.buffers.size()), readers(list.buffers.size()) {
  for (int64_t k = 0; k < std::ssize(list.kernels); ++k) {
    for (const Operand* input : list.kernels[k].inputs()) readers[input->buffer].push_back(k);
    for (const Operand* output : list.kernels[k].outputs()) writers[output->buffer].push_back(k);
  }
}

// It ends at a tensor that is smaller than those before and after it, where the next chain can.
Chain chain_to(const KernelList& list, const BufferUsers& users, int64_t sink) {
  if (!can_be_cut(list.kernels[sink]) || !list.kernels[sink].nest()->source) return {};
  std::set<int64_t> members{sink};
  const int64_t least = largest_bytes(list.kernels[sink].outputs());
  while (members.size() < kLongestChain) {
    const int64_t next = largest_bytes(list.kernels[*members.begin()].outputs());
    std::optional<int64_t> widest;
    int64_t most = least;
    for (const int64_t k : private_producers(list, users, members)) {
      const int64_t bytes = largest_bytes(list.kernels[k].outputs());
      const bool is_waist = list.kernels[*members.begin()].is_product() && bytes < next &&
                            bytes <= largest_bytes(list.kernels[k].inputs());
      // A softmax narrows its rows, and only passes them on.
      const int64_t width = list.kernels[k].nest()->row_reductions.empty()
                                ? bytes
                                : std::max(bytes, largest_bytes(list.kernels[k].inputs()));
      if (width > most && !is_waist && k < *members.begin())
        std::tie(widest, most) = std::pair(k, width);
    }
    if (!widest) break;
    members.insert(*widest);
  }
  Chain chain{{members.begin(), members.end()}};
  const std::set<int64_t> wider = are_products(list, members)
                                      ? with_input_maps(list, users, members)
                                      : with_projections(list, users, members);
  if (wider.size() > members.size()) chain.extended = {wider.begin(), wider.end()};
  return chain;
}

std::vector<StripPlan> strip_plans(const Target& target, const KernelList& list, const Chain& chain,
                                   std::span<const ScheduleEstimate> layers) {
  PlanRanker ranker(target, list, layers);
  const std::vector<int64_t>& core = chain.core;
  // One that starts on the lanes is better run beside the product before it.
  const auto add_chain = [&](const std::vector<int64_t>& members) {
    if (list.kernels[members.front()].is_product()) ranker.add_plans(members);
  };
  add_chain(core);
  ranker.add_plans(chain.extended);
  if (core.size() > 2) {
    add_chain({core.begin() + 1, core.end()});
    const BufferUsers users(list);
    std::set<int64_t> front{core.end()[-2]};
    for (auto earlier = core.rbegin() + 2; earlier != core.rend(); ++earlier) {
      if (!private_producers(list, users, front).contains(*earlier)) break;
      front.insert(*earlier);
    }
    add_chain({front.begin(), front.end()});
  }
  return ranker.best();
}

}  // namespace systola::npu
