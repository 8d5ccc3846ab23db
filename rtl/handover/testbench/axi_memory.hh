// A simple AXI4 memory. It answers each port in order after a latency, stalls every channel at
// random, and answers an address outside itself with DECERR.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <random>
#include <stdexcept>
#include <vector>

#include "systola_hardware.h"
#include "systola_samples.h"

constexpr uint64_t kBeatBytes = SYSTOLA_PARAMETER_DRAM_BUS_BYTES;
constexpr uint8_t kOkay = 0;
constexpr uint8_t kDecodeError = 3;

// One core's bits of a port of the model.
class Pin {
 public:
  template <class Port>
  Pin(Port& port, uint64_t core, uint64_t bits)
      : bytes_(reinterpret_cast<uint8_t*>(&port)), first_(core * bits), bits_(bits) {}

  bool bit(uint64_t i) const { return (bytes_[(first_ + i) / 8] >> (first_ + i) % 8 & 1) != 0; }
  uint8_t* bytes() const { return bytes_ + first_ / 8; }

  operator uint64_t() const {
    uint64_t value = 0;
    for (uint64_t i = 0; i < bits_; ++i) value |= uint64_t{bit(i)} << i;
    return value;
  }

  void set(uint64_t value) const {
    for (uint64_t i = first_; i < first_ + bits_; ++i, value >>= 1) {
      bytes_[i / 8] = static_cast<uint8_t>((bytes_[i / 8] & ~(1U << i % 8)) | (value & 1) << i % 8);
    }
  }

 private:
  uint8_t* bytes_;
  uint64_t first_;
  uint64_t bits_;
};

struct Burst {
  uint64_t address;  // of the next beat
  uint64_t beats;    // that are left
  uint64_t due_cycle;
  uint8_t response;
};

struct Memory {
  uint64_t base;
  std::vector<uint8_t> bytes;
  uint64_t cycle = 0;
  std::minstd_rand random{1};

  bool willing() { return random() % 4 != 0; }
  uint8_t* at(uint64_t address) { return bytes.data() + (address - base); }

  Burst accept(uint64_t address, uint64_t length) const {
    address -= address % kBeatBytes;
    const uint64_t size = (length + 1) * kBeatBytes;
    if (address % 4096 + size > 4096) throw std::runtime_error("a burst crosses a 4 KiB boundary");
    const bool inside = address >= base && address - base + size <= bytes.size();
    return {address, length + uint64_t{1}, cycle + SYSTOLA_DRAM_LATENCY_CYCLES,
            inside ? kOkay : kDecodeError};
  }
};

// The members before `bursts` are the model's pins. In each cycle, `drive` comes before the model
// settles and `sample` after, just before the rising edge.
struct ReadPort {
  Pin araddr, arlen, arvalid, arready, rdata, rresp, rlast, rvalid, rready;

  std::deque<Burst> bursts{};
  bool offering = false;

  void drive(Memory& memory) {
    arready.set(memory.willing());
    if (!offering && !bursts.empty() && bursts[0].due_cycle <= memory.cycle && memory.willing()) {
      offering = true;
      rresp.set(bursts[0].response);
      rlast.set(bursts[0].beats == 1);
      if (rresp == kOkay) std::memcpy(rdata.bytes(), memory.at(bursts[0].address), kBeatBytes);
    }
    rvalid.set(offering);
  }

  void sample(Memory& memory) {
    if (rvalid && rready) {
      offering = false;
      bursts[0].address += kBeatBytes;
      if (--bursts[0].beats == 0) bursts.pop_front();
    }
    if (arvalid && arready) bursts.push_back(memory.accept(araddr, arlen));
  }
};

struct WritePort {
  Pin awaddr, awlen, awvalid, awready, wdata, wstrb, wlast, wvalid, wready, bresp, bvalid, bready;

  std::deque<Burst> bursts{};
  std::deque<uint8_t> responses{};

  void drive(Memory& memory) {
    awready.set(memory.willing());
    wready.set(!bursts.empty() && bursts[0].due_cycle <= memory.cycle && memory.willing());
    bvalid.set(!responses.empty());
    bresp.set(bvalid ? responses[0] : kOkay);
  }

  void sample(Memory& memory) {
    if (bvalid && bready) responses.pop_front();
    if (wvalid && wready) take_beat(memory, bursts[0]);
    if (awvalid && awready) bursts.push_back(memory.accept(awaddr, awlen));
  }

  void take_beat(Memory& memory, Burst& burst) {
    if (wlast.bit(0) != (burst.beats == 1))
      throw std::runtime_error("WLAST does not agree with AWLEN");
    for (uint64_t i = 0; i < kBeatBytes && burst.response == kOkay; ++i) {
      if (wstrb.bit(i)) memory.at(burst.address)[i] = wdata.bytes()[i];
    }
    burst.address += kBeatBytes;
    if (--burst.beats > 0) return;
    responses.push_back(burst.response);
    bursts.pop_front();
  }
};
