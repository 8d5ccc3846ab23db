// The four engines: each starts the head of its queue when the rules of docs/hardware.md allow.
#pragma once

#include <optional>

#include "simulator/memory/bursts.h"
#include "simulator/systemc/bus.h"
#include "simulator/systemc/wiring.h"

namespace systola::sim {

class EngineModule : public sc_core::sc_module {
 protected:
  SC_HAS_PROCESS(EngineModule);
  EngineModule(const sc_core::sc_module_name& name, Wiring& wiring, isa::Engine engine, Tick tick);

  // An instruction that has started.
  struct Active {
    int64_t index = 0;
    int64_t start = 0;
    isa::Timing timing;
  };

  // Does one piece of work and returns true, or arranges to be woken and returns false.
  virtual bool advance() = 0;

  // Starts the head of the queue if its cycle has come, or else arranges to be woken.
  std::optional<Active> try_start();
  // `end` is the cycle in which it would end by itself.
  void retire(const Active& active, int64_t issued, int64_t end);

  Wiring& wiring_;
  EngineWires& wires_;
  const isa::Engine engine_;
  const Tick tick_;

 private:
  void process();

  int64_t free_from_ = 0;
  int last_opcode_ = -1;
};

// MATRIX and VECTOR, which never stall once started.
class ComputeEngine : public EngineModule {
 public:
  ComputeEngine(const sc_core::sc_module_name& name, Wiring& wiring, isa::Engine engine);

 private:
  bool advance() override;
};

// LOAD and STORE, which are woken for each burst.
class DmaEngine : public EngineModule {
 public:
  DmaEngine(const sc_core::sc_module_name& name, Wiring& wiring, isa::Engine engine);

  BusPort port;

 private:
  bool advance() override;
  bool begin_instruction();
  void begin_step();
  bool finish_await(const isa::Dma& await);

  const isa::Config& config_;
  std::optional<Active> active_;
  const isa::Dma* dma_ = nullptr;
  bool looks_up_steps_ = false;
  int64_t steps_begun_ = 0;  // of the outermost loop
  BurstSplitter bursts_;
  int64_t next_request_ = 0;
};

}  // namespace systola::sim
