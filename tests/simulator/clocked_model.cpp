#include "tests/simulator/clocked_model.h"

#include <algorithm>
#include <deque>

namespace systola::sim {
namespace {

using isa::Engine;

constexpr int64_t kNever = int64_t{1} << 60;

struct Transfer {
  int64_t beats = 0;
  bool writes = false;
  int64_t pause = 1;  // from the previous request's acceptance
  int64_t accepted = kNever;
  int64_t finished = kNever;
};

class Memory {
 public:
  explicit Memory(const isa::Config& config) : config_(config) {}

  void present(Transfer& transfer) { presented_.push_back(&transfer); }

  void clock(int64_t t) {
    while (!presented_.empty() && std::ssize(in_flight_) < config_.dram_max_bursts) {
      presented_.front()->accepted = t;
      in_flight_.push_back(presented_.front());
      presented_.pop_front();
    }
    for (int64_t slot = 0; slot < config_.dram_bytes_per_cycle && !in_flight_.empty(); ++slot) {
      Transfer& head = *in_flight_.front();
      if (t < head.accepted + std::max<int64_t>(config_.dram_latency_cycles, head.writes ? 4 : 1)) {
        break;
      }
      if (++slots_used_ < std::max(config_.bus_bytes, config_.dram_bytes_per_cycle)) continue;
      slots_used_ = 0;
      if (--head.beats > 0) continue;
      head.finished = t;
      in_flight_.pop_front();
    }
  }

 private:
  const isa::Config& config_;
  std::deque<Transfer*> presented_;
  std::deque<Transfer*> in_flight_;
  int64_t slots_used_ = 0;
};

struct Job {
  Engine engine = Engine::load;
  isa::Timing timing;
  std::vector<size_t> awaited;
  Transfer fetch;
  std::vector<Transfer> bursts;
  size_t bursts_presented = 0;
  InstructionTimes times{kNever, kNever, kNever, kNever, 0};
};

// Byte by byte. A `gather` is taken to read rows 0, 1, 2 and so on.
std::vector<Transfer> bursts_of(const isa::Config& config, const isa::Dma& dma,
                                isa::Semantics semantics, int64_t issue_cycles) {
  std::vector<Transfer> bursts;
  const auto& [inner, middle, outer] = dma.loops;
  for (int64_t i = 0; i < outer.count; ++i) {
    const size_t first_of_step = bursts.size();
    for (int64_t run = 0; run < middle.count * inner.count; ++run) {
      const int64_t from = dma.dram_address + i * outer.dram_stride +
                           run / inner.count * middle.dram_stride +
                           run % inner.count * inner.dram_stride;
      for (int64_t address = from; address < from + dma.run_bytes; ++address) {
        if (address == from || address % config.burst_bytes == 0) {
          bursts.push_back({.writes = semantics == isa::Semantics::store});
        }
        if (address == from || address % config.bus_bytes == 0) ++bursts.back().beats;
      }
    }
    if (semantics == isa::Semantics::gather) bursts[first_of_step].pause = issue_cycles;
  }
  return bursts;
}

class Npu {
 public:
  explicit Npu(const isa::Program& program)
      : program_(program), config_(program.hardware.config()), memory_(config_) {
    std::array<std::vector<size_t>, isa::kEngineCount> earlier;
    for (const isa::Instruction& instruction : program.instructions) {
      const isa::InstructionSpec& spec = program.hardware.spec(instruction);
      Job job{.engine = spec.engine, .timing = program.hardware.timing(instruction)};
      job.fetch.beats = fetch_beats();
      for (int e = 0; e < isa::kEngineCount; ++e) {
        const int64_t position = std::ssize(earlier[e]) - instruction.waits[e];
        if (instruction.waits[e] > 0 && position >= 0) job.awaited.push_back(earlier[e][position]);
      }
      if (instruction.is_skipped) {
        job.timing = {2, 0};
      } else if (const auto* dma = std::get_if<isa::Dma>(&instruction.fields)) {
        job.bursts = bursts_of(config_, *dma, spec.semantics, job.timing.issue_cycles);
        for (const Transfer& burst : job.bursts) {
          job.times.dram_bytes += burst.beats * config_.bus_bytes;
        }
      }
      earlier[static_cast<int>(spec.engine)].push_back(jobs_.size());
      jobs_.push_back(job);
    }
  }

