// Works out what each instruction must wait for, over a whole program.
#pragma once

#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "isa/program/program.h"

namespace systola::npu {

// An engine's instructions come in two queues, each of which keeps its order: those of products,
// and those of all other kernels. The scheduler merges the two.
constexpr int kQueueCount = 2 * isa::kEngineCount;

constexpr uint8_t queue_of(isa::Engine engine, bool of_product) {
  return static_cast<uint8_t>(static_cast<int>(engine) + (of_product ? 0 : isa::kEngineCount));
}
inline int engine_of(int queue) {
  return queue % isa::kEngineCount;
}

// For each queue, how many of its instructions must have completed.
using Needs = std::array<int32_t, kQueueCount>;

// So many of a queue of another core.
struct PeerNeed {
  int core = 0;
  int queue = 0;
  int32_t count = 0;
};

struct Dependencies {
  std::vector<Needs> own;  // by instruction, within its core
  std::unordered_map<size_t, std::vector<PeerNeed>> peers;
};

// With these, instructions that overlap do just what they would do one at a time, in this order,
// and no two engines are ever at the same port of a bank.
Dependencies find_dependencies(const isa::Program& program, std::span<const uint8_t> queues);

}  // namespace systola::npu
