// What one start of the NPU, or several together, cost a decoder.
#pragma once

#include "runtime/generate/decoder.h"
#include "simulator/cost/cost.h"

namespace systola::runtime {

struct TokenFigures {
  int64_t cycles = 0;
  // Those of the layers that multiply by weights, that read or write the cache, and that only use
  // the lanes or copy. They add up to `cycles`.
  int64_t weight_cycles = 0;
  int64_t cache_cycles = 0;
  int64_t lane_cycles = 0;
  // For which DRAM would be busy if it gave only the weights and the cache, each once.
  int64_t bound_cycles = 0;
  int64_t macs = 0;
  int64_t dram_read_bytes = 0;
  int64_t dram_write_bytes = 0;
  sim::Energy energy;
  bool is_interpolated = false;

  TokenFigures& operator+=(const TokenFigures& other);
};

TokenFigures sum_of(std::span<const TokenFigures> all);
TokenFigures figures_of(const TimedRun& run, const sim::Technology& technology);
// A `share` of the way from `a` to `b`.
TokenFigures interpolated(const TokenFigures& a, const TokenFigures& b, double share);

}  // namespace systola::runtime
