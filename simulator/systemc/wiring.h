// What the modules of one run share: the engines' queues, their completion counters and the record.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "core/progress.h"
#include "isa/program/invocation.h"
#include "simulator/functional/machine.h"
#include "simulator/systemc/kernel.h"
#include "simulator/timeline.h"

namespace systola::sim {

// A hardware counter, kept as the cycle from which it shows each value. Its owner may post a step
// ahead of time, which lets the readers sleep until then.
class Counter {
 public:
  void post(int64_t cycle) {
    cycles_.push_back(cycle);
    posted_.notify();
  }

  // The cycle from which it is at least `value`. If that is not known yet, the calling SC_METHOD
  // is run again at the next step.
  std::optional<int64_t> await(int64_t value) const {
    if (value <= 0) return 0;
    if (value <= steps()) return cycles_[value - 1];
    sc_core::next_trigger(posted_);
    return std::nullopt;
  }

  int64_t steps() const { return std::ssize(cycles_); }
  // The cycle of the latest step, or 0.
  int64_t latest() const { return cycles_.empty() ? 0 : cycles_.back(); }

 private:
  std::vector<int64_t> cycles_;
  sc_core::sc_event posted_;
};

struct QueueEntry {
  int64_t index = 0;
  // Its waits, as the value that each engine's `ended` must reach.
  std::array<int64_t, isa::kEngineCount> needs{};
};

struct EngineWires {
  std::deque<QueueEntry> queue;
  Counter queued;
  Counter dequeued;  // steps in the cycle after a start
  Counter ended;
};

using CoreWires = std::array<EngineWires, isa::kEngineCount>;

// What the cores share.
struct SharedWiring {
  Kernel& kernel;
  const isa::Program& program;
  Timeline& timeline;
  const Progress& progress;
  const std::vector<int64_t> code_addresses = isa::code_addresses(program);
  std::vector<CoreWires> cores{static_cast<size_t>(program.hardware.config().cores)};
  int64_t retired = 0;
};

// One core's.
struct Wiring {
  SharedWiring& shared;
  int core = 0;
  Machine* machine = nullptr;  // null in a run without values
  Kernel& kernel = shared.kernel;
  const isa::Program& program = shared.program;
  CoreWires& engines = shared.cores[core];

  EngineWires& wires(isa::Engine engine) { return engines[static_cast<size_t>(engine)]; }
  InstructionTimes& times(int64_t index) { return shared.timeline.instructions[index]; }
};

}  // namespace systola::sim
