// A product's tiling, whether it fits, and an analytical estimate of its cycles.
#pragma once

#include <array>
#include <optional>

#include "compiler/npu/tile/matrix_problem.h"

namespace systola::npu {

inline double real(int64_t value) {
  return static_cast<double>(value);
}

// A tiling's loop order, and what its rings hold.
struct Buffering {
  // Positions are the outer loop and output channels the inner, or the other way round.
  bool positions_outer = true;
  // The operand is loaded once. The outer loop's ring then holds the chunks that the inner loop
  // shares, and the inner loop's everything that a group reads.
  bool keeps_data = false;
  bool keeps_weights = false;
  // Slots beyond those in use, which let LOAD work ahead.
  int64_t data_ahead = 1;
  int64_t weights_ahead = 1;
  int64_t epilogue_slots = 2;
};

struct MatrixTiling : Buffering {
  TileSize outputs;  // whose operands are loaded, and which are stored, at once
  // What an accumulator bank holds of them. Without parts, a tile takes as many banks as it needs.
  std::optional<TileSize> part;
  TileSize chunk;  // the taps and data channels of one instruction
  // An operand is reused for as long as its ring holds it.
  RingRequest data{Pool::data};
  RingRequest weights{Pool::weights};
  int64_t accumulator_banks = 1;  // of a tile

  // The array then waits for each epilogue.
  bool fills_accumulator(const isa::Config& config) const {
    return 2 * accumulator_banks > config.accumulator_banks;
  }
  // The epilogue's. If it never runs beside the array, its sides need no banks of their own.
  std::vector<RingRequest> epilogue_rings(const isa::Config& config, const Epilogue& epilogue,
                                          int64_t slots) const;
};

struct RankedTiling {
  MatrixTiling tiling;
  double cycles = 0;
};

// Cycles are averages for a tile of outputs.
struct MatrixEstimate {
  MatrixTiling tiling;
  int64_t repeats = 1;  // groups and batches, which share nothing
  int64_t position_tiles = 1;
  int64_t channel_tiles = 1;
  int64_t chunks = 1;
  int64_t parts = 1;
  int64_t chunk_instructions = 1;  // of MATRIX, for each part
  // Tiles at the edges are smaller.
  double position_fill = 1;
  double channel_fill = 1;
  TileSize patch;
  std::array<PoolBytes, 2> epilogue_bytes{};  // with one slot and with two
  double matrix_cycles = 0;
  double matrix_latency = 0;
  double data_cycles = 0;
  double weight_cycles = 0;
  EpilogueCost epilogue;

  double tiles() const;
  // Before the first tile can start, and after the last has been multiplied.
  double head_cycles() const;
  double tail_cycles() const {
    return epilogue.vector_cycles / real(parts) + epilogue.store_cycles;
  }
};

// An estimate is made in steps, so that a search shares the early ones between many tilings. A
// step fails if the tiling cannot fit, with at least `slots` in every ring.
class MatrixEstimator {
 public:
  // `banks` of the scratchpad are free for the rings.
  MatrixEstimator(const Target& target, const MatrixProblem& problem, const Epilogue& epilogue,
                  int64_t banks);

  const Target& target;
  const MatrixProblem& problem;
  const Epilogue& epilogue;
  const int64_t banks;

  // The outputs and the taps of the last three axes. `taps` has a group's depth as its channels.
  TileSize all_outputs() const;
  TileSize all_taps() const;
  // Of a tile.
  int64_t most_positions() const;
  int64_t accumulator_rows(const TileSize& outputs) const;

  std::optional<MatrixEstimate> start(const TileSize& outputs, int64_t slots,
                                      bool in_parts = false) const;
  // A chunk is `taps_y` whole rows of taps, of `depth` data channels.
  bool add_chunk(MatrixEstimate& e, int64_t taps_y, int64_t depth, int64_t slots) const;
  void add_traffic(MatrixEstimate& e) const;
  bool add_buffering(MatrixEstimate& e, const Buffering& buffering) const;

  // The lanes' time, or that of moving everything once: no tiling beats it.
  double ideal_cycles(const MatrixEstimate& e) const;
  // Of any with these outputs and as many chunks.
  double least_cycles(const MatrixEstimate& e, int64_t chunks) const;

  // Of a finished estimate.
  double total_cycles(const MatrixEstimate& e) const;
  int64_t banks_used(const MatrixEstimate& e) const;

 private:
  std::optional<TileSize> part_of(const TileSize& outputs) const;
  double matrix_cycles(MatrixEstimate& e, int64_t channels) const;
  double sliding_cycles(MatrixEstimate& e, int64_t channels) const;
  double weight_block_cycles(int64_t depth, int64_t channels) const;
  double tile_cycles(const MatrixEstimate& e, bool loads_data, bool loads_weights) const;

  const isa::Config& config_;
  const Nest& nest_;
  int64_t repeats_ = 1;
  int64_t outer_positions_ = 1;
  int64_t outer_taps_ = 1;
  double operand_cycles_ = 0;  // to load the data and the weights once
};

}  // namespace systola::npu
