#include "simulator/systemc/engines.h"

#include <algorithm>

#include "isa/semantics/semantics.h"
#include "isa/timing.h"

namespace systola::sim {

EngineModule::EngineModule(const sc_core::sc_module_name& name, Wiring& wiring, isa::Engine engine,
                           Tick tick)
    : sc_module(name), wiring_(wiring), wires_(wiring.wires(engine)), engine_(engine), tick_(tick) {
  SC_METHOD(process);
}

void EngineModule::process() {
  wiring_.kernel.guard([this] {
    while (advance()) {
    }
  });
}

std::optional<EngineModule::Active> EngineModule::try_start() {
  const auto queued = wires_.queued.await(wires_.dequeued.steps() + 1);
  if (!queued) return std::nullopt;
  const QueueEntry head = wires_.queue.front();
  const isa::Instruction& instruction = wiring_.program.instructions[head.index];

  int64_t start = std::max(*queued, free_from_);
  const isa::Config& config = wiring_.program.hardware.config();
  if (const int64_t wait = implied_wait(config, engine_, last_opcode_, instruction)) {
    // Every earlier instruction has issued, so its end is known.
    start = std::max(start, *wires_.ended.await(wires_.ended.steps() + 1 - wait));
  }
  for (int e = 0; e < isa::kEngineCount; ++e) {
    const auto ended = wiring_.engines[e].ended.await(head.needs[e]);
    if (!ended) return std::nullopt;
    start = std::max(start, *ended);
  }
  if (!wiring_.kernel.reach(start, tick_)) return std::nullopt;

  last_opcode_ = instruction.opcode;
  wires_.queue.pop_front();
  wires_.dequeued.post(start + 1);
  return Active{head.index, start, wiring_.program.hardware.timing(instruction)};
}

void EngineModule::retire(const Active& active, int64_t issued, int64_t end) {
  SharedWiring& shared = wiring_.shared;
  InstructionTimes& times = wiring_.times(active.index);
  times.start = active.start;
  times.issued = issued;
  times.end = isa::end_cycle(end, wires_.ended.latest());
  free_from_ = issued;
  wires_.ended.post(times.end);
  shared.timeline.cycles = std::max(shared.timeline.cycles, times.end);
  if (shared.progress)
    shared.progress("simulating", ++shared.retired, std::ssize(shared.program.instructions));
}

ComputeEngine::ComputeEngine(const sc_core::sc_module_name& name, Wiring& wiring,
                             isa::Engine engine)
    : EngineModule(name, wiring, engine, Tick::other) {}

bool ComputeEngine::advance() {
  const std::optional<Active> active = try_start();
  if (!active) return false;
  if (wiring_.machine != nullptr) wiring_.machine->execute(active->index, {});
  const int64_t issued = active->start + active->timing.issue_cycles;
  retire(*active, issued, issued + active->timing.latency_cycles);
  return true;
}

namespace {

Master master_of(isa::Engine engine) {
  return engine == isa::Engine::load ? Master::load : Master::store;
}

}  // namespace

DmaEngine::DmaEngine(const sc_core::sc_module_name& name, Wiring& wiring, isa::Engine engine)
    : EngineModule(name, wiring, engine, tick_of(wiring.core, master_of(engine))),
      port(wiring.kernel, wiring.core, master_of(engine)),
      config_(wiring.program.hardware.config()) {}

bool DmaEngine::begin_instruction() {
  active_ = try_start();
  if (!active_) return false;
  const isa::Instruction& instruction = wiring_.program.instructions[active_->index];
  if (instruction.is_skipped) {
    const int64_t issued = active_->start + active_->timing.issue_cycles;
    retire(*active_, issued, issued);
    active_.reset();
    return true;
  }
  dma_ = &std::get<isa::Dma>(instruction.fields);
  looks_up_steps_ =
      code_of(wiring_.program.hardware.spec(instruction).semantics).dma->dram_step != nullptr;
  steps_begun_ = 0;
  next_request_ = active_->start + active_->timing.issue_cycles;
  return true;
}

void DmaEngine::begin_step() {
  const int64_t step = steps_begun_++;
  int64_t dram_step = step;
  if (looks_up_steps_) {
    // Every row of a table is cut into the same bursts, so without values any row will do.
    const Machine* machine = wiring_.machine;
    dram_step = machine != nullptr ? machine->dram_step(active_->index, step) : 0;
  }
  bursts_ = BurstSplitter(config_, *dma_, step, dram_step);
}

bool DmaEngine::finish_await(const isa::Dma& await) {
  const CoreWires& peer = wiring_.shared.cores[await.core];
  const auto loaded = peer[static_cast<size_t>(isa::Engine::load)].ended.await(await.loads);
  if (!loaded) return false;
  const auto stored = peer[static_cast<size_t>(isa::Engine::store)].ended.await(await.stores);
  if (!stored) return false;
  const int64_t end = isa::await_end(active_->start, std::max(*loaded, *stored), active_->timing);
  retire(*active_, end, end);
  active_.reset();
  return true;
}

bool DmaEngine::advance() {
  if (!active_) return begin_instruction();
  if (const isa::Dma* await = awaited_by(wiring_.program.instructions[active_->index]))
    return finish_await(*await);
  if (!wiring_.kernel.reach(next_request_, tick_)) return false;

  if (bursts_.done()) begin_step();
  const Burst burst = bursts_.next();
  std::byte* data = wiring_.machine != nullptr
                        ? wiring_.machine->memory().scratchpad(burst.scratchpad_address)
                        : nullptr;
  const BusPort::Reply reply =
      port.transfer(burst.dram_address, data, burst.size_bytes, looks_up_steps_);
  if (wiring_.machine != nullptr) {
    const bool stores = engine_ == isa::Engine::store;
    wiring_.machine->log_write(active_->index,
                               stores ? burst.dram_address : burst.scratchpad_address, data,
                               burst.size_bytes);
  }
  wiring_.times(active_->index).dram_bytes +=
      beats_touched(burst.dram_address, burst.size_bytes, config_.bus_bytes) * config_.bus_bytes;

  next_request_ = reply.accepted + 1;
  if (!bursts_.done()) return true;
  if (steps_begun_ == dma_->loops[2].count) {
    retire(*active_, next_request_, reply.answered + active_->timing.latency_cycles);
    active_.reset();
  } else if (looks_up_steps_) {
    next_request_ = reply.accepted + active_->timing.issue_cycles;
  }
  return true;
}

}  // namespace systola::sim
