#include "compiler/npu/tile/matrix_tiling.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "compiler/npu/tile/matrix_space.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// With so few, the wait for the first chunk's weights counts, and a row of taps may be enough.
constexpr double kFewTiles = 4;
constexpr int64_t kMostParts = 8;
constexpr double kFarFromIdeal = 1.5;
constexpr size_t kShortlisted = 6;
// Of the least estimate.
constexpr double kContender = 1.25;

class Search {
 public:
  Search(const MatrixEstimator& estimator, int64_t most_positions)
      : estimator_(estimator), target_(estimator.target), sizes_{most_positions} {}

  Shortlist run() {
    // At first with whole array tiles and double buffering.
    for (const bool cramped : {false, true}) {
      sizes_.cramped = cramped;
      depths_ = depth_sizes(estimator_, sizes_);
      for (const TileSize& outputs : output_sizes(estimator_, sizes_)) try_outputs(outputs);
      if (ranked_.empty()) continue;
      if (!cramped && ranked_.front().cycles > kFarFromIdeal * ideal_cycles_) search_widely();
      Shortlist shortlist;
      for (const RankedTiling& one : ranked_) {
        if (one.cycles <= kContender * ranked_.front().cycles)
          shortlist.tilings.push_back(one.tiling);
      }
      return shortlist;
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
    if (rows > target_.config.accumulator_rows()) {
      refuse("the chosen tile needs {} accumulator rows, and there are {}", rows,
             target_.config.accumulator_rows());
    }
    for (const bool cramped : {false, true}) {
      sizes_.cramped = cramped;
      depths_ = choice.depth ? std::vector{std::min(*choice.depth, estimator_.all_taps().channels)}
                             : depth_sizes(estimator_, sizes_);
      try_outputs(outputs);
      if (!ranked_.empty()) return ranked_.front().tiling;
    }
    refuse("the chosen tile's operands do not fit the scratchpad");
  }

 private:
  bool is_frugal() const { return sizes_.cramped || sizes_.wide; }
  int64_t least_slots() const { return is_frugal() ? 1 : 2; }

  // Where memory is what holds a layer back, it pays to leave a part of the array idle.
  void search_widely() {
    sizes_.wide = true;
    depths_ = depth_sizes(estimator_, sizes_);
    for (const TileSize& outputs : output_sizes(estimator_, sizes_)) {
      try_outputs(outputs);
      if (estimator_.accumulator_rows(outputs) > target_.config.accumulator_bank_rows)
        try_outputs(outputs, true);
    }
  }

  void try_outputs(const TileSize& outputs, bool in_parts = false) {
    const std::optional<MatrixEstimate> e = estimator_.start(outputs, least_slots(), in_parts);
    if (!e || estimator_.least_cycles(*e, 1) >= most_cycles()) return;
    const int64_t taps_y = estimator_.all_taps().y;
    for (const int64_t depth : depths_) {
      const int64_t chunks = ceil_div(estimator_.all_taps().channels, depth);
      if (in_parts && chunks > 2) continue;
      if (estimator_.least_cycles(*e, chunks) >= most_cycles()) continue;
      const bool fits = try_chunk(*e, taps_y, depth);
      if (taps_y > 1 && !in_parts && (!fits || sizes_.wide || e->tiles() <= kFewTiles))
        try_chunk(*e, 1, depth);
    }
  }

  bool try_chunk(MatrixEstimate e, int64_t taps_y, int64_t depth) {
    if (!estimator_.add_chunk(e, taps_y, depth, least_slots())) return false;
    if (e.matrix_cycles * e.tiles() >= most_cycles()) return true;
    estimator_.add_traffic(e);
    for (const Buffering& buffering : kBufferings) try_buffering(e, buffering);
    return true;
  }

  void try_buffering(MatrixEstimate& e, Buffering buffering) {
    bool fits = estimator_.add_buffering(e, buffering);
    // With little room, give up double buffering one ring at a time.
    for (int64_t* slots :
         {&buffering.epilogue_slots, &buffering.weights_ahead, &buffering.data_ahead}) {
      if (fits || !is_frugal()) break;
      if (!sizes_.wide && (buffering.keeps_data || buffering.keeps_weights)) break;
      --*slots;
      fits = estimator_.add_buffering(e, buffering);
    }
    if (!fits) return;
    const double cycles = estimator_.total_cycles(e);
    if (cycles >= most_cycles()) return;
    const bool has_order = e.position_tiles > 1 && e.channel_tiles > 1;
    const auto same = std::ranges::find_if(ranked_, [&](const RankedTiling& one) {
      return one.tiling.outputs == e.tiling.outputs && one.tiling.part == e.tiling.part &&
             (!has_order || one.tiling.positions_outer == e.tiling.positions_outer);
    });
    if (same != ranked_.end() && same->cycles <= cycles) return;
    if (same != ranked_.end()) ranked_.erase(same);
    const auto place = std::ranges::upper_bound(ranked_, cycles, {}, &RankedTiling::cycles);
    if (place == ranked_.begin())
      ideal_cycles_ = std::max(estimator_.ideal_cycles(e), e.matrix_cycles * e.tiles());
    ranked_.insert(place, {e.tiling, cycles});
    if (ranked_.size() > kShortlisted) ranked_.pop_back();
  }

  // Of a tiling that would still be listed.
  double most_cycles() const {
    return ranked_.size() < kShortlisted ? HUGE_VAL : ranked_.back().cycles;
  }

  const MatrixEstimator& estimator_;
  const Target& target_;
  MatrixSizes sizes_;
  std::vector<int64_t> depths_;
  std::vector<RankedTiling> ranked_;
  double ideal_cycles_ = 0;
};

// A wide search has those that a smaller array would take too.
std::vector<int64_t> axis_sizes(int64_t size, SizeSearch search, const MatrixSizes& sizes) {
  std::vector<int64_t> all = tile_sizes(size, search);
  if (!sizes.wide) return all;
  search.limit = std::min(search.limit, 2 * search.granule);
  search.granule = std::max<int64_t>(std::bit_floor(static_cast<uint64_t>(search.granule)) / 4, 4);
  search.growth = 1.3;
  for (const int64_t part : tile_sizes(size, search)) {
    if (std::ranges::count(all, part) == 0) all.push_back(part);
  }
  return all;
}

// Those that cut it evenly, and those that fill the array's blocks of positions.
std::vector<int64_t> position_sizes(int64_t size, const SizeSearch& search) {
  std::vector<int64_t> all = tile_sizes(size, {search.limit, 1, search.growth});
  if (search.granule == 1 || search.granule > search.limit) return all;
  for (const int64_t part : tile_sizes(size, search)) {
    if (std::ranges::count(all, part) == 0) all.push_back(part);
  }
  return all;
}

}  // namespace

