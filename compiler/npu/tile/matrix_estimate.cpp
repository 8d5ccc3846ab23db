#include "compiler/npu/tile/matrix_estimate.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "compiler/npu/tile/tap_blocks.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

constexpr int64_t kMostSlots = 512;
// Traffic that hides behind the array is not quite free: it delays other requests, and costs
// energy.
constexpr double kHiddenTrafficShare = 0.03;

double position_parts(const MatrixTiling& tiling) {
  if (!tiling.part) return 1;
  return real(ceil_div(tiling.outputs.y, tiling.part->y) *
              ceil_div(tiling.outputs.x, tiling.part->x));
}

// Of positions, in an instruction. Tiles at the edges are smaller.
double mean_blocks(const MatrixTiling& tiling, const TileSize& all, int64_t block) {
  if (tiling.part) return real(ceil_div(tiling.part->rows(), block));
  const TileSize& tile = tiling.outputs;
  const auto sizes = [](int64_t size, int64_t own) {
    return std::array{std::pair(own, size / own), std::pair(size % own, int64_t{1})};
  };
  int64_t blocks = 0;
  for (const auto& [y, down] : sizes(all.y, tile.y)) {
    for (const auto& [x, across] : sizes(all.x, tile.x))
      blocks += down * across * ceil_div(y * x, block);
  }
  return real(blocks) / real(ceil_div(all.y, tile.y) * ceil_div(all.x, tile.x));
}

}  // namespace

std::vector<RingRequest> MatrixTiling::epilogue_rings(const isa::Config& config,
                                                      const Epilogue& epilogue,
                                                      int64_t slots) const {
  std::vector<RingRequest> rings = epilogue.rings(outputs, slots, part);
  for (RingRequest& ring : rings) {
    if (ring.pool == Pool::side && fills_accumulator(config)) ring.pool = Pool::weights;
  }
  return rings;
}

double MatrixEstimate::tiles() const {
  return real(repeats) * real(position_tiles) * real(channel_tiles);
}

double MatrixEstimate::head_cycles() const {
  return (data_cycles + weight_cycles) / real(chunks);
}

MatrixEstimator::MatrixEstimator(const Target& target, const MatrixProblem& problem,
                                 const Epilogue& epilogue, int64_t banks)
    : target(target),
      problem(problem),
      epilogue(epilogue),
      banks(banks),
      config_(target.config),
      nest_(problem.nest),
      repeats_(problem.groups) {
  for (int d = 0; d < nest_.rank() - 3; ++d) {
    (d < problem.batch_axes() ? repeats_ : outer_positions_) *= nest_.shape()[d];
    outer_taps_ *= nest_.window[d].size;
  }
  const double byte_cycles =
      target.run_cycles(1, config_.burst_bytes, true) / real(config_.burst_bytes);
  for (const Operand* operand : {&*nest_.source, &*nest_.weights}) {
    if (!operand->chip_address) operand_cycles_ += real(distinct_bytes(*operand)) * byte_cycles;
  }
}

TileSize MatrixEstimator::all_outputs() const {
  return {nest_.shape().end()[-3], nest_.shape().end()[-2], problem.group_channels};
}

TileSize MatrixEstimator::all_taps() const {
  const int y = nest_.rank() - 3;
  return {nest_.window[y].size, nest_.window[y + 1].size, problem.group_depth};
}

int64_t MatrixEstimator::most_positions() const {
  const TileSize all = all_outputs();
  if (!problem.by_halves || repeats_ * outer_positions_ > problem.groups) return all.rows();
  return all.y > 1 ? ceil_div(all.y, 2) * all.x : ceil_div(all.x, 2);
}

int64_t MatrixEstimator::accumulator_rows(const TileSize& outputs) const {
  return outputs.rows() * ceil_div(outputs.channels, *problem.anchor.tile_channels);
}

