#include "simulator/systemc/fetch_unit.h"

#include <algorithm>

namespace systola::sim {

FetchUnit::FetchUnit(const sc_core::sc_module_name& name, Wiring& wiring)
    : sc_module(name),
      port(wiring.kernel, wiring.core, Master::fetch),
      wiring_(wiring),
      config_(wiring.program.hardware.config()),
      word_(config_.instruction_bytes) {
  const std::vector<isa::Instruction>& all = wiring.program.instructions;
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    if (all[i].core == wiring.core) instructions_.push_back(i);
  }
  SC_METHOD(fetch_process);
  SC_METHOD(dispatch_process);
}

void FetchUnit::fetch_process() {
  wiring_.kernel.guard([this] {
    while (fetch_next()) {
    }
  });
}

void FetchUnit::dispatch_process() {
  wiring_.kernel.guard([this] {
    while (dispatch_next()) {
    }
  });
}

bool FetchUnit::fetch_next() {
  const int64_t place = arrived_.steps();
  if (place == std::ssize(instructions_)) return false;
  const auto room = dispatched_.await(place + 1 - config_.fetch_depth);
  if (!room ||
      !wiring_.kernel.reach(std::max(*room, port_free_from_), tick_of(wiring_.core, Master::fetch)))
    return false;

  const BusPort::Reply reply = port.transfer(wiring_.shared.code_addresses[instructions_[place]],
                                             word_.data(), config_.instruction_bytes);
  port_free_from_ = reply.accepted + 1;
  arrived_.post(reply.answered + 1);
  return true;
}

bool FetchUnit::dispatch_next() {
  const isa::Program& program = wiring_.program;
  const int64_t place = dispatched_.steps();
  if (place == std::ssize(instructions_)) return false;
  const auto arrived = arrived_.await(place + 1);
  if (!arrived) return false;

  const int64_t index = instructions_[place];
  const isa::Instruction& instruction = program.instructions[index];
  EngineWires& wires = wiring_.wires(program.hardware.spec(instruction).engine);
  const auto room = wires.dequeued.await(wires.queued.steps() + 1 - config_.queue_depth);
  if (!room) return false;
  const int64_t held = instruction.has_affines() ? config_.affine_cycles : 0;
  const int64_t cycle = std::max(std::max(*arrived, dispatched_.latest()) + held, *room);
  if (!wiring_.kernel.reach(cycle, Tick::other)) return false;

  QueueEntry entry{.index = index};
  for (int e = 0; e < isa::kEngineCount; ++e) {
    const int64_t distance = instruction.waits[e];
    if (distance != 0) entry.needs[e] = wiring_.engines[e].queued.steps() + 1 - distance;
  }
  wires.queue.push_back(entry);
  wires.queued.post(cycle + 1);
  dispatched_.post(cycle + 1);
  wiring_.times(index).queued = cycle + 1;
  return true;
}

}  // namespace systola::sim
