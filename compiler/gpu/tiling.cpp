#include "compiler/gpu/tiling.h"

#include <algorithm>
#include <span>

#include "core/arithmetic.h"

namespace systola::gpu {
namespace {

// Between a T4's 40 and an H100's 132.
constexpr int64_t kMultiprocessors = 80;

constexpr TileShape kFloatTiles[] = {{128, 128, 8, 8}, {128, 64, 8, 4}, {64, 64, 4, 4},
                                     {128, 32, 4, 4},  {128, 16, 4, 4}, {32, 32, 4, 4},
                                     {8, 128, 4, 4}};
constexpr TileShape kTensorTiles[] = {{128, 128, 64, 32}, {128, 64, 32, 32}, {64, 64, 32, 32},
                                      {128, 32, 32, 32},  {128, 16, 32, 16}, {32, 32, 16, 16},
                                      {16, 128, 16, 32}};

// An estimate, for comparing tilings. A multiprocessor does 64 float multiply-adds a cycle, or 512
// of float16 on its tensor cores, and a step along the depth is 64 bytes of each line.
double cycles_of(const Matrices& matrices, const Tiling& tiling, bool on_tensor_cores) {
  constexpr double kLoadBytesPerCycle = 24;
  constexpr double kLoadLatency = 400;
  constexpr double kLaunchCycles = 3000;
  const TileShape& shape = tiling.shape;
  const int64_t blocks = matrices.batches * tiling.splits *
                         ceil_div(matrices.data.lines, shape.rows) *
                         ceil_div(matrices.weights.lines, shape.columns);
  const double arithmetic =
      static_cast<double>(shape.rows * shape.columns) / (on_tensor_cores ? 16 : 4);
  const double loads =
      static_cast<double>((shape.rows + shape.columns) * kTensorTileBytes) / kLoadBytesPerCycle;
  const double step = std::max(
      static_cast<double>(ceil_div(blocks, kMultiprocessors)) * (arithmetic + loads), kLoadLatency);
  const double cycles = static_cast<double>(tiling.split_steps + 1) * step;
  if (tiling.splits == 1) return cycles;
  const double sum_bytes = 8.0 * static_cast<double>(blocks * shape.rows * shape.columns);
  return cycles + kLaunchCycles + sum_bytes / kLoadBytesPerCycle / kMultiprocessors;
}

}  // namespace

Tiling choose_tiling(const Matrices& matrices, bool on_tensor_cores) {
  constexpr int64_t kMostSplits = 16;
  const int64_t tile_depth =
      on_tensor_cores ? kTensorTileBytes / (is_byte(matrices.data.dtype) ? 1 : 2) : kFloatTileDepth;
  const int64_t steps = ceil_div(matrices.depth, tile_depth);
  Tiling best;
  double least = 0;
  for (const TileShape& shape :
       on_tensor_cores ? std::span(kTensorTiles) : std::span(kFloatTiles)) {
    const int64_t threads = shape.rows / shape.part_rows * shape.columns / shape.part_columns *
                            (on_tensor_cores ? kTensorThreads : 1);
    for (int64_t splits = 1; splits <= std::min(steps, kMostSplits); splits *= 2) {
      const int64_t split_steps = ceil_div(steps, splits);
      const Tiling tiling{shape, threads, ceil_div(steps, split_steps), split_steps};
      const double cycles = cycles_of(matrices, tiling, on_tensor_cores);
      if (best.threads == 0 || cycles < least) std::tie(best, least) = std::pair(tiling, cycles);
    }
  }
  return best;
}

}  // namespace systola::gpu