// The one that takes the array and the fetch least time.
std::optional<TileSize> MatrixEstimator::part_of(const TileSize& outputs) const {
  if (problem.panels || !nest_.arguments.empty()) return std::nullopt;
  const int64_t width = *problem.anchor.tile_channels;
  const int64_t tiles = ceil_div(outputs.channels, width);
  const auto balanced = [](int64_t size, int64_t most) {
    return ceil_div(size, ceil_div(size, most));
  };
  const TileSize taps = all_taps();
  const int64_t passes = taps.y * ceil_div(taps.x * taps.channels, config_.rows);
  std::optional<TileSize> best;
  double least = HUGE_VAL;
  for (int64_t own = 1; own <= std::min(tiles, config_.accumulator_bank_rows); ++own) {
    const int64_t positions = config_.accumulator_bank_rows / own;
    if (outputs.y > 1 && positions < outputs.x) break;
    TileSize part{1, balanced(outputs.x, positions), std::min(own * width, outputs.channels)};
    part.y = balanced(outputs.y, positions / part.x);
    const double cycles =
        real(count_parts(outputs, part)) *
        (real(passes * own * std::max(part.rows(), config_.rows)) + 4 * target.fetch_cycles());
    if (cycles < least) std::tie(best, least) = std::pair(part, cycles);
  }
  return best;
}

std::optional<MatrixEstimate> MatrixEstimator::start(const TileSize& outputs, int64_t slots,
                                                     bool in_parts) const {
  const TileSize all = all_outputs();
  const int64_t down = ceil_div(all.y, outputs.y);
  const int64_t across = ceil_div(all.x, outputs.x);
  MatrixEstimate e{.repeats = repeats_,
                   .position_tiles = outer_positions_ * down * across,
                   .channel_tiles = ceil_div(all.channels, outputs.channels)};
  e.tiling.outputs = outputs;
  if (in_parts) {
    e.tiling.part = part_of(outputs);
    if (!e.tiling.part) return std::nullopt;
    e.parts = count_parts(outputs, *e.tiling.part);
  } else {
    e.tiling.accumulator_banks = ceil_div(accumulator_rows(outputs), config_.accumulator_bank_rows);
    if (e.tiling.accumulator_banks > config_.accumulator_banks) return std::nullopt;
  }
  e.position_fill = real(all.y) * real(all.x) / real(down * across * outputs.rows());
  e.channel_fill = real(all.channels) / real(e.channel_tiles * outputs.channels);
  e.epilogue_bytes = {pool_bytes(e.tiling.epilogue_rings(config_, epilogue, 1)),
                      pool_bytes(e.tiling.epilogue_rings(config_, epilogue, 2))};
  if (banks_needed(config_, e.epilogue_bytes.at(slots - 1)) > banks) return std::nullopt;
  e.epilogue = epilogue.cost(outputs, e.tiling.part);
  for (double* cycles :
       {&e.epilogue.vector_cycles, &e.epilogue.load_cycles, &e.epilogue.store_cycles}) {
    *cycles *= e.position_fill * e.channel_fill;
  }
  return e;
}

// Of a chunk. Tiles at the edges have fewer positions, but as wide a border.
double MatrixEstimator::sliding_cycles(MatrixEstimate& e, int64_t channels) const {
  const TileSize tile = e.tiling.part.value_or(e.tiling.outputs);
  const isa::Window window{.out_height = tile.y,
                           .out_width = tile.x,
                           .taps_y = e.tiling.chunk.y,
                           .taps_x = e.tiling.chunk.x};
  const std::vector<isa::Instruction> blocks =
      tap_blocks(target, nest_, matrix_instruction(target, problem, window, 1, channels));
  e.chunk_instructions = std::ssize(blocks);
  const double parts = position_parts(e.tiling);
  const double missing =
      (1 - e.position_fill * real(e.tiling.outputs.rows()) / parts / real(tile.rows())) *
      real(accumulator_rows({tile.y, tile.x, channels}));
  double cycles = 0;
  for (const isa::Instruction& block : blocks) {
    const isa::Timing timing = target.hardware.timing(block);
    cycles += real(timing.issue_cycles) - missing;
    e.matrix_latency = real(timing.latency_cycles);
  }
  return cycles * parts;
}

