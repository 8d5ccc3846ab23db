// Both ends of the TLM-2.0 link to DRAM. A transaction is one burst. The memory answers at once:
// the annotated delay runs to the last beat or the write response, and an extension tells who asks
// and when the request was accepted. A run without values carries no data.
#pragma once

#include <tlm_utils/simple_initiator_socket.h>
#include <tlm_utils/simple_target_socket.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <tlm>

#include "simulator/memory/dram.h"
#include "simulator/memory/dram_timing.h"
#include "simulator/systemc/kernel.h"

namespace systola::sim {

struct Handshake : tlm::tlm_extension<Handshake> {
  tlm::tlm_extension_base* clone() const override { return new Handshake(*this); }
  void copy_from(const tlm::tlm_extension_base& other) override {
    *this = static_cast<const Handshake&>(other);
  }

  BurstRequest request;  // but for what the payload says
  int64_t accepted = 0;
};

// An initiator's end, for one direction.
class BusPort {
 public:
  struct Reply {
    int64_t accepted = 0;
    int64_t answered = 0;
  };

  BusPort(const Kernel& kernel, int core, Master master);

  // Presents a burst in the current cycle.
  Reply transfer(int64_t address, std::byte* data, int64_t size_bytes, bool is_indexed = false);

  tlm_utils::simple_initiator_socket<BusPort> socket{"socket"};

 private:
  const Kernel& kernel_;
  tlm::tlm_generic_payload payload_;
  Handshake* handshake_;  // owned by the payload
};

class DramModule : public sc_core::sc_module {
 public:
  // `contents` is null in a run without values.
  DramModule(const sc_core::sc_module_name& name, const Kernel& kernel, const isa::Config& config,
             Dram* contents);

  void connect(BusPort& port);
  DramCounts finish() { return timing_.finish(); }

 private:
  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);

  const Kernel& kernel_;
  int64_t bus_bytes_;
  DramTiming timing_;
  Dram* contents_;
  std::deque<tlm_utils::simple_target_socket<DramModule>> sockets_;
  size_t connected_ = 0;
};

}  // namespace systola::sim
