// What a running instruction sees besides its rows: the memory, the active lanes and the counts.
#pragma once

#include <string>
#include <vector>

#include "simulator/ptx/code.h"
#include "simulator/ptx/ptx.h"
#include "simulator/ptx/shared_history.h"

namespace systola::sim::ptx {

// An allocation or a variable.
struct Region {
  std::string name;
  Space space = Space::global;
  uint64_t address = 0;  // in its space
  uint64_t size_bytes = 0;
  std::vector<std::byte> bytes;  // a local variable has a copy for each thread
  SharedHistory history;
};

struct Context {
  // By space and then by window. A window is null if the running kernel has nothing there.
  std::array<std::vector<Region*>, 5> windows;
  Mask active = 0;
  int first_thread = 0;  // of the warp
  Counts counts;

  Region* region_at(Space space, uint64_t address) const {
    const std::vector<Region*>& regions = windows[static_cast<size_t>(space)];
    const uint64_t window = address >> window_bits(space);
    return window < regions.size() ? regions[window] : nullptr;
  }
};

// The block that catches it says where it happened.
struct LaneFault {
  int lane = 0;
  std::string rule;
};

void poison(std::span<std::byte> bytes);

}  // namespace systola::sim::ptx
