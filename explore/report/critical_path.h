// Follows the chain of instructions that set a run's length, back from the one that ended last, and
// gives each of the run's cycles to what that chain was then waiting for.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "simulator/profile.h"

namespace systola::explore {

enum class Bottleneck : uint8_t {
  array,           // MATRIX, for the share of its cells that did the model's work
  unfilled_array,  // MATRIX, for the rest
  lanes,
  bandwidth,  // a transfer or a fetch, while DRAM's channel moved data
  latency,    // a transfer, while it did not
  fetch,      // a fetch, while it did not; and dispatch
  pipeline,   // a result on its way out of the array or the lanes
};
constexpr size_t kBottleneckCount = 7;

using BottleneckCycles = std::array<int64_t, kBottleneckCount>;

// Each adds up to the cycles of the run, or of its layer.
struct CriticalPath {
  BottleneckCycles total{};
  std::vector<BottleneckCycles> layers;
};

// If the program is several stages end to end, `stage_starts` has each one's first instruction.
CriticalPath critical_path(const isa::Program& program, const sim::Timeline& timeline,
                           const sim::Profile& profile, std::span<const size_t> stage_starts = {});

}  // namespace systola::explore
