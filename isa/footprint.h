// The memory that an instruction may touch, as a bounding interval per operand.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "isa/hardware.h"

namespace systola::isa {

enum class Space : uint8_t { dram, scratchpad, accumulator };
constexpr int kSpaceCount = 3;
std::string_view name_of(Space space);

// [begin, end) in bytes, or in rows of the accumulator. On chip, the access also takes the read or
// write port of every bank that the interval meets.
struct Access {
  std::string_view operand;  // for messages: "weights"
  Space space = Space::dram;
  bool writes = false;
  int64_t begin = 0;
  int64_t end = 0;

  bool overlaps(const Access& other) const {
    return space == other.space && begin < other.end && other.begin < end;
  }
  // "weights (scratchpad bytes 64 to 127)"
  std::string text() const;
};

// The banks that an on-chip access meets, `last` included.
struct BankRange {
  int64_t first = 0;
  int64_t last = 0;
};
BankRange banks_of(const Config& config, const Access& access);

// A window's interval is its whole image. A MATRIX instruction both reads and writes its
// accumulator rows, whether it accumulates or not.
std::vector<Access> footprint(const Hardware& hardware, const Instruction& instruction);
// The same into `accesses`, whose memory is reused.
void footprint(const Hardware& hardware, const Instruction& instruction,
               std::vector<Access>& accesses);

}  // namespace systola::isa
