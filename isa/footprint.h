// The memory that an instruction may touch, as a bounding interval per operand.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "isa/hardware.h"

namespace systola::isa {

enum class Space : uint8_t { dram, scratchpad, accumulator };

// [begin, end) in bytes, or in rows of the accumulator. On chip, the access also takes the read or
// write port of every bank that the interval meets.
struct Access {
  std::string_view operand;  // for messages: "weights"
  Space space = Space::dram;
  bool writes = false;
  int64_t begin = 0;
  int64_t end = 0;
};

// A window's interval is its whole image. A MATRIX instruction both reads and writes its
// accumulator rows, whether it accumulates or not.
std::vector<Access> footprint(const Hardware& hardware, const Instruction& instruction);

}  // namespace systola::isa
