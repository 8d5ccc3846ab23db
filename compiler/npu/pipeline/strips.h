// Fuses layers on chip. The last one's result is cut into strips, and for each strip the others
// compute only what it needs, into the scratchpad:
//
//   expand; depthwise; project   ->   for each few lines:  expand; depthwise; project
//   scores; softmax; product     ->   for each head:       scores; softmax; product
//
// The lanes copy the lines that two strips share. Layers run a strip or two ahead of their readers,
// so that the array has other work while the lanes do theirs.
#pragma once

#include <optional>
#include <vector>

#include "compiler/npu/rewrite/edit.h"
#include "compiler/npu/target.h"

namespace systola::npu {

struct StripPlan {
  // Kernels, in order. Only they read the results of all but the last, which fill their buffers.
  std::vector<int64_t> members;
  Dims strip;
  // Every layer runs ahead of its readers, and not only those of the lanes. That takes more room.
  bool all_run_ahead = false;
  int64_t workspace_banks = 0;  // of the members that are no products
};

// Nothing if the members cannot be cut so. With `most_strips` it is only good for an estimate.
std::optional<Edit> cut_into_strips(const Target& target, const KernelList& list,
                                    const StripPlan& plan, size_t most_strips = SIZE_MAX);

}  // namespace systola::npu
