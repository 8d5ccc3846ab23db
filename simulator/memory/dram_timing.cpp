#include "simulator/memory/dram_timing.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/error.h"

namespace systola::sim {
namespace {

// AXI forbids read data in the cycle of its request, and STORE has yet to fetch its data.
int64_t latency_for(Master master, int64_t cycles) {
  return std::max<int64_t>(cycles, master == Master::store ? 4 : 1);
}

// Channels take turns at this many bytes, or at an access if that is more.
constexpr int64_t kInterleavedBytes = 256;

int64_t rounded_up(double time) {
  return static_cast<int64_t>(std::ceil(time));
}

}  // namespace

DramTiming::DramTiming(const isa::Config& config)
    : config_(config), cores_(config.cores, {std::vector<int64_t>(config.dram_max_bursts)}) {
  SYSTOLA_ASSERT(config.dram_bytes_per_cycle > 0 && config.dram_max_bursts > 0);
  const isa::DramDevice* device = config_.dram_device.get();
  if (device == nullptr) return;
  for (int64_t c = 0; c < config.dram_channels; ++c) channels_.emplace_back(*device);
  clocks_per_cycle_ = device->clocks_per_cycle(config.clock_mhz);
  controller_cycles_ = rounded_up(device->controller_ns * config.clock_mhz / 1000);
}

int64_t DramTiming::take_channel(const BurstRequest& request, BurstGrant& grant) {
  const int64_t ready = grant.accepted + latency_for(request.master, config_.dram_latency_cycles);
  if (ready > channel_cycle_) {
    channel_cycle_ = ready;
    channel_offset_bytes_ = 0;
  }
  grant.channel_cycle = channel_cycle_;
  grant.channel_offset_bytes = channel_offset_bytes_;
  const int64_t used_bytes = channel_offset_bytes_ + request.beats * config_.bus_bytes;
  channel_cycle_ += used_bytes / config_.dram_bytes_per_cycle;
  channel_offset_bytes_ = used_bytes % config_.dram_bytes_per_cycle;
  return grant.channel_cycle +
         (grant.channel_offset_bytes + config_.bus_bytes - 1) / config_.dram_bytes_per_cycle;
}

int64_t DramTiming::take_banks(const BurstRequest& request, int64_t accepted) {
  const int64_t access_bytes = config_.dram_device->access_bytes;
  const int64_t turn_bytes = std::max(kInterleavedBytes, access_bytes);
  const int64_t size_bytes = request.beats * config_.bus_bytes;
  const int64_t begin =
      request.is_indexed
          ? std::exchange(indexed_bytes_, indexed_bytes_ + round_up(size_bytes, turn_bytes))
          : request.address;
  const int64_t arrival = rounded_up(static_cast<double>(accepted) * clocks_per_cycle_);
  const int64_t count = std::ssize(channels_);
  int64_t first_beat = accepted + latency_for(request.master, controller_cycles_);
  for (int64_t at = begin & -access_bytes; at < begin + size_bytes; at += access_bytes) {
    const int64_t turn = count == 1 ? 0 : at / turn_bytes;
    int64_t address = at - (turn - turn / count) * turn_bytes;
    if (request.is_indexed) {
      const bool is_first = at % turn_bytes == 0 && at - begin < count * turn_bytes;
      address = is_first ? DramChannel::kAnywhere : DramChannel::kSameRow;
    }
    DramChannel& channel = channels_[turn % count];
    const int64_t clock = request.master == Master::store ? channel.write(address, arrival)
                                                          : channel.read(address, arrival);
    const int64_t beats_before = std::max<int64_t>(at - begin, 0) / config_.bus_bytes;
    first_beat = std::max(first_beat, rounded_up(static_cast<double>(clock) / clocks_per_cycle_) +
                                          controller_cycles_ - beats_before);
  }
  return first_beat;
}

BurstGrant DramTiming::request(const BurstRequest& request) {
  SYSTOLA_ASSERT(request.presented >= last_presented_ && request.beats > 0);
  last_presented_ = request.presented;
  Core& core = cores_[request.core];
  int64_t& place = core.free_from[core.next_place];
  if (++core.next_place == core.free_from.size()) core.next_place = 0;
  int64_t& port_free_from = core.port_free_from[static_cast<size_t>(request.master)];

  BurstGrant grant;
  core.last_accepted = grant.accepted = std::max({request.presented, place, core.last_accepted});
  grant.first_beat =
      std::max(port_free_from, channels_.empty() ? take_channel(request, grant)
                                                 : take_banks(request, grant.accepted));
  grant.last_beat = beat_cycle(grant, request.beats - 1);
  grant.answered = grant.last_beat + (request.master == Master::store ? 1 : 0);
  port_free_from = place = grant.last_beat + 1;
  return grant;
}

int64_t DramTiming::beat_cycle(const BurstGrant& grant, int64_t beat) const {
  if (!channels_.empty()) return grant.first_beat + beat;
  const int64_t last_byte = grant.channel_offset_bytes + (beat + 1) * config_.bus_bytes - 1;
  return std::max(grant.first_beat + beat,
                  grant.channel_cycle + last_byte / config_.dram_bytes_per_cycle);
}

DramCounts DramTiming::finish() {
  DramCounts counts;
  for (DramChannel& channel : channels_) counts += channel.finish();
  return counts;
}

}  // namespace systola::sim
