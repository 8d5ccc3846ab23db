#include "compiler/npu/emit/schedule.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <deque>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

#include "compiler/npu/emit/dependencies.h"
#include "isa/derived.h"
#include "isa/timing.h"

namespace systola::npu {
namespace {

using isa::kEngineCount;

constexpr int kLoad = static_cast<int>(isa::Engine::load);
constexpr int kStore = static_cast<int>(isa::Engine::store);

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
  double end_of(int32_t count) const { return count == 0 ? 0 : ends[count - 1]; }
  int32_t ended_by(double cycle) const {
    return static_cast<int32_t>(std::ranges::upper_bound(ends, cycle) - ends.begin());
  }
};

double transfer_cycles(const Target& target, const isa::Dma& dma) {
  int64_t address_bits = dma.dram_address;
  for (const isa::Loop& loop : dma.loops) address_bits |= loop.dram_stride;
  return target.run_cycles(count_runs(dma), dma.run_bytes,
                           address_bits % target.config.bus_bytes == 0, dma.loops[0].dram_stride);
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

// What the cores' schedulers fill in together.
struct Schedule {
  isa::Program& program;
  const Dependencies needs;
  std::vector<size_t> order;
  ScheduleEstimates estimates;
};

// Of one core. It takes its share of DRAM's bandwidth as its own.
class CoreScheduler {
 public:
  CoreScheduler(const Target& target, Schedule& schedule, const std::deque<CoreScheduler>& cores)
      : target_(target),
        schedule_(schedule),
        program_(schedule.program),
        needs_(schedule.needs.own),
        cores_(cores),
        longest_wait_(target.hardware.field_max(isa::Engine::load, "wait")),
        fetch_(target) {}

  struct Choice {
    double start = HUGE_VAL;
    int queue = 0;
  };

  void add(size_t index, int queue) { queues_[queue].instructions.push_back(index); }
  double memory_free() const { return memory_free_; }

  Choice choose() {
    Choice first;
    for (int q = 0; q < kQueueCount; ++q) {
      const double own = next_start(q);
      if (own < first.start || (own == first.start && wins_tie(q, first.queue))) first = {own, q};
    }
    return first;
  }

  // Fills in its waits, and adds it to the order.
  void take(const Choice& choice) {
    Queue& queue = queues_[choice.queue];
    EngineState& engine = engines_[engine_of(choice.queue)];
    const size_t index = queue.next();
    await_peers(engine, index, choice.start);
    schedule_.order.push_back(index);
    for (int q = 0; q < kQueueCount; ++q)
      wait_for(engine, index, engine_of(q), count_of(q, needs_[index][q]));
    engine.starts.push_back(std::max({choice.start, engine.free, fetch_.dispatch(engine)}));
    occupy(engine, index, choice.queue < kEngineCount);
    queue.counts.push_back(engine.scheduled());
    queue.ready.reset();
  }

 private:
  // The latest `await` of a core.
  struct Awaited {
    std::array<int32_t, kEngineCount> counts{};
    int32_t place = 0;  // the count of LOAD's instructions up to it
  };

  // A product's epilogue goes first, since it frees the accumulator. DRAM is shared evenly.
  bool wins_tie(int other_kernels, int products) const {
    const auto engine = static_cast<isa::Engine>(engine_of(products));
    return engine_of(other_kernels) == engine_of(products) && engine != isa::Engine::vector &&
           products_lead_ >= 0;
  }

  // Of its engine's instructions, up to so many of a queue's.
  int32_t count_of(int queue, int32_t count) const {
    return count == 0 ? 0 : queues_[queue].counts[count - 1];
  }

  double end_of(int queue, int32_t count) const {
    if (count > std::ssize(queues_[queue].counts)) return HUGE_VAL;
    return engines_[engine_of(queue)].end_of(count_of(queue, count));
  }

  std::span<const PeerNeed> peer_needs(size_t index) const {
    if (cores_.size() == 1) return {};
    const auto found = schedule_.needs.peers.find(index);
    return found == schedule_.needs.peers.end() ? std::span<const PeerNeed>() : found->second;
  }

  double next_start(int number) {
    Queue& queue = queues_[number];
    if (queue.is_done()) return HUGE_VAL;
    if (!queue.ready) {
      double ready = 0;
      for (int q = 0; q < kQueueCount && ready < HUGE_VAL; ++q)
        ready = std::max(ready, end_of(q, needs_[queue.next()][q]));
      if (ready == HUGE_VAL) return ready;
      for (const auto& [core, q, count] : peer_needs(queue.next()))
        ready = std::max(ready, cores_[core].end_of(q, count));
      if (ready == HUGE_VAL) return ready;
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
  void wait_for(EngineState& engine, size_t index, int other, int32_t need) {
    if (need <= engine.known[other]) return;
    const int32_t before = engines_[other].scheduled();
    const int64_t distance = std::min<int64_t>(before - need + 1, longest_wait_);
    program_.instructions[index].waits[other] = distance;
    engine.known[other] = before - static_cast<int32_t>(distance) + 1;
  }

  void await_peers(EngineState& engine, size_t index, double start) {
    for (const PeerNeed& need : peer_needs(index)) {
      const CoreScheduler& peer = cores_[need.core];
      const Awaited& awaited = awaited_[need.core];
      if (peer.count_of(need.queue, need.count) > awaited.counts[engine_of(need.queue)]) {
        double end = 0;
        for (const auto& [core, queue, count] : peer_needs(index))
          end = std::max(end, core == need.core ? peer.end_of(queue, count) : 0);
        add_await(index, need.core, std::midpoint(end, std::max(start, end)));
      }
      if (&engine != &engines_[kLoad]) wait_for(engine, index, kLoad, awaited.place);
    }
  }

  // Of all that the core is expected to have done by `horizon`, which spares later ones.
  void add_await(size_t before, int core, double horizon) {
    Awaited& awaited = awaited_[core];
    for (const int e : {kLoad, kStore})
      awaited.counts[e] = std::max(awaited.counts[e], cores_[core].engines_[e].ended_by(horizon));
    isa::Instruction await = target_.select(
        isa::Engine::load,
        {.core = core, .loads = awaited.counts[kLoad], .stores = awaited.counts[kStore]});
    await.core = program_.instructions[before].core;
    EngineState& load = engines_[kLoad];
    load.starts.push_back(
        std::max({load.free, load.end_of(load.scheduled()), fetch_.dispatch(load)}));
    load.end_at(load.free =
                    isa::await_end(load.starts.back(), horizon, target_.hardware.timing(await)));
    awaited.place = load.scheduled();
    memory_free_ += target_.fetch_cycles();
    schedule_.order.push_back(program_.instructions.size());
    program_.instruction_layers.push_back(program_.instruction_layers[before]);
    program_.instructions.push_back(await);
  }

  void occupy(EngineState& engine, size_t index, bool of_product) {
    const double start = engine.starts.back();
    const isa::Instruction& instruction = program_.instructions[index];
    ScheduleEstimate& layer = schedule_.estimates.layers[program_.instruction_layers[index]];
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

  const Target& target_;
  Schedule& schedule_;
  isa::Program& program_;
  const std::vector<Needs>& needs_;
  const std::deque<CoreScheduler>& cores_;
  const int64_t longest_wait_;
  const double most_lead_ = target_.run_cycles(1, target_.config.bank_bytes, true);
  FetchModel fetch_;
  std::array<Queue, kQueueCount> queues_;
  std::array<EngineState, kEngineCount> engines_;
  std::array<Awaited, isa::kMostCores> awaited_;
  double memory_free_ = 0;
  double products_lead_ = 0;  // in DRAM's recent cycles, over the other kernels
};

// So far a layer's cycles are its end, and the others are sums over the cores that work.
void add_up(ScheduleEstimates& estimates, double cores) {
  for (ScheduleEstimate& layer : estimates.layers) {
    layer.cycles = std::max(layer.cycles - estimates.cycles, 0.0);
    estimates.cycles += layer.cycles;
    estimates.array_cycles += layer.array_cycles /= cores;
    estimates.lane_cycles += layer.lane_cycles /= cores;
    estimates.transfer_cycles += layer.transfer_cycles /= cores;
  }
}

void fill_in(const Target& target, Schedule& schedule, std::span<const uint8_t> queues) {
  std::deque<CoreScheduler> cores;
  while (std::ssize(cores) < target.config.cores) cores.emplace_back(target, schedule, cores);
  std::bitset<isa::kMostCores> working;
  for (size_t i = 0; i < queues.size(); ++i) {
    const size_t core = schedule.program.instructions[i].core;
    cores[core].add(i, queues[i]);
    working.set(core);
  }
  schedule.estimates.layers.resize(schedule.program.layers.size());
  for (size_t left = queues.size(); left > 0; --left) {
    CoreScheduler::Choice first;
    CoreScheduler* chosen = nullptr;
    for (size_t c = 0; c < cores.size(); ++c) {
      if (!working[c]) continue;
      const CoreScheduler::Choice own = cores[c].choose();
      if (own.start < first.start) std::tie(first, chosen) = std::pair(own, &cores[c]);
    }
    SYSTOLA_ASSERT(chosen != nullptr);
    chosen->take(first);
  }
  add_up(schedule.estimates, static_cast<double>(std::max<size_t>(working.count(), 1)));
  for (const CoreScheduler& core : cores)
    schedule.estimates.cycles = std::max(schedule.estimates.cycles, core.memory_free());
}

}  // namespace

ScheduleEstimates schedule(const Target& target, isa::Program& program,
                           std::span<const uint8_t> queues) {
  Schedule made{program, find_dependencies(program, queues)};
  fill_in(target, made, queues);
  std::vector<size_t>& order = made.order;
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
  return std::move(made.estimates);
}

}  // namespace systola::npu
