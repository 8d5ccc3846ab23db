// Constant weights as panels, [tile of channels][line][column]: the one order from which every
// tiling loads whole runs. Entry points with different tiles share it, and `matmul4` needs it.
#pragma once

#include <optional>

#include "compiler/npu/lower/dram_map.h"
#include "isa/semantics/nibbles.h"

namespace systola::npu {

struct Panels {
  int64_t cols = 1;
  std::optional<isa::NibbleLines> nibbles;

  int64_t lines(int64_t depth) const { return nibbles ? nibbles->count(depth) : depth; }
  int64_t size_bytes(int64_t depth, int64_t channels) const {
    return lines(depth) * round_up(channels, cols);
  }
};

// Whether a matrix is the whole of some 4-bit weights, which this hardware takes in fewer bytes.
bool suits_nibbles(const isa::Config& config, const DramMap& dram, const Operand& weights);

// `weights` is one matrix, along its last two axes.
Operand add_panels(DramMap& dram, const Panels& panels, const Operand& weights,
                   const std::string& name);

}  // namespace systola::npu