// Over all chunks of a tile with this many output channels.
double MatrixEstimator::matrix_cycles(MatrixEstimate& e, int64_t channels) const {
  const TileSize& chunk = e.tiling.chunk;
  const double tap_chunks = real(outer_taps_ * ceil_div(all_taps().y, chunk.y));
  if (problem.slides()) return sliding_cycles(e, channels) * tap_chunks;
  const auto issue_of = [&](int64_t positions, int64_t depth) {
    const isa::Window window{.out_width = positions, .taps_y = chunk.y, .taps_x = chunk.x};
    const isa::Timing timing =
        target.hardware.timing(matrix_instruction(target, problem, window, depth, channels));
    e.matrix_latency = real(timing.latency_cycles);
    return real(timing.issue_cycles);
  };
  // At the mean number of a tile's positions, which need not be whole.
  const double parts = position_parts(e.tiling);
  const double positions = e.position_fill * real(e.tiling.outputs.rows()) / parts;
  const auto whole = static_cast<int64_t>(positions);
  const int64_t block = config_.block_positions();
  const double blocks = block > 1 ? mean_blocks(e.tiling, all_outputs(), block) : 0;
  const auto issue = [&](int64_t depth) {
    if (block > 1) return blocks * issue_of(1, depth);
    const double below = issue_of(whole, depth);
    return positions == real(whole)
               ? below
               : std::lerp(below, issue_of(whole + 1, depth), positions - real(whole));
  };
  const int64_t depth = std::min(chunk.channels, problem.group_depth);
  const int64_t rest = problem.group_depth % depth;
  const double cycles =
      real(problem.group_depth / depth) * issue(depth) + (rest > 0 ? issue(rest) : 0);
  return cycles * tap_chunks * parts;
}

bool MatrixEstimator::add_chunk(MatrixEstimate& e, int64_t taps_y, int64_t depth,
                                int64_t slots) const {
  MatrixTiling& tiling = e.tiling;
  const int64_t channels = tiling.outputs.channels;
  const TileSize taps = all_taps();
  tiling.chunk = {taps_y, taps.x, problem.is_depthwise() ? channels : depth};
  const std::optional<TileSize> patch =
      largest_patch(target.limits, nest_, tiling.outputs, tiling.chunk);
  if (!patch || !chunks_are_aligned(problem, tiling.chunk.channels) ||
      !suits_panels(problem, channels, depth))
    return false;
  e.patch = *patch;
  tiling.data.slot_bytes = nest_.source->chip_address ? 0 : patch->rows() * patch->channels;
  tiling.weights.slot_bytes =
      tiling.chunk.rows() *
      (problem.panels ? problem.panels->size_bytes(depth, channels) : depth * channels);
  if (nest_.weights->chip_address) tiling.weights.slot_bytes = 0;
  tiling.data.slots = tiling.weights.slots = tiling.epilogue_slots = slots;
  if (banks_used(e) > banks) return false;

  e.chunks = ceil_div(taps.channels, depth) * outer_taps_ * ceil_div(taps.y, taps_y);
  const int64_t last = problem.group_channels - (e.channel_tiles - 1) * channels;
  e.matrix_cycles = matrix_cycles(e, channels);
  if (last != channels) {
    e.matrix_cycles += (matrix_cycles(e, last) - e.matrix_cycles) / real(e.channel_tiles);
  }
  return true;
}

