// DRAM as the RTL sees it: an AXI slave for a core's masters, which also checks their manners. It
// has the timing of DramTiming, or for tests any timing that AXI allows.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <random>
#include <span>

#include "isa/config/config.h"
#include "simulator/memory/dram_timing.h"
#include "simulator/verilator/harness/pins.h"
#include "simulator/write_log.h"

namespace systola::sim {

struct BusFailure {
  Master master = Master::load;
  int64_t burst = 0;    // of that master, from 0
  bool silent = false;  // it is never answered, rather than answered with an error
  int core = 0;
};

// The instructions whose requests a core is making.
struct Issuing {
  bool gathers = false;
  int64_t store = -1;
};

struct MemoryOptions {
  uint64_t base_address = 0;  // of the program, on the bus; a multiple of 4096
  // With a seed, every channel stalls at random, and write data may be taken before its address.
  std::optional<uint64_t> random_seed;
  std::optional<BusFailure> failure;
};

class AxiMemory {
 public:
  // The cores share `timing`, and are served in their order.
  AxiMemory(const isa::Config& config, int core, DramTiming& timing, std::span<std::byte> contents,
            const MemoryOptions& options, WriteLog* writes);

  // Drives the slave's pins for this cycle, and takes what the masters' pins offer. True if
  // anything was transferred.
  bool serve(int64_t cycle, CorePins& pins, const Issuing& issuing);
  // No burst or beat is unanswered.
  bool quiet() const;

 private:
  struct Burst {
    uint64_t offset = 0;  // from the base; one below it wraps, and so is outside too
    int64_t beats = 0;
    int64_t beats_done = 0;
    int64_t due = 0;  // the first cycle for its next beat, or after the last for its response
    BurstGrant grant;
    int64_t instruction = 0;
    bool fails = false;
    bool silent = false;
  };

  struct Port {
    std::optional<AddressChannel> waiting;  // presented, and not yet accepted
    BurstGrant grant;                       // of that request
    std::deque<Burst> bursts;               // accepted, and not yet answered
    int64_t accepted = 0;
    bool answering = false;  // its valid signal is up, and must stay so
  };

  Port& port(Master master) { return ports_[static_cast<size_t>(master)]; }
  bool stalls(int channel);
  int64_t random_delay();

  void serve_address(Master master, AddressChannel& channel, bool may_accept,
                     const Issuing& issuing);
  void check_request(Master master, const AddressChannel& request) const;
  void serve_read(Master master, ReadChannel& channel);
  void serve_write(WriteChannel& channel);
  void match_write_beats();
  void serve_response(ResponseChannel& channel);
  uint8_t commit(const Burst& burst);

  const int64_t bus_bytes_;
  const std::span<std::byte> contents_;
  const MemoryOptions options_;
  WriteLog* const writes_;
  const int core_;
  DramTiming& timing_;

  int64_t cycle_ = 0;
  bool transferred_ = false;
  std::array<Port, kMasterCount> ports_;
  std::optional<WriteChannel> waiting_beat_;
  // Beats stay here until their response, the last moment at which AXI lets them take effect.
  std::deque<WriteChannel> write_beats_;
  size_t matched_beats_ = 0;   // of those, the ones whose burst is known
  size_t written_bursts_ = 0;  // of STORE's bursts, the ones that have all their beats

  std::mt19937_64 random_;
  std::array<uint64_t, 7> stall_sixteenths_{};  // for each channel
  bool address_waits_for_data_ = false;
};

}  // namespace systola::sim
