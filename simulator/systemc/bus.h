// Both ends of the TLM-2.0 link to DRAM. A transaction is one burst. The memory answers at once:
// the annotated delay runs to the last beat or the write response, and an extension tells when the
// request was accepted. A run without values carries no data.
#pragma once

#include <tlm_utils/simple_initiator_socket.h>
#include <tlm_utils/simple_target_socket.h>

#include <cstddef>
#include <cstdint>
#include <tlm>

#include "simulator/memory/dram.h"
#include "simulator/memory/dram_timing.h"
#include "simulator/systemc/kernel.h"

namespace systola::sim {

struct Acceptance : tlm::tlm_extension<Acceptance> {
  tlm::tlm_extension_base* clone() const override { return new Acceptance(*this); }
  void copy_from(const tlm::tlm_extension_base& other) override {
    cycle = static_cast<const Acceptance&>(other).cycle;
  }

  int64_t cycle = 0;
};

// An initiator's end, for one direction.
class BusPort {
 public:
  struct Reply {
    int64_t accepted = 0;
    int64_t answered = 0;
  };

  BusPort(const Kernel& kernel, tlm::tlm_command command);

  // Presents a burst in the current cycle.
  Reply transfer(int64_t address, std::byte* data, int64_t size_bytes);

  tlm_utils::simple_initiator_socket<BusPort> socket{"socket"};

 private:
  const Kernel& kernel_;
  tlm::tlm_generic_payload payload_;
  Acceptance* acceptance_;  // owned by the payload
};

class DramModule : public sc_core::sc_module {
 public:
  // `contents` is null in a run without values.
  DramModule(const sc_core::sc_module_name& name, const Kernel& kernel, const isa::Config& config,
             Dram* contents);

  tlm_utils::simple_target_socket<DramModule> fetch_socket{"fetch_socket"};
  tlm_utils::simple_target_socket<DramModule> load_socket{"load_socket"};
  tlm_utils::simple_target_socket<DramModule> store_socket{"store_socket"};

 private:
  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);

  const Kernel& kernel_;
  int64_t bus_bytes_;
  DramTiming timing_;
  Dram* contents_;
};

}  // namespace systola::sim
