#include "compiler/npu/matrix_tiling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/arithmetic.h"

namespace systola::npu {
namespace {

constexpr int64_t kMostSlots = 512;
// Traffic that hides behind the array is not quite free: it delays other requests, and costs
// energy.
constexpr double kHiddenTrafficShare = 0.03;

double real(int64_t value) {
  return static_cast<double>(value);
}

// What an operand's ring holds.
enum class Reuse : uint8_t {
  none,   // the next chunks
  inner,  // all the chunks that the inner loop shares
  all,    // everything that a group reads
};

// A tiling's costs, before its loop order is chosen. Cycles are averages for a tile of outputs.
struct Estimate {
  MatrixTiling tiling;
  int64_t repeats = 1;  // groups and batches, which share nothing
  int64_t position_tiles = 1;
  int64_t channel_tiles = 1;
  int64_t chunks = 1;
  double matrix_cycles = 0;
  double matrix_latency = 0;
  double data_cycles = 0;
  double weight_cycles = 0;
  EpilogueCost epilogue;

  double tiles() const { return real(repeats) * real(position_tiles) * real(channel_tiles); }
};

class Search {
 public:
  Search(const Target& target, const MatrixProblem& problem, const Epilogue& epilogue,
         int64_t banks, int64_t most_positions)
      : target_(target),
        config_(target.config),
        problem_(problem),
        nest_(problem.nest),
        epilogue_(epilogue),
        banks_(banks),
        most_positions_(most_positions),
        y_(nest_.rank() - 3) {
    repeats_ = problem.groups;
    for (int d = 0; d < y_; ++d) {
      (d < problem.batch_axes() ? repeats_ : outer_positions_) *= nest_.shape()[d];
      outer_taps_ *= nest_.window[d].size;
    }
  }

  MatrixTiling run() {
    search();
    if (!best_) {
      cramped_ = true;
      search();
    }
    if (best_) return *best_;
    const TileSize one;
    const int64_t taps = nest_.window[y_ + 1].size;
    if (!largest_patch(target_.limits, nest_, one, {1, taps, 1})) {
      refuse("a row of its window is longer than an instruction can address");
    }
    std::vector<RingRequest> rings = epilogue_.rings(one, 1);
    rings.push_back({Pool::data, largest_patch(target_.limits, nest_, one, {1, taps, 1})->x});
    rings.push_back({Pool::weights, taps});
    refuse_too_small(config_, rings);
  }

  // The loop order and what stays on chip are still searched.
  MatrixTiling run(const TileChoice& choice) {
    const TileSize outputs{std::min(choice.y, nest_.shape()[y_]),
                           std::min(choice.x, nest_.shape()[y_ + 1]),
                           std::min(choice.channels, problem_.group_channels)};
    if (std::max({outputs.y, outputs.x, outputs.channels, choice.depth.value_or(1)}) >
        target_.limits.count) {
      refuse("the chosen tile has a side above {}, the largest loop count", target_.limits.count);
    }
    const int64_t rows =
        outputs.rows() * ceil_div(outputs.channels, *problem_.anchor.tile_channels);
    if (rows > config_.accumulator_bank_rows) {
      refuse("the chosen tile needs {} accumulator rows, and a bank has {}", rows,
             config_.accumulator_bank_rows);
    }
    for (const bool cramped : {false, true}) {
      cramped_ = cramped;
      depths_ =
          choice.depth ? std::vector{std::min(*choice.depth, problem_.group_depth)} : depth_sizes();
      try_outputs(outputs);
      if (best_) return *best_;
    }
    refuse("the chosen tile's operands do not fit the scratchpad");
  }

 private:
  std::vector<int64_t> depth_sizes() const {
    return tile_sizes(
        problem_.group_depth,
        {std::min(target_.limits.count, config_.scratchpad_bytes), config_.rows, 1.7, cramped_});
  }

