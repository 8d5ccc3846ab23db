// Runs the blocks of one launch in turn, and each block a warp at a time from barrier to barrier.
#pragma once

#include <span>
#include <string_view>

#include "simulator/ptx/context.h"

namespace systola::sim::ptx {

struct Grid {
  std::string_view name;
  const Kernel& kernel;
  int64_t blocks = 0;
  int threads = 0;
  std::span<const uint64_t> parameters;
  std::span<Region* const> variables;  // shared and local
  int64_t block_budget_instructions = 0;
};

void run_grid(const Grid& grid, Context& context);

}  // namespace systola::sim::ptx