  Timeline run() {
    for (; ended_ < jobs_.size(); ++t_) {
      fetch();
      // Before the engines, so that a start frees its place in the queue only for the next cycle.
      dispatch();
      for (Unit& unit : units_) {
        start(unit);
        request(unit);
      }
      memory_.clock(t_);
      for (Unit& unit : units_) complete(unit);
    }
    Timeline timeline{.fetch_bytes_each = fetch_beats() * config_.bus_bytes};
    for (const Job& job : jobs_) {
      timeline.instructions.push_back(job.times);
      timeline.cycles = std::max(timeline.cycles, job.times.end);
    }
    return timeline;
  }

 private:
  struct Unit {
    std::deque<size_t> queue;
    std::vector<size_t> started;
    size_t ended = 0;
  };

  int64_t fetch_beats() const { return (config_.instruction_bytes - 1) / config_.bus_bytes + 1; }

  void fetch() {
    if (fetched_ == jobs_.size()) return;
    if (fetched_ > 0 && jobs_[fetched_ - 1].fetch.accepted >= t_) return;
    if (static_cast<int64_t>(fetched_ - dispatched_) == config_.fetch_depth) return;
    memory_.present(jobs_[fetched_++].fetch);
  }

  void dispatch() {
    if (dispatched_ == jobs_.size()) return;
    Job& job = jobs_[dispatched_];
    std::deque<size_t>& queue = units_[static_cast<int>(job.engine)].queue;
    if (job.fetch.finished >= t_) return;
    if (program_.instructions[dispatched_].has_affines() && held_++ < config_.affine_cycles) return;
    if (std::ssize(queue) == config_.queue_depth) return;
    held_ = 0;
    job.times.queued = t_ + 1;
    queue.push_back(dispatched_++);
  }

  void start(Unit& unit) {
    if (unit.queue.empty()) return;
    const size_t index = unit.queue.front();
    Job& job = jobs_[index];
    const auto running = [&](size_t i) { return jobs_[i].times.end > t_; };
    if (job.times.queued > t_ || std::ranges::any_of(job.awaited, running)) return;
    if (!unit.started.empty()) {
      const size_t previous = unit.started.back();
      if (jobs_[previous].times.issued > t_) return;
      if (program_.instructions[index].is_skipped && running(previous)) return;
      if (job.engine == Engine::vector && running(previous) &&
          program_.instructions[previous].opcode != program_.instructions[index].opcode) {
        return;
      }
    }
    if (job.bursts.empty()) {
      job.times.issued = t_ + job.timing.issue_cycles;
    } else if (std::ranges::count_if(unit.started, running) == config_.dma_depth) {
      return;
    }
    job.times.start = t_;
    unit.started.push_back(index);
    unit.queue.pop_front();
  }

  void request(Unit& unit) {
    if (unit.started.empty()) return;
    Job& job = jobs_[unit.started.back()];
    const size_t next = job.bursts_presented;
    if (next == job.bursts.size()) return;
    const int64_t due = next == 0 ? job.times.start + job.timing.issue_cycles
                                  : job.bursts[next - 1].accepted + job.bursts[next].pause;
    if (due <= t_) memory_.present(job.bursts[job.bursts_presented++]);
  }

  // At most one instruction ends in a cycle, the oldest.
  void complete(Unit& unit) {
    if (unit.ended == unit.started.size()) return;
    Job& newest = jobs_[unit.started.back()];
    if (!newest.bursts.empty() && newest.bursts.back().accepted == t_) newest.times.issued = t_ + 1;

    Job& oldest = jobs_[unit.started[unit.ended]];
    const int64_t done = oldest.bursts.empty() ? oldest.times.issued
                                               : oldest.bursts.back().finished +
                                                     (oldest.engine == Engine::store ? 1 : 0);
    if (done + oldest.timing.latency_cycles > t_ + 1) return;
    oldest.times.end = t_ + 1;
    ++unit.ended;
    ++ended_;
  }

  const isa::Program& program_;
  const isa::Config& config_;
  Memory memory_;
  std::vector<Job> jobs_;
  std::array<Unit, isa::kEngineCount> units_;
  int64_t t_ = 0;
  size_t fetched_ = 0;
  size_t dispatched_ = 0;
  size_t ended_ = 0;
  int64_t held_ = 0;
};

}  // namespace

Timeline run_clocked(const isa::Program& program) {
  return Npu(program).run();
}

}  // namespace systola::sim
