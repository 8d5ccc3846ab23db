// Chooses the tensors that stay in the scratchpad from their kernel to their last reader, and so
// never touch DRAM. They take whole banks at its top; a kernel's tiles get the banks below.
#pragma once

#include "compiler/npu/kernel.h"
#include "compiler/npu/target.h"

namespace systola::npu {

// Those of a kernel's buffers that its instructions could not address on chip.
std::vector<int> unaddressable_buffers(const Target& target, const Kernel& kernel);
// Gives them their home in DRAM, and so the constants and the ports.
void mark_dram_buffers(const Target& target, KernelList& list);

// Marks the operands and buffers of those tensors, and says how many banks each kernel loses to
// them. Beyond the top `most_banks` lie only those whose home is the chip. Gives the number of the
// others, or nothing if those do not fit.
std::optional<int> keep_on_chip(const Target& target, int64_t most_banks, KernelList& list);
// Of the tensors that stay on chip, as the kernels read and write them: a broadcast counts in full.
double bytes_used_on_chip(const KernelList& list);

}  // namespace systola::npu
