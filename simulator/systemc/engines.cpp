#include "simulator/systemc/engines.h"

#include <algorithm>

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

  int64_t start = std::max({*queued, free_from_, accepts_from(instruction)});
  for (int e = 0; e < isa::kEngineCount; ++e) {
    const auto ended = wiring_.engines[e].ended.await(head.needs[e]);
    if (!ended) return std::nullopt;
    start = std::max(start, *ended);
  }
  if (!wiring_.kernel.reach(start, tick_)) return std::nullopt;

  wires_.queue.pop_front();
  wires_.dequeued.post(start + 1);
  return Active{head.index, start, wiring_.program.hardware.timing(instruction)};
}

void EngineModule::retire(const Active& active, int64_t issued, int64_t done) {
  InstructionTimes& times = wiring_.timeline.instructions[active.index];
  times.start = active.start;
  times.issued = issued;
  times.end = std::max(done + active.timing.latency_cycles, wires_.ended.latest() + 1);
  free_from_ = issued;
  wires_.ended.post(times.end);
  wiring_.timeline.cycles = std::max(wiring_.timeline.cycles, times.end);

  if (wiring_.progress) {
    int64_t retired = 0;
    for (const EngineWires& wires : wiring_.engines) retired += wires.ended.steps();
    wiring_.progress("simulating", retired, std::ssize(wiring_.program.instructions));
  }
}

ComputeEngine::ComputeEngine(const sc_core::sc_module_name& name, Wiring& wiring,
                             isa::Engine engine)
    : EngineModule(name, wiring, engine, Tick::other) {}

bool ComputeEngine::advance() {
  const std::optional<Active> active = try_start();
  if (!active) return false;
  if (wiring_.machine != nullptr) wiring_.machine->execute(active->index, {});
  last_opcode_ = wiring_.program.instructions[active->index].opcode;
  const int64_t issued = active->start + active->timing.issue_cycles;
  retire(*active, issued, issued);
  return true;
}

int64_t ComputeEngine::accepts_from(const isa::Instruction& head) const {
  const bool drains = engine_ == isa::Engine::vector && head.opcode != last_opcode_;
  return drains ? wires_.ended.latest() : 0;
}

DmaEngine::DmaEngine(const sc_core::sc_module_name& name, Wiring& wiring, isa::Engine engine)
    : EngineModule(name, wiring, engine, engine == isa::Engine::load ? Tick::load : Tick::store),
      port(wiring.kernel,
           engine == isa::Engine::load ? tlm::TLM_READ_COMMAND : tlm::TLM_WRITE_COMMAND),
      config_(wiring.program.hardware.config()) {}

int64_t DmaEngine::accepts_from(const isa::Instruction&) const {
  // Every earlier instruction has made its last request, so its end is known.
  return *wires_.ended.await(wires_.ended.steps() + 1 - config_.dma_depth);
}

bool DmaEngine::begin_instruction() {
  active_ = try_start();
  if (!active_) return false;
  const isa::Instruction& instruction = wiring_.program.instructions[active_->index];
  dma_ = &std::get<isa::Dma>(instruction.fields);
  gathers_ = wiring_.program.hardware.spec(instruction).semantics == isa::Semantics::gather;
  steps_begun_ = 0;
  next_request_ = active_->start + active_->timing.issue_cycles;
  return true;
}

void DmaEngine::begin_step() {
  const int64_t step = steps_begun_++;
  int64_t dram_step = step;
  if (gathers_) {
    // Every row of a table is cut into the same bursts, so without values any row will do.
    const Machine* machine = wiring_.machine;
    dram_step = machine != nullptr ? machine->gathered_row(active_->index, step) : 0;
  }
  bursts_ = BurstSplitter(config_, *dma_, step, dram_step);
}

bool DmaEngine::advance() {
  if (!active_) return begin_instruction();
  if (!wiring_.kernel.reach(next_request_, tick_)) return false;

  if (bursts_.done()) begin_step();
  const Burst burst = bursts_.next();
  std::byte* data = wiring_.machine != nullptr
                        ? wiring_.machine->memory().scratchpad(burst.scratchpad_address)
                        : nullptr;
  const BusPort::Reply reply = port.transfer(burst.dram_address, data, burst.size_bytes);
  if (wiring_.machine != nullptr) {
    const bool stores = engine_ == isa::Engine::store;
    wiring_.machine->log_write(active_->index,
                               stores ? burst.dram_address : burst.scratchpad_address, data,
                               burst.size_bytes);
  }
  wiring_.timeline.instructions[active_->index].dram_bytes +=
      beats_touched(burst.dram_address, burst.size_bytes, config_.bus_bytes) * config_.bus_bytes;

  next_request_ = reply.accepted + 1;
  if (!bursts_.done()) return true;
  if (steps_begun_ == dma_->loops[2].count) {
    retire(*active_, next_request_, reply.answered);
    active_.reset();
  } else if (gathers_) {
    next_request_ = reply.accepted + active_->timing.issue_cycles;
  }
  return true;
}

}  // namespace systola::sim
