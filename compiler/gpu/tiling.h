// Chooses the tile that a block of threads computes, and how many blocks share its depth.
#pragma once

#include "compiler/gpu/block_tile.h"

namespace systola::gpu {

struct Tiling {
  TileShape shape;
  int64_t threads = 0;
  int64_t splits = 1;       // of the depth; above 1, another kernel adds their sums
  int64_t split_steps = 1;  // tiles along the depth, in each
};

Tiling choose_tiling(const Matrices& matrices, bool on_tensor_cores);

}  // namespace systola::gpu