  void search() {
    const int64_t limit = target_.limits.count;
    const int64_t width = *problem_.anchor.tile_channels;
    const int64_t height = nest_.shape()[y_];
    depths_ = depth_sizes();
    for (const int64_t channels : tile_sizes(
             problem_.group_channels,
             {std::min(limit, config_.accumulator_bank_rows * width), width, 1.4, cramped_})) {
      const int64_t rows =
          std::min(config_.accumulator_bank_rows / ceil_div(channels, width), most_positions_);
      for (const int64_t x :
           tile_sizes(nest_.shape()[y_ + 1], {std::min(limit, rows), 1, height > 1 ? 2 : 1.3})) {
        for (const int64_t y : tile_sizes(height, {std::min(limit, rows / x), 1, 1.4})) {
          // A tall, narrow tile is never better than a wide one of the same area.
          if (y <= 2 * x || x == nest_.shape()[y_ + 1] || cramped_) try_outputs({y, x, channels});
        }
      }
    }
  }

  void try_outputs(const TileSize& outputs) {
    Estimate e{.tiling = {.outputs = outputs}, .repeats = repeats_};
    const int64_t down = ceil_div(nest_.shape()[y_], outputs.y);
    const int64_t across = ceil_div(nest_.shape()[y_ + 1], outputs.x);
    e.position_tiles = outer_positions_ * down * across;
    e.channel_tiles = ceil_div(problem_.group_channels, outputs.channels);
    // Tiles at the edges are smaller.
    fill_ = real(nest_.shape()[y_]) * real(nest_.shape()[y_ + 1]) /
            real(down * across * outputs.rows());
    const double channel_fill =
        real(problem_.group_channels) / real(e.channel_tiles * outputs.channels);
    for (const int64_t slots : {2, 1}) {
      epilogue_banks_[slots] = banks_needed(config_, epilogue_.rings(outputs, slots));
    }
    if (epilogue_banks_[cramped_ ? 1 : 2] >= banks_) return;
    e.epilogue = epilogue_.cost(outputs);
    for (double* cycles :
         {&e.epilogue.vector_cycles, &e.epilogue.load_cycles, &e.epilogue.store_cycles}) {
      *cycles *= fill_ * channel_fill;
    }
    const int64_t taps_y = nest_.window[y_].size;
    for (const int64_t depth : depths_) {
      const int64_t channels = problem_.is_depthwise() ? outputs.channels : depth;
      const bool fits = try_chunk(e, {taps_y, nest_.window[y_ + 1].size, channels}, channel_fill);
      if (!fits && taps_y > 1) try_chunk(e, {1, nest_.window[y_ + 1].size, channels}, channel_fill);
    }
  }

  // Over all chunks of a tile with this many output channels.
  double matrix_cycles(Estimate& e, int64_t channels) const {
    const TileSize& chunk = e.tiling.chunk;
    const isa::Window window{.out_height = e.tiling.outputs.y,
                             .out_width = e.tiling.outputs.x,
                             .taps_y = chunk.y,
                             .taps_x = chunk.x};
    const auto issue = [&](int64_t depth) {
      const isa::Timing timing =
          target_.hardware.timing(matrix_instruction(target_, problem_, window, depth, channels));
      e.matrix_latency = real(timing.latency_cycles);
      return real(timing.issue_cycles);
    };
    const int64_t depth = std::min(chunk.channels, problem_.group_depth);
    const int64_t rest = problem_.group_depth % depth;
    const double cycles =
        real(problem_.group_depth / depth) * issue(depth) + (rest > 0 ? issue(rest) : 0);
    // A tile with fewer rows than the array takes as long as one with that many.
    const double busy = std::max(fill_, std::min(1.0, real(config_.rows) / real(window.rows())));
    return cycles * busy * real(outer_taps_ * (nest_.window[y_].size / chunk.y));
  }

