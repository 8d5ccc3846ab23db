// Cuts a depthwise window into the blocks of taps that `depthwise2d` takes at once. A block's taps
// are as far apart as the positions, so with a stride of 2 the even and the odd taps go separately.
#pragma once

#include <vector>

#include "compiler/npu/lower/nest.h"

namespace systola::npu {

// The fewest that the nest's window takes.
int64_t count_tap_blocks(const Target& target, const Nest& nest);

// `whole` has all its taps, with their weights side by side. The blocks after the first accumulate.
std::vector<isa::Instruction> tap_blocks(const Target& target, const Nest& nest,
                                         const isa::Instruction& whole);

}  // namespace systola::npu
