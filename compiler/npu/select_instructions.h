// Covers a lane expression with the ISA's vector instructions, largest first. An instruction
// matches only the very operations that it performs, so the choice changes no bit.
#pragma once

#include <vector>

#include "isa/hardware.h"

namespace systola::npu {

struct LaneValue {
  enum class Kind : uint8_t { immediate, input, temporary };
  Kind kind = Kind::immediate;
  int index = 0;
  float immediate = 0;

  bool operator==(const LaneValue&) const = default;
};

struct LaneStep {
  const isa::InstructionSpec* spec = nullptr;
  std::vector<LaneValue> operands;
  int temporary = -1;  // that it writes; the last step writes the result instead
};

struct LaneProgram {
  std::vector<LaneStep> steps;
  int temporaries = 0;
};

// No step reads more than two different streams. Temporaries are streams, as are the inputs that
// `is_stream` marks.
LaneProgram select_instructions(const isa::Hardware& hardware, const Expr& expr,
                                const std::vector<bool>& is_stream);

}  // namespace systola::npu
