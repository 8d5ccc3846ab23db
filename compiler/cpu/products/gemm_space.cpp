#include "compiler/cpu/products/gemm_space.h"

#include <algorithm>
#include <set>

#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

constexpr int64_t kMostTileRows = 16;
constexpr int64_t kMostUnrolling = 8;

// Those whose arithmetic is not much slower than the default's. One row more than the registers
// hold may still pay, since the processor can take a weight from memory.
std::vector<GemmTiling> register_tiles(const Target& target, const GemmShape& shape,
                                       const GemmTiling& usual) {
  constexpr double kMostSlowdown = 1.15;
  std::vector<GemmTiling> tiles;
  const int64_t across = std::min(ceil_div(shape.columns, shape.lanes), kMostTileVectors);
  for (int64_t vectors = 1; vectors <= across; ++vectors) {
    const int64_t fitting = fitting_rows(target, shape, vectors);
    for (const int64_t most : {fitting - 1, fitting, fitting + 1}) {
      const GemmTiling tile = tiling_for(target, shape, even_block(shape.rows, most), vectors);
      if (tile.cycles <= usual.cycles * kMostSlowdown &&
          tile.rows * vectors + 2 <= target.registers)
        tiles.push_back(tile);
    }
  }
  return tiles;
}

// Replaces each tiling by one for each of the values that `values` gives it.
void vary(std::vector<GemmTiling>& tilings, int64_t GemmTiling::* field,
          const std::function<std::set<int64_t>(const GemmTiling&)>& values) {
  for (GemmTiling& tiling : std::exchange(tilings, {})) {
    for (const int64_t value : values(tiling)) {
      tiling.*field = value;
      tilings.push_back(tiling);
    }
  }
}

tuning::Candidate candidate_of(const Target& target, const GemmShape& shape, GemmTiling tiling) {
  return {values_of(knobs_of(tiling, shape)),
          std::max(tiling.cycles, 1.0),
          {log_of(tiling.rows, tiling.vectors),
           log_of(tiling.rows * tiling.vectors, target.registers), log_of(tiling.unroll),
           static_cast<float>(tiling.panels_outside), static_cast<float>(tiling.prefetch),
           static_cast<float>(tiling.parallel), log_of(shape.rows), log_of(shape.depth)}};
}

}  // namespace

std::vector<Knob> knobs_of(GemmTiling& tiling, const GemmShape& shape) {
  const int64_t across = ceil_div(shape.columns, shape.lanes);
  return {{"rows", &tiling.rows, 1, std::min(shape.rows, kMostTileRows)},
          {"vectors", &tiling.vectors, 1, std::min(across, kMostTileVectors)},
          {"block_tiles", &tiling.block_tiles, 1, shape.rows},
          {"block_panels", &tiling.block_panels, 1, across},
          {"block_depth", &tiling.block_depth, 1, shape.depth},
          {"unroll", &tiling.unroll, 1, kMostUnrolling},
          {"panels_outside", &tiling.panels_outside},
          {"prefetch", &tiling.prefetch},
          {"parallel", &tiling.parallel}};
}

std::vector<tuning::Candidate> gemm_candidates(const Target& target, const GemmShape& shape) {
  using Values = std::set<int64_t>;
  const GemmTiling usual = choose_tiling(target, shape);
  std::vector<GemmTiling> tilings = register_tiles(target, shape, usual);
  // Threads then share the columns, and not the rows.
  vary(tilings, &GemmTiling::panels_outside, [&](const GemmTiling& tiling) {
    return tiling.block_panels > 1 && tiling.block_tiles > 1 ? Values{0, 1} : Values{0};
  });
  vary(tilings, &GemmTiling::unroll, [&](const GemmTiling& /*tiling*/) {
    return Values{divisor_of(shape.line, 2), divisor_of(shape.line, 4),
                  divisor_of(shape.line, kMostUnrolling)};
  });
  vary(tilings, &GemmTiling::prefetch, [](const GemmTiling& /*tiling*/) { return Values{0, 1}; });
  if (sharing_is_in_doubt(usual.cycles * shape.batches))
    vary(tilings, &GemmTiling::parallel, [](const GemmTiling& /*tiling*/) { return Values{0, 1}; });

  std::vector<tuning::Candidate> candidates{candidate_of(target, shape, usual)};
  for (const GemmTiling& tiling : tilings)
    candidates.push_back(candidate_of(target, shape, tiling));
  return candidates;
}

}  // namespace systola::cpu
