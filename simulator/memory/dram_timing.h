// When DRAM accepts a burst and moves each of its beats: the DRAM rules of docs/hardware.md, with
// no simulation kernel in them, so that every cycle-accurate device can share one memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "isa/config/config.h"
#include "simulator/memory/dram_channel.h"

namespace systola::sim {

// A core's ports to DRAM, in the order in which it breaks ties.
enum class Master : uint8_t { fetch, load, store };
constexpr int kMasterCount = 3;

struct BurstRequest {
  int64_t presented = 0;  // the cycle in which it first appeared
  int64_t beats = 1;
  Master master = Master::load;
  int core = 0;
  int64_t address = 0;      // of its first beat
  bool is_indexed = false;  // a value has chosen its address, on which no cycle may depend
};

struct BurstGrant {
  int64_t accepted = 0;
  int64_t first_beat = 0;
  int64_t last_beat = 0;
  // `last_beat` for a read, and the cycle of the response for a write.
  int64_t answered = 0;

  // In a flat memory, its turn on the data channel begins this many bytes' worth into this cycle.
  int64_t channel_cycle = 0;
  int64_t channel_offset_bytes = 0;
};

class DramTiming {
 public:
  explicit DramTiming(const isa::Config& config);

  // Later requests never delay earlier ones, so the answer is final. Call it once per request, in
  // order of presentation, and within a cycle by core and then by master.
  BurstGrant request(const BurstRequest& request);
  // The cycle in which beat `beat` of the burst is transferred, counting from 0.
  int64_t beat_cycle(const BurstGrant& grant, int64_t beat) const;
  // After the last request. Zeros for a flat memory.
  DramCounts finish();

 private:
  struct Core {
    // For each place for a burst in flight, the cycle from which it is free. They are used in turn.
    std::vector<int64_t> free_from;
    size_t next_place = 0;
    int64_t last_accepted = 0;
    std::array<int64_t, kMasterCount> port_free_from{};
  };

  // Each gives the first cycle from which the beats could follow one another.
  int64_t take_channel(const BurstRequest& request, BurstGrant& grant);
  int64_t take_banks(const BurstRequest& request, int64_t accepted);

  isa::Config config_;
  std::vector<Core> cores_;
  int64_t last_presented_ = 0;

  // Of a flat memory.
  int64_t channel_cycle_ = 0;
  int64_t channel_offset_bytes_ = 0;

  // Of a device.
  std::vector<DramChannel> channels_;
  double clocks_per_cycle_ = 0;
  int64_t controller_cycles_ = 0;
  int64_t indexed_bytes_ = 0;  // stands in for the addresses of such bursts
};

}  // namespace systola::sim
