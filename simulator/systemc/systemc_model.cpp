#include "simulator/systemc/systemc_model.h"

#include <algorithm>
#include <deque>

#include "isa/check/effort.h"
#include "simulator/systemc/engines.h"
#include "simulator/systemc/fetch_unit.h"

namespace systola::sim {
namespace {

struct Core : sc_core::sc_module {
  Core(const sc_core::sc_module_name& name, Wiring own)
      : sc_module(name),
        wiring(own),
        fetch("fetch", wiring),
        load("load", wiring, isa::Engine::load),
        matrix("matrix", wiring, isa::Engine::matrix),
        vector("vector", wiring, isa::Engine::vector),
        store("store", wiring, isa::Engine::store) {}

  Wiring wiring;
  FetchUnit fetch;
  DmaEngine load;
  ComputeEngine matrix;
  ComputeEngine vector;
  DmaEngine store;
};

void require_all_ended(const isa::Program& program, const Timeline& timeline) {
  const auto stuck = std::ranges::find(timeline.instructions, 0, &InstructionTimes::end);
  if (stuck == timeline.instructions.end()) return;
  const auto index = stuck - timeline.instructions.begin();
  throw ProgramFault(fmt::format("instruction {} ({}) never starts: what it waits for never ends",
                                 index, program.hardware.spec(program.instructions[index]).name));
}

}  // namespace

Timeline run_systemc(const isa::Program& program, Dram* dram, const Progress& progress,
                     WriteLog* writes) {
  const auto simulation = dram != nullptr ? isa::Simulation::values : isa::Simulation::timing;
  check_effort(simulation_steps(program, simulation), simulation);
  const isa::Config& config = program.hardware.config();
  Timeline timeline;
  timeline.instructions.resize(program.instructions.size());
  timeline.fetch_bytes_each = std::max(config.instruction_bytes, config.bus_bytes);
  std::deque<Machine> machines =
      dram != nullptr ? machines_for(program, writes) : std::deque<Machine>();

  Kernel kernel;
  SharedWiring shared{kernel, program, timeline, progress};
  std::deque<Core> cores;
  DramModule memory("dram", kernel, config, dram);
  for (int c = 0; c < config.cores; ++c) {
    Core& core = cores.emplace_back(fmt::format("core{}", c).c_str(),
                                    Wiring{shared, c, machines.empty() ? nullptr : &machines[c]});
    for (BusPort* port : {&core.fetch.port, &core.load.port, &core.store.port})
      memory.connect(*port);
  }
  kernel.run();
  timeline.dram = memory.finish();

  require_all_ended(program, timeline);
  return timeline;
}

}  // namespace systola::sim
