// Covers a kernel's lane expressions with the vector instructions that take the fewest cycles. An
// instruction matches only what it computes to the bit, so the choice changes no result.
#pragma once

#include <vector>

#include "compiler/npu/kernel.h"
#include "isa/hardware.h"

namespace systola::npu {

// How a value varies over a tile.
enum class Extent : uint8_t { none, row, channel, full };

struct LaneValue {
  enum class Kind : uint8_t { immediate, input, temporary, row_temporary, result };
  Kind kind = Kind::immediate;
  int index = 0;  // for an immediate, the one of `parts_of` that it is a multiple of, or -1
  float immediate = 0;

  bool operator==(const LaneValue&) const = default;
};

struct LaneStep {
  const isa::InstructionSpec* spec = nullptr;
  std::vector<LaneValue> operands;
  LaneValue target;
  bool per_row = false;  // all its values are one for each row, so rows take the place of channels
};

struct LaneProgram {
  std::vector<LaneStep> steps;
  int temporaries = 0;
  int row_temporaries = 0;
};

struct LaneTask {
  struct Output {
    Expr expr;
    bool per_row = false;
    bool is_integer = false;  // as it is stored
  };
  std::vector<Extent> inputs;
  std::vector<RowReduction> reductions;  // these are the inputs that follow
  std::vector<Output> outputs;
  // Of the whole kernel. Instructions are priced on as much of it as a tile is likely to hold.
  int64_t rows = 64;
  int64_t channels = 64;
};

// Each distinct part of each of its expressions.
std::vector<Expr> parts_of(const LaneTask& task);

// No step reads more than two different streams, which are the values of `full` extent.
LaneProgram select_instructions(const isa::Hardware& hardware, const LaneTask& task);

}  // namespace systola::npu
