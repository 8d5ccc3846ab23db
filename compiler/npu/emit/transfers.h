// The DMA instructions that move a box between DRAM and the scratchpad.
#pragma once

#include <vector>

#include "compiler/npu/emit/cutoffs.h"
#include "compiler/npu/target.h"

namespace systola::npu {

// Both sides have one shape. Offsets and strides are in elements, and addresses in bytes.
struct Transfer {
  isa::Engine direction = isa::Engine::load;
  int64_t element_bytes = 1;
  int64_t dram_address = 0;
  Layout off_chip;
  int64_t scratchpad_address = 0;
  Layout on_chip;
  Cutoffs cutoffs;  // one on an axis that only repeats is ignored
};

// What an instruction's loops cannot hold takes several.
std::vector<isa::Instruction> instructions_for(const Target& target, const Transfer& transfer);

}  // namespace systola::npu
