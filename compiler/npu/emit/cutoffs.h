// Axes that an argument register cuts short, and how an instruction is told so.
#pragma once

#include <optional>
#include <vector>

#include "compiler/npu/lower/nest.h"

namespace systola::npu {

// Of a box's axis, only the positions below the register's value exist. The box starts at `origin`.
struct Cutoff {
  int argument = 0;
  int64_t origin = 0;
};
// By axis, or empty if there is none.
using Cutoffs = std::vector<std::optional<Cutoff>>;

Cutoffs cutoffs_of(const AxisArguments& arguments, const Dims& origin);

// Refuses a third.
void add_affine(isa::Instruction& instruction, isa::AffineField field, const Cutoff& cutoff,
                int64_t scale = 1);
// For a MATRIX or VECTOR instruction over a tile of a nest.
void cut_tile(isa::Instruction& instruction, const Cutoffs& cutoffs);

}  // namespace systola::npu
