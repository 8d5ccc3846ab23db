#include "compiler/npu/emit/schedule.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <tuple>
#include <utility>

#include "compiler/npu/emit/dependencies.h"
#include "isa/derived.h"
#include "isa/timing.h"

namespace systola::npu {
namespace {

using isa::kEngineCount;

struct Queue {
  std::vector<size_t> instructions;
  std::vector<int32_t> counts;  // of its engine's instructions, up to each that is scheduled
  std::optional<double> ready;  // when all that the next one needs has ended, once that is known

  bool is_done() const { return counts.size() == instructions.size(); }
  size_t next() const { return instructions[counts.size()]; }
};

struct EngineState {
  // Of those that are scheduled.
  std::vector<double> starts;
  std::vector<double> ends;
  double free = 0;
  int last_opcode = -1;
  std::array<int32_t, kEngineCount> known{};  // what its waits so far have made sure of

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

// When instructions reach their engines' queues. A request waits behind the data that DRAM has
// taken.
class FetchModel {
 public:
  explicit FetchModel(const Target& target)
      : target_(target),
        longest_wait_(
            target.run_cycles(target.config.dram_max_bursts, target.config.burst_bytes, true)) {}

  double dispatch(const EngineState& engine) {
    const isa::Config& config = target_.config;
    const auto earlier = [](const std::vector<double>& times, int64_t places) {
      return std::ssize(times) < places ? 0 : times.end()[-places];
    };
    const double requested = earlier(dispatches_, config.fetch_depth);
    for (; !transfers_.empty() && transfers_.front().first <= requested; transfers_.pop_front())
      memory_free_ = transfers_.front().second;
    const double arrived = std::max(requested + static_cast<double>(config.dram_latency_cycles),
                                    std::min(memory_free_, requested + longest_wait_)) +
                           target_.fetch_cycles();
    return dispatches_.emplace_back(
        std::max({arrived, earlier(dispatches_, 1), earlier(engine.starts, config.queue_depth)}));
  }

  void add_transfer(double start, double memory_free) {
    transfers_.emplace_back(start, memory_free);
  }

 private:
  const Target& target_;
  const double longest_wait_;
  std::vector<double> dispatches_;
  std::deque<std::pair<double, double>> transfers_;
  double memory_free_ = 0;
};

class Scheduler {
 public:
  Scheduler(const Target& target, isa::Program& program, std::span<const uint8_t> queues)
      : target_(target),
        program_(program),
        needs_(find_dependencies(program, queues)),
        longest_wait_(target.hardware.field_max(isa::Engine::load, "wait")),
        fetch_(target) {
    for (size_t i = 0; i < queues.size(); ++i) queues_[queues[i]].instructions.push_back(i);
    estimates.layers.resize(program.layers.size());
  }

  ScheduleEstimates estimates;

  // Fills in the waits, and gives the order.
  std::vector<size_t> run() {
    std::vector<size_t> order;
    while (order.size() < needs_.size()) {
      int first = 0;
      double start = HUGE_VAL;
      for (int q = 0; q < kQueueCount; ++q) {
        const double own = next_start(q);
        if (own < start || (own == start && wins_tie(q, first)))
          std::tie(first, start) = std::pair(q, own);
      }
      SYSTOLA_ASSERT(start < HUGE_VAL);
      Queue& queue = queues_[first];
      EngineState& engine = engines_[engine_of(first)];
      order.push_back(queue.next());
      set_waits(engine, order.back());
      engine.starts.push_back(std::max(start, fetch_.dispatch(engine)));
      occupy(engine, order.back(), first < kEngineCount);
      queue.counts.push_back(engine.scheduled());
      queue.ready.reset();
    }
    add_up();
    return order;
  }

 private:
  // A product's epilogue goes first, since it frees the accumulator. DRAM is shared evenly.
  bool wins_tie(int other_kernels, int products) const {
    const auto engine = static_cast<isa::Engine>(engine_of(products));
    return engine_of(other_kernels) == engine_of(products) && engine != isa::Engine::vector &&
           products_lead_ >= 0;
  }

