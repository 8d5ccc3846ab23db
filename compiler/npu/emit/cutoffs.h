// Axes that an argument register cuts short, and how an instruction is told so.
#pragma once

#include <optional>
#include <vector>

#include "compiler/npu/lower/nest.h"

namespace systola::npu {

// Those of a box that starts at `origin`.
Cutoffs cutoffs_of(const Cutoffs& arguments, const Dims& origin);
// From those of a tile. Along a window, a patch is loaded whole or not at all, and weights whole.
Cutoffs source_cutoffs(const Nest& nest, Cutoffs cutoffs, const Box& taps);
Cutoffs weight_cutoffs(const Nest& nest, Cutoffs cutoffs);

// Refuses a third.
void add_affine(isa::Instruction& instruction, isa::AffineField field, const Cutoff& cutoff,
                int64_t scale = 1);
// For a MATRIX or VECTOR instruction over a tile of a nest.
void cut_tile(isa::Instruction& instruction, const Cutoffs& cutoffs);

}  // namespace systola::npu
