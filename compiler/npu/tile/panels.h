// Constant weights as panels, [tile of channels][taps...][line][column]: the one order from which
// every tiling loads whole runs. Entry points with different tiles share it, and `matmul4` and
// `matmul_sparse` need it.
#pragma once

#include <optional>

#include "compiler/npu/lower/dram_map.h"
#include "isa/semantics/nibbles.h"

namespace systola::npu {

struct Panels {
  int64_t cols = 1;
  std::optional<isa::NibbleLines> nibbles;
  int64_t sparse_factor = 1;
  int64_t line_bytes = cols;

  int64_t lines(int64_t depth) const {
    return nibbles ? nibbles->count(depth) : depth / sparse_factor;
  }
  int64_t size_bytes(int64_t depth, int64_t channels) const {
    return lines(depth) * ceil_div(channels, cols) * line_bytes;
  }
};

// Whether a matrix is all the depth of some 4-bit weights, from a tile of channels on, which this
// hardware takes in fewer bytes.
bool suits_nibbles(const isa::Config& config, const DramMap& dram, const Operand& weights);

// The result has the axes of `weights`, but for the tiles first, and lines and their bytes last.
Operand add_panels(DramMap& dram, const Panels& panels, const Operand& weights,
                   const std::string& name);

}  // namespace systola::npu
