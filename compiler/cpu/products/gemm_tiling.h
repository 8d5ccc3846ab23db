// Chooses a product's register tile and cache blocks.
#pragma once

#include <cstdint>

#include "compiler/cpu/target.h"

namespace systola::cpu {

struct GemmShape {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;  // in instructions
  int64_t lanes = 8;
  int64_t weight_bytes = 4;   // of one column in one instruction
  bool is_integer = false;    // a product then needs a register of its own
  bool rows_are_even = true;  // one stride apart, so that they share one address register
  int64_t batches = 1;
  int64_t line = 1;  // the innermost axis of the depth, which is the one that is unrolled
};

constexpr int64_t kMostTileVectors = 8;

struct GemmTiling {
  int64_t rows = 1;          // of a register tile
  int64_t vectors = 1;       // across it, and across a panel of the weights
  int64_t block_tiles = 1;   // down a block of the data
  int64_t block_panels = 1;  // across a block of the weights
  int64_t block_depth = 1;
  int64_t unroll = 1;          // steps of the depth, at most
  int64_t panels_outside = 0;  // within a block, a panel meets all the tiles before the next does
  int64_t prefetch = 1;
  int64_t parallel = 1;
  double cycles = 0;  // an estimate for one batch, for comparing methods
};

// The largest size up to `most`, and at least 1, that cuts `extent` into nearly equal parts.
int64_t even_block(int64_t extent, int64_t most);

// The largest up to `most`.
int64_t divisor_of(int64_t extent, int64_t most);

// The most rows that the registers hold beside so many vectors.
int64_t fitting_rows(const Target& target, const GemmShape& shape, int64_t vectors);

// With this register tile, and with the quickest.
GemmTiling tiling_for(const Target& target, const GemmShape& shape, int64_t rows, int64_t vectors);
GemmTiling choose_tiling(const Target& target, const GemmShape& shape);

}  // namespace systola::cpu
