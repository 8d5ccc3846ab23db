// When each instruction of a run happened, in cycles from the first fetch.
#pragma once

#include <cstdint>
#include <vector>

#include "simulator/memory/dram_channel.h"

namespace systola::sim {

struct InstructionTimes {
  int64_t queued = 0;  // the first cycle in which it is in its engine's queue
  int64_t start = 0;
  int64_t issued = 0;  // the first cycle in which its engine has nothing more of it to issue
  int64_t end = 0;     // the first cycle in which an instruction that waits for it can start
  // Whole beats on the bus, without the instruction's own fetch.
  int64_t dram_bytes = 0;

  bool operator==(const InstructionTimes&) const = default;
};

struct Timeline {
  std::vector<InstructionTimes> instructions;
  int64_t cycles = 0;            // the latest `end`
  int64_t fetch_bytes_each = 0;  // what the bus carries to fetch one instruction
  DramCounts dram;               // of a device
};

// A run that starts when `whole` has ended.
inline void append(Timeline& whole, const Timeline& later) {
  for (InstructionTimes times : later.instructions) {
    for (int64_t* time : {&times.queued, &times.start, &times.issued, &times.end}) {
      *time += whole.cycles;
    }
    whole.instructions.push_back(times);
  }
  whole.cycles += later.cycles;
  whole.fetch_bytes_each = later.fetch_bytes_each;
  whole.dram += later.dram;
}

}  // namespace systola::sim
