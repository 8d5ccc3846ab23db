// Shares a list of kernels among the cores. A kernel computes on each core just what its readers
// there need, if that is quicker even with what is then computed twice. Its results are private,
// and may stay on chip. Any other kernel is cut into a grid, whose parts meet in DRAM.
#pragma once

#include "compiler/npu/kernel.h"
#include "compiler/npu/target.h"

namespace systola::npu {

// The new list runs in phases, within which no core needs another. Each has core 0's kernels, then
// core 1's and so on.
void split_among_cores(const Target& target, KernelList& list);

}  // namespace systola::npu
