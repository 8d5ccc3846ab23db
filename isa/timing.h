// The timing rules that join instructions, for the model, the profile and the scheduler. Those of a
// single instruction are formulas of the ISA file: see `Hardware::timing`.
#pragma once

#include <algorithm>

#include "isa/hardware.h"

namespace systola::isa {

// From a skipped instruction's start to its `issued` and its `end`.
constexpr int64_t kSkipCycles = 2;

// The wait on its own engine that the hardware adds to an instruction's, or 0. An engine drains
// before it skips or awaits, the lanes drain before their opcode changes, and a DMA engine has only
// so many instructions in flight.
inline int64_t implied_wait(const Config& config, Engine engine, int previous_opcode,
                            const Instruction& instruction) {
  if (instruction.is_skipped || awaited_by(instruction) != nullptr) return 1;
  if (engine == Engine::vector) return instruction.opcode != previous_opcode ? 1 : 0;
  return engine == Engine::matrix ? 0 : config.dma_depth;
}

// Of an `await`, whose `issued` is the same. `awaited` is the end of what it awaits.
template <class Cycle>
Cycle await_end(Cycle start, Cycle awaited, const Timing& timing) {
  return std::max(start + static_cast<Cycle>(timing.issue_cycles),
                  awaited + static_cast<Cycle>(timing.latency_cycles));
}

// An engine's instructions end in order, one a cycle at most.
template <class Cycle>
Cycle end_cycle(Cycle own_end, Cycle previous_end) {
  return std::max(own_end, previous_end + 1);
}

}  // namespace systola::isa
