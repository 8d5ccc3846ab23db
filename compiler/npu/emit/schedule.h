// Puts a program's instructions in the order in which they are expected to start, and encodes
// their waits. Dispatch is in order, so this is what keeps a full queue from starving the others.
#pragma once

#include <span>
#include <vector>

#include "compiler/npu/target.h"
#include "isa/program/program.h"

namespace systola::npu {

// With several cores, the engines' cycles are their mean.
struct ScheduleEstimate {
  double cycles = 0;  // of a layer: from the end of those before it to its own
  double array_cycles = 0;
  double lane_cycles = 0;
  double transfer_cycles = 0;  // for which fetch, LOAD and STORE occupy the memory

  // Of two programs that are nearly as quick, the one with less traffic takes less energy.
  double cost(double traffic_share = 0.03) const {
    return cycles + traffic_share * transfer_cycles;
  }
};

struct ScheduleEstimates : ScheduleEstimate {
  std::vector<ScheduleEstimate> layers;
};

// The instructions come in an order that is right when each runs alone, and without waits.
// `queues` has that of each. It adds the `await`s between cores.
ScheduleEstimates schedule(const Target& target, isa::Program& program,
                           std::span<const uint8_t> queues);

}  // namespace systola::npu