  bool try_chunk(Estimate e, const TileSize& chunk, double channel_fill) {
    MatrixTiling& tiling = e.tiling;
    tiling.chunk = chunk;
    const std::optional<TileSize> patch =
        largest_patch(target_.limits, nest_, tiling.outputs, chunk);
    if (!patch) return false;
    const int64_t channels = tiling.outputs.channels;
    const int64_t depth = std::min(chunk.channels, problem_.group_depth);
    tiling.data.slot_bytes = nest_.source->chip_address ? 0 : patch->rows() * patch->channels;
    tiling.weights.slot_bytes = chunk.rows() * depth * channels;
    tiling.data.slots = tiling.weights.slots = tiling.epilogue_slots = cramped_ ? 1 : 2;
    if (!fits(tiling)) return false;

    const int64_t depth_chunks = ceil_div(problem_.group_depth, depth);
    e.chunks = depth_chunks * outer_taps_ * (nest_.window[y_].size / chunk.y);
    const int64_t last = problem_.group_channels - (e.channel_tiles - 1) * channels;
    e.matrix_cycles = matrix_cycles(e, channels);
    if (last != channels)
      e.matrix_cycles += (matrix_cycles(e, last) - e.matrix_cycles) / real(e.channel_tiles);
    if (e.matrix_cycles * e.tiles() >= least_cycles_) return true;

    const double chunks = real(e.chunks) * real(problem_.group_depth) / real(depth_chunks * depth);
    if (!nest_.source->chip_address) {
      e.data_cycles = chunks * fill_ *
                      target_.box_cycles({patch->y, patch->x, patch->channels},
                                         nest_.source->layout.strides, DType::u8);
    }
    e.weight_cycles = chunks * channel_fill * weight_block_cycles(chunk.rows() * depth, channels);
    for (const bool positions_outer : {true, false}) {
      tiling.positions_outer = positions_outer;
      for (const Reuse outer : {Reuse::none, Reuse::inner}) {
        for (const Reuse inner : {Reuse::none, Reuse::all}) {
          try_reuse(e, positions_outer ? outer : inner, positions_outer ? inner : outer);
        }
      }
    }
    return true;
  }

  double weight_block_cycles(int64_t depth, int64_t channels) const {
    const Dims& strides = nest_.weights->layout.strides;
    if (problem_.constant_weights) return target_.run_cycles(1, depth * channels, true);
    if (problem_.mode != isa::Semantics::matmul_t) {
      return target_.box_cycles({depth, channels}, strides, DType::u8);
    }
    return target_.box_cycles({channels, depth}, {strides.back(), strides.end()[-2]}, DType::u8);
  }

  bool fits(const MatrixTiling& tiling) const {
    return std::max(tiling.data.slots, tiling.weights.slots) <= kMostSlots &&
           epilogue_banks_[tiling.epilogue_slots] +
                   banks_needed(config_, std::array{tiling.data, tiling.weights}) <=
               banks_;
  }

  // One slot more than is in use lets LOAD work ahead.
  void try_reuse(Estimate e, Reuse data, Reuse weights) {
    if (data != Reuse::none && (problem_.is_depthwise() || nest_.source->chip_address)) return;
    const auto size = [&](RingRequest& ring, Reuse reuse, int64_t tiles) {
      const int64_t held = reuse == Reuse::none ? 1 : e.chunks * (reuse == Reuse::all ? tiles : 1);
      const int64_t total = e.repeats * e.chunks *
                            (reuse == Reuse::none ? e.position_tiles * e.channel_tiles : tiles);
      ring.slots = std::min(held + 1, total);
      ring.deepens = ring.slots < total;
    };
    MatrixTiling& tiling = e.tiling;
    size(tiling.data, data, e.position_tiles);
    size(tiling.weights, weights, e.channel_tiles);
    tiling.epilogue_slots = 2;
    // With little room, give up double buffering one ring at a time.
    for (int64_t* slots : {&tiling.epilogue_slots, &tiling.weights.slots, &tiling.data.slots}) {
      if (!cramped_ || data != Reuse::none || weights != Reuse::none || fits(tiling)) break;
      *slots = 1;
    }
    if (!fits(tiling)) return;
    const double cycles = total_cycles(e, data, weights);
    if (cycles < least_cycles_) {
      least_cycles_ = cycles;
      best_ = tiling;
    }
  }

