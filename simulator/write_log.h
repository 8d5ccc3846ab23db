// What each instruction of a run wrote, as a digest that does not depend on the order or the sizes
// of its writes. Comparing two devices' logs finds the first wrong result.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "isa/program/program.h"

namespace systola::sim {

struct Writes {
  std::vector<uint64_t> digests;      // by instruction; 0 if it wrote nothing
  std::map<int64_t, std::byte> kept;  // the bytes of one instruction, by address
};

class WriteLog {
 public:
  // The bytes themselves are kept for instruction `kept_index` alone.
  explicit WriteLog(const isa::Program& program, int64_t kept_index = -1);

  // An engine writes to one memory, whose bytes `address` counts, and for one instruction after
  // another. Only an instruction's last write to an address matters.
  void record(int64_t index, int64_t address, std::span<const std::byte> bytes);
  Writes finish() &&;

 private:
  static constexpr int64_t kBlockBytes = 64;
  struct Block {
    std::array<char, kBlockBytes> bytes{};
    uint64_t written = 0;  // a bit for each byte
  };
  struct Open {
    int64_t index = -1;
    std::unordered_map<int64_t, Block> blocks;  // by address
  };

  void close(Open& open);

  const isa::Program& program_;
  int64_t kept_index_;
  std::vector<Open> engines_;  // of core after core
  Writes writes_;
};

}  // namespace systola::sim
