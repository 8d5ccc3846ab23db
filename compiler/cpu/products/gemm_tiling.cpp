#include "compiler/cpu/products/gemm_tiling.h"

#include <algorithm>

#include "compiler/cpu/schedules.h"
#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

// One step of the depth, on a core with two multiply-adds and two loads a cycle. The last term
// settles ties for the tile that loads least.
double step_cycles(const GemmShape& shape, int64_t rows, int64_t vectors) {
  constexpr double kLatency = 4;
  constexpr double kL2BytesPerCycle = 20;
  const double products = static_cast<double>(rows * vectors) / 2;
  const double loads = static_cast<double>(rows + vectors) / 2;
  const double stream =
      static_cast<double>(vectors * shape.lanes * shape.weight_bytes) / kL2BytesPerCycle;
  return std::max({products, loads, stream, kLatency}) + (loads + stream) / 16;
}

double panel_cycles(const GemmShape& shape, int64_t rows, int64_t vectors) {
  const int64_t tiles = ceil_div(shape.rows, rows);
  const int64_t longer = shape.rows % tiles;
  return longer * step_cycles(shape, shape.rows / tiles + 1, vectors) +
         (tiles - longer) * step_cycles(shape, shape.rows / tiles, vectors);
}

// Of the arithmetic alone.
double tile_cycles(const GemmShape& shape, int64_t rows, int64_t vectors) {
  const int64_t across = ceil_div(shape.columns, shape.lanes);
  const int64_t whole = across / vectors;
  double cycles = whole * panel_cycles(shape, rows, vectors);
  if (across % vectors != 0) cycles += panel_cycles(shape, rows, across % vectors);
  return cycles * static_cast<double>(shape.depth);
}

}  // namespace

int64_t divisor_of(int64_t extent, int64_t most) {
  while (extent % most != 0) --most;
  return most;
}

int64_t fitting_rows(const Target& target, const GemmShape& shape, int64_t vectors) {
  const int64_t spare = target.registers - (shape.is_integer ? 2 : 1);
  // A single row uses each weight once, straight from memory.
  const int64_t fitting = std::max<int64_t>(spare / vectors - 1, 1);
  return std::min({fitting, shape.rows, int64_t{shape.rows_are_even ? 12 : 8}});
}

int64_t even_block(int64_t extent, int64_t most) {
  return ceil_div(extent, ceil_div(extent, std::max<int64_t>(most, 1)));
}

// A block of the weights stays in the second cache while the data passes it, and shares that with
// the next block, which is being fetched. A block of the data stays in the third.
GemmTiling tiling_for(const Target& target, const GemmShape& shape, int64_t rows, int64_t vectors) {
  GemmTiling tiling{.rows = rows, .vectors = vectors, .cycles = tile_cycles(shape, rows, vectors)};
  const int64_t budget_bytes = target.l2_bytes / 4;
  const int64_t step_bytes = tiling.vectors * shape.lanes * shape.weight_bytes;
  const int64_t tiles = ceil_div(shape.rows, tiling.rows);
  tiling.block_depth =
      tiles == 1 ? shape.depth : even_block(shape.depth, 2 * budget_bytes / step_bytes);
  tiling.block_panels = even_block(ceil_div(shape.columns, tiling.vectors * shape.lanes),
                                   budget_bytes / (step_bytes * tiling.block_depth));
  constexpr int64_t kDataBlockBytes = 4 << 20;
  tiling.block_tiles = even_block(tiles, kDataBlockBytes / (tiling.rows * tiling.block_depth * 4));
  // A single tile's block may be too large to share the cache with the next.
  tiling.prefetch = tiles > 1 || step_bytes * shape.depth <= 2 * budget_bytes ? 1 : 0;
  // An integer step has twice the instructions, and tuning finds a longer loop of them slower.
  tiling.unroll = divisor_of(shape.line, shape.is_integer ? 2 : 4);
  tiling.parallel = tiling.cycles * shape.batches >= kLeastSharedCycles ? 1 : 0;
  return tiling;
}

GemmTiling choose_tiling(const Target& target, const GemmShape& shape) {
  const int64_t across = ceil_div(shape.columns, shape.lanes);
  GemmTiling best;
  for (int64_t vectors = 1; vectors <= std::min(across, kMostTileVectors); ++vectors) {
    const GemmTiling tiling =
        tiling_for(target, shape, fitting_rows(target, shape, vectors), vectors);
    if (vectors == 1 || tiling.cycles < best.cycles) best = tiling;
  }
  return best;
}

}  // namespace systola::cpu
