#include "compiler/npu/emit/schedule.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/npu/emit/dependencies.h"
#include "isa/derived.h"
#include "isa/timing.h"

namespace systola::npu {
namespace {

using isa::kEngineCount;

struct EngineState {
  isa::Engine name = isa::Engine::load;
  std::vector<size_t> instructions;
  std::vector<double> ends;  // of those that are scheduled
  double free = 0;
  int last_opcode = -1;
  Needs known{};  // what its waits so far have made sure of

  void end_at(double cycle) {
    ends.push_back(ends.empty() ? cycle : isa::end_cycle(cycle, ends.back()));
  }
  int32_t scheduled() const { return static_cast<int32_t>(ends.size()); }
};

double transfer_cycles(const Target& target, const isa::Dma& dma) {
  int64_t address_bits = dma.dram_address;
  for (const isa::Loop& loop : dma.loops) address_bits |= loop.dram_stride;
  return target.run_cycles(count_runs(dma), dma.run_bytes,
                           address_bits % target.config.bus_bytes == 0);
}

class Scheduler {
 public:
  Scheduler(const Target& target, isa::Program& program)
      : target_(target),
        instructions_(program.instructions),
        needs_(find_dependencies(target.hardware, instructions_, program.arguments)),
        longest_wait_(target.hardware.field_max(isa::Engine::load, "wait")) {
    for (size_t i = 0; i < instructions_.size(); ++i) {
      const isa::Engine engine = target.hardware.spec(instructions_[i]).engine;
      engines_[static_cast<size_t>(engine)].name = engine;
      engines_[static_cast<size_t>(engine)].instructions.push_back(i);
    }
  }

  ScheduleEstimate estimate;

  // Fills in the waits, and gives the order.
  std::vector<size_t> run() {
    std::vector<size_t> order;
    while (order.size() < instructions_.size()) {
      EngineState& engine = *std::ranges::min_element(
          engines_, {}, [&](const EngineState& candidate) { return next_start(candidate); });
      const double start = next_start(engine);
      SYSTOLA_ASSERT(start < HUGE_VAL);
      order.push_back(engine.instructions[engine.scheduled()]);
      set_waits(engine, order.back());
      occupy(engine, instructions_[order.back()], start);
      estimate.cycles = std::max({estimate.cycles, engine.ends.back(), memory_free_});
      if (std::holds_alternative<isa::Matrix>(instructions_[order.back()].fields)) {
        estimate.array_cycles += engine.free - start;
      }
    }
    return order;
  }

 private:
  double next_start(const EngineState& engine) const {
    if (engine.ends.size() == engine.instructions.size()) return HUGE_VAL;
    const size_t next = engine.instructions[engine.scheduled()];
    const Needs& needs = needs_[next];
    double start = engine.free;
    const int64_t wait =
        implied_wait(target_.config, engine.name, engine.last_opcode, instructions_[next]);
    if (wait > 0 && wait <= engine.scheduled()) start = std::max(start, engine.ends.end()[-wait]);
    for (int e = 0; e < kEngineCount; ++e) {
      if (needs[e] > engines_[e].scheduled()) return HUGE_VAL;
      if (needs[e] > 0) start = std::max(start, engines_[e].ends[needs[e] - 1]);
    }
    return start;
  }

  // A distance too long for its field is cut short, which only waits for more.
  void set_waits(EngineState& engine, size_t index) {
    for (int e = 0; e < kEngineCount; ++e) {
      if (needs_[index][e] <= engine.known[e]) continue;
      const int32_t before = engines_[e].scheduled();
      const int64_t distance = std::min<int64_t>(before - needs_[index][e] + 1, longest_wait_);
      instructions_[index].waits[e] = distance;
      engine.known[e] = before - static_cast<int32_t>(distance) + 1;
    }
  }

  void occupy(EngineState& engine, const isa::Instruction& instruction, double start) {
    engine.last_opcode = instruction.opcode;
    memory_free_ += target_.fetch_cycles();
    if (const auto* dma = std::get_if<isa::Dma>(&instruction.fields)) {
      const double latency = target_.dma_latency_cycles;
      const double cycles = transfer_cycles(target_, *dma);
      estimate.transfer_cycles += cycles;
      // LOAD and STORE take turns on the bus, so neither waits for a whole transfer of the other.
      memory_free_ = std::max(memory_free_, start + latency) + cycles;
      const double end = std::min(memory_free_, start + latency + 2 * cycles);
      engine.free = end - latency;
      engine.end_at(end);
      return;
    }
    const isa::Timing timing = target_.hardware.timing(instruction);
    engine.free = start + static_cast<double>(timing.issue_cycles);
    engine.end_at(engine.free + static_cast<double>(timing.latency_cycles));
  }

  const Target& target_;
  std::vector<isa::Instruction>& instructions_;
  const std::vector<Needs> needs_;
  const int64_t longest_wait_;
  std::array<EngineState, kEngineCount> engines_;
  double memory_free_ = 0;
};

}  // namespace

ScheduleEstimate schedule(const Target& target, isa::Program& program) {
  Scheduler scheduler(target, program);
  std::vector<size_t> order = scheduler.run();
  // In place, by following each cycle of the permutation: instructions are large.
  for (size_t first = 0; first < order.size(); ++first) {
    size_t at = first;
    while (order[at] != first) {
      std::swap(program.instructions[at], program.instructions[order[at]]);
      std::swap(program.instruction_layers[at], program.instruction_layers[order[at]]);
      at = std::exchange(order[at], at);
    }
    order[at] = at;
  }
  return scheduler.estimate;
}

}  // namespace systola::npu
