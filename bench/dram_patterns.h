// The access patterns with which a DRAM channel is compared with DRAMsim3.
#pragma once

#include <algorithm>
#include <queue>
#include <string_view>

#include "core/error.h"
#include "simulator/memory/dram_channel.h"

namespace systola::bench {

constexpr int64_t kAccessBytes = 64;
constexpr int64_t kSpanBytes = int64_t{256} << 20;
constexpr int64_t kRequests = 49152;

struct DramRequest {
  int64_t address = 0;
  bool writes = false;
};

inline uint64_t splitmix64(int64_t index) {
  uint64_t z = static_cast<uint64_t>(index + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30U) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27U) * 0x94d049bb133111eb;
  return z ^ z >> 31U;
}

inline DramRequest request_of(std::string_view pattern, int64_t i) {
  if (pattern == "seq") return {kAccessBytes * i};
  if (pattern == "stride4k") return {4096 * i % kSpanBytes};
  if (pattern == "stride64k") return {65536 * i % kSpanBytes};
  if (pattern == "random")
    return {kAccessBytes * static_cast<int64_t>(splitmix64(i) % (kSpanBytes / kAccessBytes))};
  if (pattern != "mix21") refuse("there is no pattern '{}'", pattern);
  const int64_t group = i / 12;
  const int64_t k = i % 12;
  if (k < 8) return {kAccessBytes * (8 * group + k)};
  return {kSpanBytes / 2 + kAccessBytes * (4 * group + k - 8), true};
}

// GB/s, if a request is offered in each clock in which fewer than `window` are unanswered.
inline double bandwidth_of(const isa::DramDevice& device, std::string_view pattern, size_t window) {
  sim::DramChannel channel(device);
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> answers;
  int64_t last_answer = 0;
  for (int64_t i = 0, clock = 0; i < kRequests; ++i, ++clock) {
    if (answers.size() == window) {
      clock = std::max(clock, answers.top() + 1);
      answers.pop();
    }
    const auto [address, writes] = request_of(pattern, i);
    if (writes) clock = channel.write(address, clock);
    const int64_t answer = writes ? clock + 1 : channel.read(address, clock);
    answers.push(answer);
    last_answer = std::max(last_answer, answer);
  }
  return kRequests * kAccessBytes / (static_cast<double>(last_answer) * device.clock_ns);
}

}  // namespace systola::bench
