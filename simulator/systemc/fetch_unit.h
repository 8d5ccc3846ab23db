// Fetches instructions from DRAM and dispatches them, in order, to the engines' queues.
#pragma once

#include <cstddef>
#include <vector>

#include "simulator/systemc/bus.h"
#include "simulator/systemc/wiring.h"

namespace systola::sim {

class FetchUnit : public sc_core::sc_module {
 public:
  SC_HAS_PROCESS(FetchUnit);
  FetchUnit(const sc_core::sc_module_name& name, Wiring& wiring);

  BusPort port;

 private:
  void fetch_process();
  void dispatch_process();
  // Each handles one instruction and returns true, or arranges to be woken and returns false.
  bool fetch_next();
  bool dispatch_next();

  Wiring& wiring_;
  const isa::Config& config_;
  std::vector<int64_t> instructions_;  // its core's, by their places in the program
  std::vector<std::byte> word_;
  int64_t port_free_from_ = 0;
  Counter arrived_;     // steps in the cycle after a last beat
  Counter dispatched_;  // steps in the cycle after a dispatch
};

}  // namespace systola::sim
