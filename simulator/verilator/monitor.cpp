#include "simulator/verilator/monitor.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/text.h"

namespace systola::sim {
namespace {

constexpr int64_t kLeastPatienceCycles = 10'000;

[[noreturn]] void misbehaves(int64_t cycle, isa::Engine engine, std::string_view what) {
  throw InternalError(
      fmt::format("in cycle {}, the RTL's {} engine {}", cycle, isa::name_of(engine), what));
}

// More than the bus can carry for the instruction, however its runs are aligned.
double traffic_limit_bytes(const isa::Dma& dma, int64_t bus_bytes) {
  auto limit = static_cast<double>(dma.run_bytes + 2 * bus_bytes);
  for (const isa::Loop& loop : dma.loops) limit *= static_cast<double>(loop.count);
  return limit;
}

}  // namespace

Monitor::Monitor(const isa::Program& program, WriteLog* writes, const Progress& progress)
    : program_(program),
      writes_(writes),
      progress_(progress),
      cores_(program.hardware.config().cores) {
  timeline_.instructions.resize(program.instructions.size());
  const isa::Config& config = program.hardware.config();
  int64_t longest_silence = config.dram_latency_cycles + config.bus_bytes;
  if (const auto& device = config.dram_device) {
    const int64_t clocks =
        device->rfc + 4 * device->queue_depth * (device->ras + device->rp + device->wr);
    longest_silence +=
        std::llround(static_cast<double>(clocks) / device->clocks_per_cycle(config.clock_mhz));
  }
  for (int64_t i = 0; i < std::ssize(program.instructions); ++i) {
    const isa::Instruction& instruction = program.instructions[i];
    state_of(instruction.core, program.hardware.spec(instruction).engine).instructions.push_back(i);
    const isa::Timing timing = program.hardware.timing(instruction);
    longest_silence = std::max(longest_silence, timing.issue_cycles + timing.latency_cycles);
  }
  patience_cycles_ = kLeastPatienceCycles + 2 * longest_silence;
}

void Monitor::mark(size_t core, uint8_t engines, size_t EngineState::* count,
                   int64_t InstructionTimes::* time, int64_t cycle) {
  for (int e = 0; engines != 0; ++e, engines >>= 1) {
    if ((engines & 1) == 0) continue;
    EngineState& engine = cores_[core][e];
    if (engine.*count == engine.instructions.size()) {
      misbehaves(cycle, static_cast<isa::Engine>(e), "reports more instructions than it has");
    }
    timeline_.instructions[engine.instructions[(engine.*count)++]].*time = cycle;
    last_event_ = cycle;
  }
}

void Monitor::watch_engines(int64_t cycle, const Pins& pins) {
  for (size_t c = 0; c < cores_.size(); ++c) {
    const CorePins& own = pins.cores[c];
    mark(c, own.trace.queued, &EngineState::queued, &InstructionTimes::queued, cycle);
    mark(c, own.trace.start, &EngineState::started, &InstructionTimes::start, cycle);
    mark(c, own.trace.issued, &EngineState::issued, &InstructionTimes::issued, cycle);
    mark(c, own.trace.end, &EngineState::ended, &InstructionTimes::end, cycle);
    if (own.trace.end != 0) {
      timeline_.cycles = cycle;
      ended_ += __builtin_popcount(own.trace.end);
      if (progress_) progress_("simulating", ended_, std::ssize(program_.instructions));
    }
    if (writes_ == nullptr) continue;
    log_write(c, isa::Engine::load, own.load_write, cycle);
    log_write(c, isa::Engine::matrix, own.matrix_write, cycle);
    log_write(c, isa::Engine::vector, own.vector_write, cycle);
  }
}

// An instruction ends in the cycle after its last write, so a write is the oldest one's.
void Monitor::log_write(size_t core, isa::Engine engine, const WriteProbe& probe, int64_t cycle) {
  if (probe.size_bytes == 0) return;
  const EngineState& state = state_of(core, engine);
  if (state.ended >= state.started) misbehaves(cycle, engine, "writes with no instruction");
  writes_->record(state.instructions[state.ended], probe.address,
                  {probe.data, static_cast<size_t>(probe.size_bytes)});
}

void Monitor::watch_bus(int64_t cycle, const Pins& pins, bool transferred) {
  if (transferred) {
    last_event_ = cycle;
    for (size_t c = 0; c < cores_.size(); ++c) {
      const CorePins& own = pins.cores[c];
      if (own.fetch_ar.valid)
        timeline_.fetch_bytes_each = int64_t{own.fetch_ar.length + 1} << own.fetch_ar.size;
      count_burst(c, isa::Engine::load, own.data_ar, cycle);
      count_burst(c, isa::Engine::store, own.data_aw, cycle);
    }
  } else if (cycle - last_event_ > patience_cycles_) {
    throw InternalError(fmt::format("the RTL hangs: nothing has happened since cycle {}, and {}",
                                    last_event_, oldest_unfinished_text()));
  }
}

void Monitor::count_burst(size_t core, isa::Engine engine, const AddressChannel& request,
                          int64_t cycle) {
  if (!request.valid || !request.ready) return;
  const int64_t index = issuing(core, engine);
  if (index < 0) misbehaves(cycle, engine, "makes a request with no instruction");
  int64_t& bytes = timeline_.instructions[index].dram_bytes;
  bytes += int64_t{request.length + 1} << request.size;
  const auto& dma = std::get<isa::Dma>(program_.instructions[index].fields);
  if (static_cast<double>(bytes) > traffic_limit_bytes(dma, int64_t{1} << request.size)) {
    misbehaves(cycle, engine, "makes requests past the end of " + text_of(index));
  }
}

Issuing Monitor::issuing(size_t core) const {
  const int64_t load = issuing(core, isa::Engine::load);
  return {load >= 0 && std::get<isa::Dma>(program_.instructions[load].fields).index_limit > 0,
          issuing(core, isa::Engine::store)};
}

int64_t Monitor::issuing(size_t core, isa::Engine engine) const {
  const EngineState& state = cores_[core][static_cast<size_t>(engine)];
  return state.issued < state.started ? state.instructions[state.issued] : -1;
}

std::string Monitor::text_of(int64_t index) const {
  return fmt::format("instruction {} ({})", index,
                     program_.hardware.spec(program_.instructions[index]).name);
}

std::string Monitor::running_text() const {
  std::vector<std::string> texts;
  for (const EngineState& engine : std::views::join(cores_)) {
    for (size_t i = engine.ended; i < engine.started; ++i) {
      texts.push_back(text_of(engine.instructions[i]));
    }
  }
  return texts.empty() ? "no instruction" : join(texts);
}

std::string Monitor::oldest_unfinished_text() const {
  const auto oldest = std::ranges::find(timeline_.instructions, 0, &InstructionTimes::end);
  if (oldest == timeline_.instructions.end()) return "every instruction has ended";
  return fmt::format("{} has not {}", text_of(oldest - timeline_.instructions.begin()),
                     oldest->queued == 0   ? "been queued"
                     : oldest->start == 0  ? "started"
                     : oldest->issued == 0 ? "issued"
                                           : "ended");
}

Timeline Monitor::finish() && {
  if (ended_ != std::ssize(program_.instructions)) {
    throw InternalError("the RTL says that it is done, but " + oldest_unfinished_text());
  }
  return std::move(timeline_);
}

}  // namespace systola::sim