double MatrixEstimator::weight_block_cycles(int64_t depth, int64_t channels) const {
  const Dims& strides = nest_.weights->layout.strides;
  if (const std::optional<Panels>& panels = problem.panels) {
    return target.run_cycles(ceil_div(channels, panels->cols), panels->size_bytes(depth, 1), true);
  }
  if (problem.constant_weights) return target.run_cycles(1, depth * channels, true);
  if (!problem.is_transposed()) {
    return target.box_cycles({depth, channels}, strides, DType::u8);
  }
  return target.box_cycles({channels, depth}, {strides.back(), strides.end()[-2]}, DType::u8);
}

void MatrixEstimator::add_traffic(MatrixEstimate& e) const {
  const TileSize& chunk = e.tiling.chunk;
  const int64_t depth = std::min(chunk.channels, problem.group_depth);
  const double chunks =
      real(e.chunks) * real(problem.group_depth) / real(round_up(problem.group_depth, depth));
  if (!nest_.source->chip_address) {
    e.data_cycles = chunks * e.position_fill *
                    target.box_cycles({e.patch.y, e.patch.x, e.patch.channels},
                                      nest_.source->layout.strides, DType::u8);
  }
  if (nest_.weights->chip_address) return;
  e.weight_cycles = chunks * e.channel_fill *
                    weight_block_cycles(chunk.rows() * depth, e.tiling.outputs.channels);
}

int64_t MatrixEstimator::banks_used(const MatrixEstimate& e) const {
  const MatrixTiling& tiling = e.tiling;
  const int64_t slots = tiling.epilogue_slots;
  const PoolBytes others = slots <= 2 ? e.epilogue_bytes[slots - 1]
                                      : pool_bytes(tiling.epilogue_rings(config_, epilogue, slots));
  return banks_needed(config_, pool_bytes(std::array{tiling.data, tiling.weights}, others));
}

bool MatrixEstimator::add_buffering(MatrixEstimate& e, const Buffering& buffering) const {
  if (buffering.keeps_data && (problem.is_depthwise() || nest_.source->chip_address)) return false;
  if (problem.by_halves && !buffering.positions_outer) return false;
  if (buffering.keeps_weights && nest_.weights->chip_address) return false;
  const auto size = [&](RingRequest& ring, bool keeps, bool is_outer, int64_t ahead,
                        int64_t tiles) {
    const int64_t held = keeps ? e.chunks * (is_outer ? 1 : tiles) : e.parts > 1 ? e.chunks : 1;
    const int64_t total =
        e.repeats * e.chunks * (keeps ? tiles : e.position_tiles * e.channel_tiles);
    ring.slots = std::min(held + ahead, total);
    ring.deepens = ring.slots < total;
  };
  MatrixTiling& tiling = e.tiling;
  static_cast<Buffering&>(tiling) = buffering;
  size(tiling.data, tiling.keeps_data, tiling.positions_outer, tiling.data_ahead, e.position_tiles);
  size(tiling.weights, tiling.keeps_weights, !tiling.positions_outer, tiling.weights_ahead,
       e.channel_tiles);
  return std::max(tiling.data.slots, tiling.weights.slots) <= kMostSlots && banks_used(e) <= banks;
}