  double next_start(int number) {
    Queue& queue = queues_[number];
    if (queue.is_done()) return HUGE_VAL;
    if (!queue.ready) {
      const Needs& needs = needs_[queue.next()];
      double ready = 0;
      for (int q = 0; q < kQueueCount; ++q) {
        if (needs[q] == 0) continue;
        if (needs[q] > std::ssize(queues_[q].counts)) return HUGE_VAL;
        ready = std::max(ready, engines_[engine_of(q)].ends[queues_[q].counts[needs[q] - 1] - 1]);
      }
      queue.ready = ready;
    }
    const EngineState& engine = engines_[engine_of(number)];
    const double start = std::max(*queue.ready, engine.free);
    // An epilogue that is ready goes first, although the lanes must drain for it.
    const std::optional<double>& epilogue = queues_[queue_of(isa::Engine::vector, true)].ready;
    if (number == queue_of(isa::Engine::vector, false) && epilogue && *epilogue <= start)
      return HUGE_VAL;
    const int64_t wait = implied_wait(target_.config, static_cast<isa::Engine>(engine_of(number)),
                                      engine.last_opcode, program_.instructions[queue.next()]);
    return wait > 0 && wait <= engine.scheduled() ? std::max(start, engine.ends.end()[-wait])
                                                  : start;
  }

  // A distance too long for its field is cut short, which only waits for more.
  void set_waits(EngineState& engine, size_t index) {
    for (int q = 0; q < kQueueCount; ++q) {
      if (needs_[index][q] == 0) continue;
      const int e = engine_of(q);
      const int32_t need = queues_[q].counts[needs_[index][q] - 1];
      if (need <= engine.known[e]) continue;
      const int32_t before = engines_[e].scheduled();
      const int64_t distance = std::min<int64_t>(before - need + 1, longest_wait_);
      program_.instructions[index].waits[e] = distance;
      engine.known[e] = before - static_cast<int32_t>(distance) + 1;
    }
  }

  void occupy(EngineState& engine, size_t index, bool of_product) {
    const double start = engine.starts.back();
    const isa::Instruction& instruction = program_.instructions[index];
    ScheduleEstimate& layer = estimates.layers[program_.instruction_layers[index]];
    engine.last_opcode = instruction.opcode;
    memory_free_ += target_.fetch_cycles();
    layer.transfer_cycles += target_.fetch_cycles();
    if (const auto* dma = std::get_if<isa::Dma>(&instruction.fields)) {
      const double latency = target_.dma_latency_cycles;
      const double cycles = transfer_cycles(target_, *dma);
      layer.transfer_cycles += cycles;
      products_lead_ =
          std::clamp(products_lead_ + (of_product ? cycles : -cycles), -most_lead_, most_lead_);
      // LOAD and STORE take turns on the bus, so neither waits for a whole transfer of the other.
      memory_free_ = std::max(memory_free_, start + latency) + cycles;
      fetch_.add_transfer(start, memory_free_);
      const double end = std::min(memory_free_, start + latency + 2 * cycles);
      engine.free = end - latency;
      engine.end_at(end);
    } else {
      const isa::Timing timing = target_.hardware.timing(instruction);
      const auto issue = static_cast<double>(timing.issue_cycles);
      const bool is_matrix = std::holds_alternative<isa::Matrix>(instruction.fields);
      (is_matrix ? layer.array_cycles : layer.lane_cycles) += issue;
      engine.free = start + issue;
      engine.end_at(engine.free + static_cast<double>(timing.latency_cycles));
    }
    layer.cycles = std::max(layer.cycles, engine.ends.back());
  }

  // So far a layer's cycles are its end.
  void add_up() {
    for (ScheduleEstimate& layer : estimates.layers) {
      layer.cycles = std::max(layer.cycles - estimates.cycles, 0.0);
      estimates.cycles += layer.cycles;
      estimates.array_cycles += layer.array_cycles;
      estimates.lane_cycles += layer.lane_cycles;
      estimates.transfer_cycles += layer.transfer_cycles;
    }
    estimates.cycles = std::max(estimates.cycles, memory_free_);
  }

  const Target& target_;
  isa::Program& program_;
  const std::vector<Needs> needs_;
  const int64_t longest_wait_;
  const double most_lead_ = target_.run_cycles(1, target_.config.bank_bytes, true);
  FetchModel fetch_;
  std::array<Queue, kQueueCount> queues_;
  std::array<EngineState, kEngineCount> engines_;
  double memory_free_ = 0;
  double products_lead_ = 0;  // in DRAM's recent cycles, over the other kernels
};

}  // namespace

ScheduleEstimates schedule(const Target& target, isa::Program& program,
                           std::span<const uint8_t> queues) {
  Scheduler scheduler(target, program, queues);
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
  return std::move(scheduler.estimates);
}

}  // namespace systola::npu