  // The steady time of a tile: its slowest engine, or the slowest loop through a reused buffer.
  double tile_cycles(const Estimate& e, bool loads_data, bool loads_weights) const {
    const EpilogueCost& epilogue = e.epilogue;
    const double latency = target_.dma_latency_cycles();
    const double chunks = real(e.chunks);
    const double instructions =
        real(epilogue.instructions) + chunks * (1 + (loads_data ? 1 : 0) + (loads_weights ? 1 : 0));
    const double loads = (loads_data ? e.data_cycles : 0) + (loads_weights ? e.weight_cycles : 0);
    const double fetch = instructions * target_.fetch_cycles();
    const double memory = loads + epilogue.load_cycles + epilogue.store_cycles + fetch;
    const double drain = epilogue.vector_cycles + epilogue.latency_cycles;
    double cycles =
        std::max({e.matrix_cycles, epilogue.vector_cycles, memory,
                  instructions * latency / real(config_.fetch_depth),
                  (e.matrix_cycles + e.matrix_latency + drain) / real(config_.accumulator_banks),
                  (drain + latency + epilogue.store_cycles) / real(e.tiling.epilogue_slots)});
    for (const auto& [loaded, ring] :
         {std::pair(loads_data, e.tiling.data), std::pair(loads_weights, e.tiling.weights)}) {
      if (!loaded) continue;
      const double round_trip = loads + e.matrix_cycles + chunks * (latency + e.matrix_latency);
      cycles = std::max(cycles, round_trip / real(ring.slots));
    }
    // Fetch counts again in full, so that of two tilings equally fast the shorter program wins.
    return cycles + kHiddenTrafficShare * memory + fetch;
  }

  double total_cycles(const Estimate& e, Reuse data, Reuse weights) const {
    double cycles = 0;
    // An operand that stays on chip is loaded only with the first tile that needs it.
    for (const bool first_position : {true, false}) {
      for (const bool first_channels : {true, false}) {
        const double count = real(first_position ? 1 : e.position_tiles - 1) *
                             real(first_channels ? 1 : e.channel_tiles - 1);
        if (count == 0) continue;
        const bool loads_data =
            !nest_.source->chip_address && (data == Reuse::none || first_channels);
        cycles += count * tile_cycles(e, loads_data, weights == Reuse::none || first_position);
      }
    }
    const double head = (e.data_cycles + e.weight_cycles) / real(e.chunks);
    const double tail = e.epilogue.vector_cycles + e.epilogue.store_cycles;
    return cycles * real(e.repeats) + head + tail;
  }

  const Target& target_;
  const isa::Config& config_;
  const MatrixProblem& problem_;
  const Nest& nest_;
  const Epilogue& epilogue_;
  const int64_t banks_;
  const int64_t most_positions_;
  const int y_;
  int64_t repeats_ = 1;
  int64_t outer_positions_ = 1;
  int64_t outer_taps_ = 1;
  // Nothing fitted with whole array tiles and double buffering.
  bool cramped_ = false;
  std::vector<int64_t> depths_;

  // Of the output tile being tried.
  double fill_ = 1;
  std::array<int64_t, 3> epilogue_banks_{};  // by slots

  std::optional<MatrixTiling> best_;
  double least_cycles_ = HUGE_VAL;
};

// All that the search depends on.
Dims signature(const MatrixProblem& problem, const Epilogue& epilogue) {
  const Nest& nest = problem.nest;
  Dims key{static_cast<int64_t>(problem.mode), problem.groups, problem.constant_weights ? 1 : 0,
           nest.rank()};
  const auto add = [&](const Operand& operand) {
    key.insert(key.end(), {size_bytes(operand.type), operand.chip_address ? 1 : 0});
    key.insert(key.end(), operand.layout.shape.begin(), operand.layout.shape.end());
    key.insert(key.end(), operand.layout.strides.begin(), operand.layout.strides.end());
  };
  for (const Operand& operand : {*nest.source, *nest.weights, nest.result()}) add(operand);
  for (const graph::WindowAxis& axis : nest.window) {
    key.insert(key.end(), {axis.size, axis.stride, axis.dilation});
  }
  const TileSize probe{1, 2, 1};
  key.push_back(std::ssize(epilogue.rings(probe, 1)));
  key.push_back(std::llround(epilogue.cost(probe).vector_cycles));
  std::ranges::for_each(nest.sides, add);
  return key;
}

}  // namespace

MatrixTiling MatrixTiler::choose(const MatrixProblem& problem, const Epilogue& epilogue,
                                 const std::string& layer, int64_t banks) {
  if (const auto chosen = choices_.find(layer); chosen != choices_.end()) {
    return Search(target_, problem, epilogue, banks, most_positions_).run(chosen->second);
  }
  Dims key = signature(problem, epilogue);
  key.push_back(banks);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  return known_[std::move(key)] = Search(target_, problem, epilogue, banks, most_positions_).run();
}

}  // namespace systola::npu