// The steady time of a tile: its slowest engine, or the slowest loop through a reused buffer.
double MatrixEstimator::tile_cycles(const MatrixEstimate& e, bool loads_data,
                                    bool loads_weights) const {
  const EpilogueCost& cost = e.epilogue;
  const double latency = target.dma_latency_cycles;
  const double chunks = real(e.chunks);
  const double instructions =
      real(cost.instructions) + chunks * real(e.parts * e.chunk_instructions +
                                              (loads_data ? 1 : 0) + (loads_weights ? 1 : 0));
  const double loads = (loads_data ? e.data_cycles : 0) + (loads_weights ? e.weight_cycles : 0);
  const double fetch = instructions * target.fetch_cycles();
  const double memory = loads + cost.load_cycles + cost.store_cycles + fetch;
  const double drain = cost.vector_cycles + real(e.parts) * cost.latency_cycles;
  // With a buffer for each tile, none is reused.
  const auto in_turn = [&](double round_trip, int64_t buffers) {
    return e.tiles() * real(e.parts) > real(buffers) ? round_trip / real(buffers) : 0;
  };
  double cycles = std::max({e.matrix_cycles, cost.vector_cycles, memory,
                            instructions * latency / real(config_.fetch_depth),
                            in_turn(e.matrix_cycles + real(e.parts) * e.matrix_latency + drain,
                                    config_.accumulator_banks / e.tiling.accumulator_banks),
                            in_turn((e.parts > 1 ? std::max(drain, e.matrix_cycles) : drain) +
                                        latency + cost.store_cycles,
                                    e.tiling.epilogue_slots)});
  for (const auto& [loaded, ring] :
       {std::pair(loads_data, e.tiling.data), std::pair(loads_weights, e.tiling.weights)}) {
    if (!loaded || !ring.deepens) continue;  // it holds all that is ever loaded
    if (e.parts > 1) {
      // The chunks are held until the last part, so only the slots beyond them load ahead.
      const double ahead = std::clamp(real(ring.slots) / chunks - 1, 0.0, 1.0);
      const double own = ring.pool == Pool::data ? e.data_cycles : e.weight_cycles;
      cycles = std::max(cycles, std::max(e.matrix_cycles, cost.vector_cycles) +
                                    (1 - ahead) * (own + latency + e.matrix_latency));
      continue;
    }
    const double round_trip = loads + e.matrix_cycles + chunks * (latency + e.matrix_latency);
    cycles = std::max(cycles, round_trip / real(ring.slots));
    // While the only accumulator drains, LOAD gets no further ahead than the ring is deep.
    if (e.tiling.fills_accumulator(config_) && chunks > real(ring.slots)) {
      const double first = e.matrix_cycles / chunks + latency;
      cycles = std::max(cycles, drain + e.matrix_latency + 2 * first + cost.store_cycles +
                                    (loads + fetch) * (1 - real(ring.slots) / chunks));
    }
  }
  // Fetch counts again in full, so that of two tilings equally fast the shorter program wins.
  return cycles + kHiddenTrafficShare * memory + fetch;
}

double MatrixEstimator::ideal_cycles(const MatrixEstimate& e) const {
  const double memory = (e.epilogue.load_cycles + e.epilogue.store_cycles) * e.tiles();
  return std::max(e.epilogue.vector_cycles * e.tiles(), operand_cycles_ + memory);
}

double MatrixEstimator::least_cycles(const MatrixEstimate& e, int64_t chunks) const {
  const double instructions = e.tiles() * real(e.epilogue.instructions + e.parts * chunks);
  const double fetch = instructions * target.fetch_cycles();
  const double memory = (e.epilogue.load_cycles + e.epilogue.store_cycles) * e.tiles();
  return std::max({ideal_cycles(e), operand_cycles_ + memory + fetch,
                   instructions * target.dma_latency_cycles / real(config_.fetch_depth)}) +
         fetch + e.tail_cycles();
}

double MatrixEstimator::total_cycles(const MatrixEstimate& e) const {
  double cycles = 0;
  // An operand that stays on chip is loaded only with the first tile that needs it.
  for (const bool first_position : {true, false}) {
    for (const bool first_channels : {true, false}) {
      const double count = real(first_position ? 1 : e.position_tiles - 1) *
                           real(first_channels ? 1 : e.channel_tiles - 1);
      if (count == 0) continue;
      const bool loads_data =
          !nest_.source->chip_address && (!e.tiling.keeps_data || first_channels);
      const bool loads_weights =
          !nest_.weights->chip_address && (!e.tiling.keeps_weights || first_position);
      cycles += count * tile_cycles(e, loads_data, loads_weights);
    }
  }
  return cycles * real(e.repeats) + e.head_cycles() + e.tail_cycles();
}

}  // namespace systola::npu
