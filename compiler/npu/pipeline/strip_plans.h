// Which layers might be fused in strips, and which strips are worth a trial.
#pragma once

#include <span>
#include <vector>

#include "compiler/npu/emit/schedule.h"
#include "compiler/npu/pipeline/strips.h"

namespace systola::npu {

// A cycle of DRAM's bus counts as this much of a cycle when layers are fused or not: it takes far
// more energy than one of the array.
constexpr double kFusedTrafficShare = 0.15;

// Who writes and who reads each buffer.
struct BufferUsers {
  explicit BufferUsers(const KernelList& list);

  std::vector<std::vector<int64_t>> writers;
  std::vector<std::vector<int64_t>> readers;
};

// Kernels, in order, that end with `sink` and pass on tensors which are larger than its result.
struct Chain {
  std::vector<int64_t> core;
  // With the projections behind which a softmax can hide, or with the Map of an input. Or empty.
  std::vector<int64_t> extended;
};
Chain chain_to(const KernelList& list, const BufferUsers& users, int64_t sink);

// The likeliest first. `layers` has the estimates without strips.
std::vector<StripPlan> strip_plans(const Target& target, const KernelList& list, const Chain& chain,
                                   std::span<const ScheduleEstimate> layers);

}  // namespace systola::npu
