// How the threads of a block multiply the two tiles that are in its shared memory: with
// multiply-adds on register tiles, or with the tensor cores.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "compiler/gpu/operands.h"

namespace systola::gpu {

struct TileShape {
  int64_t rows = 0;
  int64_t columns = 0;
  // Of the part that a thread has or, on the tensor cores, a warp.
  int64_t part_rows = 0;
  int64_t part_columns = 0;
};

// An operand's tile.
struct SharedTile {
  loops::BufferId buffer = 0;
  DType dtype = DType::f32;
  int64_t lines = 0;
  int64_t line_stride = 0;
  int64_t depth_stride = 0;
  int32_t zero_point = 0;  // to subtract from what is stored in it

  loops::Access at(const loops::Index& line, const loops::Index& depth) const {
    return {buffer, line * line_stride + depth * depth_stride};
  }
};

// `count` sums of a thread, which are next to one another in a row of the tile.
struct SumRun {
  loops::Index row;
  loops::Index column;
  loops::Access first;
  int64_t count = 1;
};

struct BlockTile {
  int64_t depth = 0;
  SharedTile data;
  SharedTile weights;
  loops::Block start;     // clears the sums
  loops::Block multiply;  // adds the tiles' product to them
  loops::Block end;       // completes them
  std::vector<SumRun> sums;
};

constexpr int64_t kFloatTileDepth = 16;
constexpr int64_t kTensorThreads = 32;    // that share one instruction
constexpr int64_t kTensorTileBytes = 64;  // along the depth

BlockTile multiply_adds(loops::Function& function, const TileShape& shape, loops::Var thread,
                        const Matrices& matrices);
BlockTile tensor_cores(loops::Function& function, const TileShape& shape, loops::Var thread,
                       const Matrices& matrices, int arch);

}  // namespace systola::gpu
