#include "compiler/npu/tile/matrix_tiling.h"

#include <algorithm>
#include <cmath>

#include "compiler/npu/tile/matrix_space.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// With so few, the wait for the first chunk's weights counts, and a row of taps may be enough.
constexpr double kFewTiles = 4;

class Search {
 public:
  Search(const MatrixEstimator& estimator, int64_t most_positions)
      : estimator_(estimator), target_(estimator.target), sizes_{most_positions} {}

  MatrixTiling run() {
    // At first with whole array tiles and double buffering.
    for (const bool cramped : {false, true}) {
      sizes_.cramped = cramped;
      depths_ = depth_sizes(estimator_, sizes_);
      for (const TileSize& outputs : output_sizes(estimator_, sizes_)) try_outputs(outputs);
      if (best_) return *best_;
    }
    const TileSize one;
    const int64_t taps = estimator_.all_taps().x;
    const auto patch = largest_patch(target_.limits, estimator_.problem.nest, one, {1, taps, 1});
    if (!patch) refuse("a row of its window is longer than an instruction can address");
    std::vector<RingRequest> rings = estimator_.epilogue.rings(one, 1);
    rings.push_back({Pool::data, patch->x});
    rings.push_back({Pool::weights, taps});
    refuse_too_small(target_.config, rings);
  }

  // The loop order and what stays on chip are still searched.
  MatrixTiling run(const TileChoice& choice) {
    const TileSize all = estimator_.all_outputs();
    const TileSize outputs{std::min(choice.y, all.y), std::min(choice.x, all.x),
                           std::min(choice.channels, all.channels)};
    if (std::max({outputs.y, outputs.x, outputs.channels, choice.depth.value_or(1)}) >
        target_.limits.count) {
      refuse("the chosen tile has a side above {}, the largest loop count", target_.limits.count);
    }
    const int64_t rows = estimator_.accumulator_rows(outputs);
    if (rows > target_.config.accumulator_bank_rows) {
      refuse("the chosen tile needs {} accumulator rows, and a bank has {}", rows,
             target_.config.accumulator_bank_rows);
    }
    for (const bool cramped : {false, true}) {
      sizes_.cramped = cramped;
      depths_ = choice.depth ? std::vector{std::min(*choice.depth, estimator_.all_taps().channels)}
                             : depth_sizes(estimator_, sizes_);
      try_outputs(outputs);
      if (best_) return *best_;
    }
    refuse("the chosen tile's operands do not fit the scratchpad");
  }

 private:
  int64_t least_slots() const { return sizes_.cramped ? 1 : 2; }

  void try_outputs(const TileSize& outputs) {
    const std::optional<MatrixEstimate> e = estimator_.start(outputs, least_slots());
    if (!e) return;
    const int64_t taps_y = estimator_.all_taps().y;
    for (const int64_t depth : depths_) {
      const bool fits = try_chunk(*e, taps_y, depth);
      if (taps_y > 1 && (!fits || e->tiles() <= kFewTiles)) try_chunk(*e, 1, depth);
    }
  }

  bool try_chunk(MatrixEstimate e, int64_t taps_y, int64_t depth) {
    if (!estimator_.add_chunk(e, taps_y, depth, least_slots())) return false;
    if (e.matrix_cycles * e.tiles() >= least_cycles_) return true;
    estimator_.add_traffic(e);
    for (const Buffering& buffering : kBufferings) try_buffering(e, buffering);
    return true;
  }

  void try_buffering(MatrixEstimate& e, Buffering buffering) {
    bool fits = estimator_.add_buffering(e, buffering);
    // With little room, give up double buffering one ring at a time.
    for (int64_t* slots :
         {&buffering.epilogue_slots, &buffering.weights_ahead, &buffering.data_ahead}) {
      if (fits || !sizes_.cramped || buffering.keeps_data || buffering.keeps_weights) break;
      --*slots;
      fits = estimator_.add_buffering(e, buffering);
    }
    if (!fits) return;
    const double cycles = estimator_.total_cycles(e);
    if (cycles < least_cycles_) {
      least_cycles_ = cycles;
      best_ = e.tiling;
    }
  }

  const MatrixEstimator& estimator_;
  const Target& target_;
  MatrixSizes sizes_;
  std::vector<int64_t> depths_;
  std::optional<MatrixTiling> best_;
  double least_cycles_ = HUGE_VAL;
};

}  // namespace

std::vector<TileSize> output_sizes(const MatrixEstimator& estimator, const MatrixSizes& sizes) {
  const int64_t limit = estimator.target.limits.count;
  const int64_t bank_rows = estimator.target.config.accumulator_bank_rows;
  const int64_t width = *estimator.problem.anchor.tile_channels;
  const TileSize all = estimator.all_outputs();
  const double growth = sizes.fine ? 1.3 : 1.4;
  const double x_growth = all.y == 1 ? 1.3 : sizes.fine ? 1.6 : 2;
  const bool buffers_lines = estimator.problem.slides() && estimator.all_taps().y > 1;
  const int64_t widest = buffers_lines ? estimator.target.config.depthwise_width : limit;
  std::vector<TileSize> found;
  for (const int64_t channels : tile_sizes(
           all.channels, {std::min(limit, bank_rows * width), width, growth, sizes.cramped})) {
    const int64_t rows = std::min(
        {bank_rows / ceil_div(channels, width), sizes.most_positions, estimator.most_positions()});
    for (const int64_t x : tile_sizes(all.x, {std::min({limit, rows, widest}), 1, x_growth})) {
      for (const int64_t y : tile_sizes(all.y, {std::min(limit, rows / x), 1, growth})) {
        // A tall, narrow tile is never better than a wide one of the same area.
        if (y <= 2 * x || x == all.x || 2 * x > widest || sizes.cramped) found.push_back({y, x, channels});
      }
    }
  }
  return found;
}

std::vector<int64_t> depth_sizes(const MatrixEstimator& estimator, const MatrixSizes& sizes) {
  const Target& target = estimator.target;
  const std::optional<Panels>& panels = estimator.problem.panels;
  const int64_t granule =
      panels && panels->nibbles ? panels->nibbles->span_depth : target.config.rows;
  return tile_sizes(estimator.all_taps().channels,
                    {std::min(target.limits.count, target.config.scratchpad_bytes), granule,
                     sizes.fine ? 1.5 : 1.7, sizes.cramped});
}

MatrixTiling MatrixTiler::choose(const MatrixEstimator& estimator, const std::string& layer,
                                 Steering& steering) {
  if (const auto chosen = choices_.find(layer); chosen != choices_.end()) {
    return Search(estimator, most_positions_).run(chosen->second);
  }
  const MatrixProblem& problem = estimator.problem;
  Dims key = signature(problem.nest, estimator.epilogue, estimator.banks);
  key.insert(key.end(), {static_cast<int64_t>(problem.instruction->semantics), problem.groups,
                         problem.constant_weights ? 1 : 0});
  if (problem.panels) key.push_back(problem.panels->cols);
  if (problem.by_halves) key.push_back(-1);
  auto known = known_.find(key);
  if (known == known_.end()) {
    known = known_.emplace(key, Search(estimator, most_positions_).run()).first;
  }
  const MatrixTiling& usual = known->second;
  if (!steering.is_active()) return usual;
  const std::string& kind = problem.instruction->name;
  return steering.steer(
      {kernel_key(kind, problem.nest, key), std::string(kMatrixFamily), layer}, usual,
      [&] { return matrix_candidates(estimator, usual); },
      [&](const tuning::Knobs& knobs) { return matrix_tiling_with(estimator, knobs); });
}

}  // namespace systola::npu