std::vector<TileSize> output_sizes(const MatrixEstimator& estimator, const MatrixSizes& sizes) {
  const isa::Config& config = estimator.target.config;
  const int64_t limit = estimator.target.limits.count;
  const int64_t room =
      sizes.wide ? kMostParts * config.accumulator_bank_rows : config.accumulator_bank_rows;
  const int64_t most =
      sizes.most_positions < config.accumulator_bank_rows ? sizes.most_positions : room;
  const int64_t width = *estimator.problem.anchor.tile_channels;
  const TileSize all = estimator.all_outputs();
  const double growth = sizes.fine ? 1.3 : 1.4;
  const double x_growth = all.y == 1 ? 1.3 : sizes.fine ? 1.6 : 2;
  const bool buffers_lines = estimator.problem.slides() && estimator.all_taps().y > 1;
  const int64_t widest = buffers_lines ? config.depthwise_width : limit;
  const int64_t block = config.block_positions();
  std::vector<TileSize> found;
  for (const int64_t channels : axis_sizes(
           all.channels, {std::min(limit, room * width), width, growth, sizes.cramped}, sizes)) {
    const int64_t rows =
        std::min({room / ceil_div(channels, width), most, estimator.most_positions()});
    for (const int64_t x :
         position_sizes(all.x, {std::min({limit, rows, widest}), block, x_growth})) {
      for (const int64_t y :
           position_sizes(all.y, {std::min(limit, rows / x), block / std::gcd(block, x), growth})) {
        // A tall, narrow tile is never better than a wide one of the same area.
        if (y <= 2 * x || x == all.x || 2 * x > widest || sizes.cramped)
          found.push_back({y, x, channels});
      }
    }
  }
  return found;
}

std::vector<int64_t> depth_sizes(const MatrixEstimator& estimator, const MatrixSizes& sizes) {
  const Target& target = estimator.target;
  const std::optional<Panels>& panels = estimator.problem.panels;
  const int64_t granule = panels && panels->nibbles
                              ? panels->nibbles->span_depth
                              : target.config.rows * (panels ? panels->sparse_factor : 1);
  return axis_sizes(estimator.all_taps().channels,
                    {std::min(target.limits.count, target.config.scratchpad_bytes), granule,
                     sizes.fine ? 1.5 : 1.7, sizes.cramped},
                    sizes);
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
  last_ = &known->second;
  const MatrixTiling& usual = last_->tilings[last_->chosen];
  if (!steering.is_active()) return usual;
  const std::string& kind = problem.instruction->name;
  return steering.steer(
      {kernel_key(kind, problem.nest, key), std::string(kMatrixFamily), layer}, usual,
      [&] { return matrix_candidates(estimator, usual); },
      [&](const tuning::Knobs& knobs) { return matrix_tiling_with(estimator, knobs); });
}

}  // namespace systola::npu
