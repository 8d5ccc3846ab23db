#include "simulator/memory/dram_timing.h"

#include <algorithm>

#include "core/error.h"

namespace systola::sim {
namespace {

// AXI forbids read data in the cycle of its request, and STORE has yet to fetch its data.
constexpr int64_t kMinReadLatencyCycles = 1;
constexpr int64_t kMinWriteLatencyCycles = 4;

}  // namespace

DramTiming::DramTiming(const isa::Config& config)
    : bytes_per_cycle_(config.dram_bytes_per_cycle),
      share_bytes_(std::max(config.bus_bytes, config.dram_bytes_per_cycle)),
      read_latency_cycles_(std::max(config.dram_latency_cycles, kMinReadLatencyCycles)),
      write_latency_cycles_(std::max(config.dram_latency_cycles, kMinWriteLatencyCycles)),
      free_from_(config.dram_max_bursts, 0) {
  SYSTOLA_ASSERT(bytes_per_cycle_ > 0 && !free_from_.empty());
}

BurstGrant DramTiming::request(const BurstRequest& request) {
  SYSTOLA_ASSERT(request.presented >= last_presented_ && request.beats > 0);
  last_presented_ = request.presented;

  BurstGrant grant;
  grant.accepted = std::max(request.presented, free_from_[next_place_]);
  const int64_t ready =
      grant.accepted + (request.writes ? write_latency_cycles_ : read_latency_cycles_);
  if (ready > channel_cycle_) {
    channel_cycle_ = ready;
    channel_offset_bytes_ = 0;
  }
  grant.channel_cycle = channel_cycle_;
  grant.channel_offset_bytes = channel_offset_bytes_;

  const int64_t used_bytes = channel_offset_bytes_ + request.beats * share_bytes_;
  channel_cycle_ += used_bytes / bytes_per_cycle_;
  channel_offset_bytes_ = used_bytes % bytes_per_cycle_;
  grant.last_beat = channel_offset_bytes_ == 0 ? channel_cycle_ - 1 : channel_cycle_;
  grant.answered = grant.last_beat + (request.writes ? 1 : 0);

  free_from_[next_place_] = grant.last_beat + 1;
  if (++next_place_ == free_from_.size()) next_place_ = 0;
  return grant;
}

int64_t DramTiming::beat_cycle(const BurstGrant& grant, int64_t beat) const {
  const int64_t last_byte = grant.channel_offset_bytes + (beat + 1) * share_bytes_ - 1;
  return grant.channel_cycle + last_byte / bytes_per_cycle_;
}

}  // namespace systola::sim
