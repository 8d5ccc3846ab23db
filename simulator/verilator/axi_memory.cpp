#include "simulator/verilator/axi_memory.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"

namespace systola::sim {
namespace {

constexpr uint8_t kOkay = 0;
constexpr uint8_t kSlaveError = 2;
constexpr uint8_t kDecodeError = 3;
constexpr uint8_t kIncrementing = 1;
constexpr uint64_t kPageBytes = 4096;
constexpr int64_t kMoodCycles = 512;  // for which a random memory keeps its rates of stalls

// Channels 0 to 2 are the masters' requests, and 3 to 5 their answers.
constexpr int kAnswerChannels = 3;
constexpr int kWriteDataChannel = 6;

[[noreturn]] void violation(Master master, int64_t cycle, std::string_view what) {
  constexpr std::array kNames{"fetch", "LOAD", "STORE"};
  throw InternalError(fmt::format("the RTL breaks AXI in cycle {}: {} {}", cycle,
                                  kNames[static_cast<size_t>(master)], what));
}

bool strobe(const WriteChannel& beat, int64_t byte) {
  return ((beat.strobes[byte / 8] >> (byte % 8)) & 1) != 0;
}

}  // namespace

AxiMemory::AxiMemory(const isa::Config& config, int core, DramTiming& timing,
                     std::span<std::byte> contents, const MemoryOptions& options, WriteLog* writes)
    : bus_bytes_(config.bus_bytes),
      contents_(contents),
      options_(options),
      writes_(writes),
      core_(core),
      timing_(timing),
      random_(options.random_seed.value_or(0) + (uint64_t{1} << 32) * core) {
  SYSTOLA_ASSERT(options.base_address % kPageBytes == 0);
}

bool AxiMemory::serve(int64_t cycle, CorePins& pins, const Issuing& issuing) {
  cycle_ = cycle;
  transferred_ = false;
  if (options_.random_seed && cycle % kMoodCycles == 0) {
    for (uint64_t& rate : stall_sixteenths_) rate = random_() % 3 == 0 ? 0 : random_() % 15;
    address_waits_for_data_ = random_() % 2 == 0;
  }
  const bool has_data = pins.data_w.valid || write_beats_.size() > matched_beats_;
  serve_address(Master::fetch, pins.fetch_ar, true, {});
  serve_address(Master::load, pins.data_ar, true, issuing);
  serve_address(Master::store, pins.data_aw, has_data || !address_waits_for_data_, issuing);
  serve_read(Master::fetch, pins.fetch_r);
  serve_read(Master::load, pins.data_r);
  serve_write(pins.data_w);
  serve_response(pins.data_b);
  return transferred_;
}

bool AxiMemory::quiet() const {
  const auto idle = [](const Port& port) { return !port.waiting && port.bursts.empty(); };
  return std::ranges::all_of(ports_, idle) && write_beats_.empty() && !waiting_beat_;
}

bool AxiMemory::stalls(int channel) {
  return options_.random_seed && random_() % 16 < stall_sixteenths_[channel];
}

// Mostly short, so that the rare long one leaves a single channel far behind.
int64_t AxiMemory::random_delay() {
  const uint64_t limit = random_() % 16 == 0 ? 200 : 4;
  return 1 + static_cast<int64_t>(random_() % limit);
}

void AxiMemory::check_request(Master master, const AddressChannel& request) const {
  if (int64_t{1} << request.size != bus_bytes_ || request.burst != kIncrementing ||
      request.address % bus_bytes_ != 0) {
    violation(master, cycle_, "asks for other than whole, consecutive beats");
  }
  if (request.address % kPageBytes + (request.length + 1) * bus_bytes_ > kPageBytes) {
    violation(master, cycle_, "has a burst that crosses 4 KiB");
  }
}

void AxiMemory::serve_address(Master master, AddressChannel& channel, bool may_accept,
                              const Issuing& issuing) {
  Port& from = port(master);
  const int64_t beats = channel.length + 1;
  if (from.waiting) {
    if (!channel.valid || channel.address != from.waiting->address ||
        channel.length != from.waiting->length) {
      violation(master, cycle_, "changes a request before it is accepted");
    }
  } else if (channel.valid) {
    check_request(master, channel);
    from.waiting = channel;
    if (!options_.random_seed) {
      from.grant = timing_.request(
          {cycle_, beats, master, core_,
           static_cast<int64_t>((channel.address - options_.base_address) & INT64_MAX >> 1),
           master == Master::load && issuing.gathers});
    }
  }
  channel.ready = options_.random_seed ? may_accept && !stalls(static_cast<int>(master))
                                       : channel.valid && cycle_ >= from.grant.accepted;
  if (!channel.valid || !channel.ready) return;

  const std::optional<BusFailure>& failure = options_.failure;
  const bool fails = failure && failure->core == core_ && failure->master == master &&
                     failure->burst == from.accepted;
  from.bursts.push_back(
      {.offset = channel.address - options_.base_address,
       .beats = beats,
       .due = options_.random_seed ? cycle_ + random_delay() : timing_.beat_cycle(from.grant, 0),
       .grant = from.grant,
       .instruction = issuing.store,
       .fails = fails,
       .silent = fails && failure->silent});
  from.waiting.reset();
  ++from.accepted;
  transferred_ = true;
}

void AxiMemory::serve_read(Master master, ReadChannel& channel) {
  Port& from = port(master);
  if (!from.answering) {
    channel.valid = !from.bursts.empty() && cycle_ >= from.bursts.front().due &&
                    !from.bursts.front().silent &&
                    !stalls(kAnswerChannels + static_cast<int>(master));
    if (!channel.valid) return;
    const Burst& burst = from.bursts.front();
    const uint64_t offset = burst.offset + burst.beats_done * bus_bytes_;
    const bool inside = offset < contents_.size();
    channel.response = burst.fails ? kSlaveError : inside ? kOkay : kDecodeError;
    channel.last = burst.beats_done + 1 == burst.beats;
    std::memset(channel.data.data(), 0, bus_bytes_);
    if (channel.response == kOkay) {
      std::memcpy(channel.data.data(), &contents_[offset],
                  std::min<uint64_t>(bus_bytes_, contents_.size() - offset));
    }
  }
  from.answering = !channel.ready;
  if (from.answering) return;
  transferred_ = true;
  Burst& burst = from.bursts.front();
  if (++burst.beats_done == burst.beats) {
    from.bursts.pop_front();
  } else if (!options_.random_seed) {
    burst.due = timing_.beat_cycle(burst.grant, burst.beats_done);
  }
}

void AxiMemory::serve_write(WriteChannel& channel) {
  if (waiting_beat_) {
    if (!channel.valid || channel.last != waiting_beat_->last ||
        channel.strobes != waiting_beat_->strobes || channel.data != waiting_beat_->data) {
      violation(Master::store, cycle_, "changes a beat before it is accepted");
    }
  }
  const std::deque<Burst>& bursts = port(Master::store).bursts;
  channel.ready = options_.random_seed
                      ? !stalls(kWriteDataChannel)
                      : written_bursts_ < bursts.size() && cycle_ >= bursts[written_bursts_].due;
  if (channel.valid && channel.ready) {
    write_beats_.push_back(channel);
    waiting_beat_.reset();
    transferred_ = true;
  } else if (channel.valid && !waiting_beat_) {
    waiting_beat_ = channel;
  }
  match_write_beats();
}

void AxiMemory::match_write_beats() {
  std::deque<Burst>& bursts = port(Master::store).bursts;
  while (matched_beats_ < write_beats_.size() && written_bursts_ < bursts.size()) {
    Burst& burst = bursts[written_bursts_];
    const bool last = ++burst.beats_done == burst.beats;
    if (write_beats_[matched_beats_++].last != last) {
      violation(Master::store, cycle_, "has a burst whose length and wlast disagree");
    }
    if (last) {
      burst.due = cycle_ + (options_.random_seed ? random_delay() : 1);
      ++written_bursts_;
    } else if (!options_.random_seed) {
      burst.due = timing_.beat_cycle(burst.grant, burst.beats_done);
    }
  }
}

void AxiMemory::serve_response(ResponseChannel& channel) {
  Port& from = port(Master::store);
  if (!from.answering) {
    channel.valid = written_bursts_ > 0 && cycle_ >= from.bursts.front().due &&
                    !from.bursts.front().silent &&
                    !stalls(kAnswerChannels + static_cast<int>(Master::store));
    if (!channel.valid) return;
    channel.response = commit(from.bursts.front());
  }
  from.answering = !channel.ready;
  if (from.answering) return;
  transferred_ = true;
  from.bursts.pop_front();
  --written_bursts_;
}

uint8_t AxiMemory::commit(const Burst& burst) {
  uint8_t response = burst.fails ? kSlaveError : kOkay;
  for (int64_t b = 0; b < burst.beats; ++b, --matched_beats_, write_beats_.pop_front()) {
    const WriteChannel& beat = write_beats_.front();
    for (int64_t i = 0; i < bus_bytes_ && !burst.fails; ++i) {
      if (!strobe(beat, i)) continue;
      const uint64_t offset = burst.offset + b * bus_bytes_ + i;
      if (offset >= contents_.size()) {
        response = kDecodeError;
        continue;
      }
      contents_[offset] = beat.data[i];
      if (writes_ != nullptr) {
        writes_->record(burst.instruction, static_cast<int64_t>(offset), {&beat.data[i], 1});
      }
    }
  }
  return response;
}

}  // namespace systola::sim
