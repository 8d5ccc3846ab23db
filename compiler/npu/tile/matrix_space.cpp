#include "compiler/npu/tile/matrix_space.h"

#include <algorithm>
#include <random>
#include <set>

#include "compiler/npu/tile/matrix_tiling.h"

namespace systola::npu {
namespace {

// Of the usual tiling's estimate. The estimate is seldom wrong by more.
constexpr double kHopeless = 1.4;
constexpr size_t kLeading = 200;
constexpr size_t kSampled = 400;
constexpr size_t kDeepened = 200;
constexpr int64_t kDeepestRing = 8;

int64_t depth_of(const MatrixEstimator& estimator, const MatrixTiling& tiling) {
  return std::min(tiling.chunk.channels, estimator.problem.group_depth);
}

tuning::Knobs knobs_of(const MatrixEstimator& estimator, const MatrixTiling& tiling) {
  tuning::Knobs knobs{{"y", tiling.outputs.y},
                      {"x", tiling.outputs.x},
                      {"channels", tiling.outputs.channels},
                      {"taps_y", tiling.chunk.y},
                      {"depth", depth_of(estimator, tiling)},
                      {"positions_outer", tiling.positions_outer},
                      {"keeps_data", tiling.keeps_data},
                      {"keeps_weights", tiling.keeps_weights},
                      {"data_ahead", tiling.data_ahead},
                      {"weights_ahead", tiling.weights_ahead},
                      {"epilogue_slots", tiling.epilogue_slots}};
  if (tiling.part) knobs["in_parts"] = 1;
  return knobs;
}

std::optional<MatrixEstimate> estimate_of(const MatrixEstimator& estimator,
                                          const MatrixTiling& wanted) {
  std::optional<MatrixEstimate> e = estimator.start(wanted.outputs, 1, wanted.part.has_value());
  if (!e || !estimator.add_chunk(*e, wanted.chunk.y, depth_of(estimator, wanted), 1) ||
      !estimator.add_buffering(*e, wanted)) {
    return std::nullopt;
  }
  estimator.add_traffic(*e);
  return e;
}

std::vector<float> features_of(const MatrixEstimator& estimator, const MatrixEstimate& e) {
  const Target& target = estimator.target;
  const isa::Config& config = target.config;
  const Nest& nest = estimator.problem.nest;
  const MatrixTiling& tiling = e.tiling;
  const double total = estimator.total_cycles(e);
  const auto share = [&](double cycles) { return static_cast<float>(cycles / total); };
  const auto flag = [](bool value) { return value ? 1.0F : 0.0F; };
  const double data = e.data_cycles * e.tiles() / real(tiling.keeps_data ? e.channel_tiles : 1);
  const double weights =
      e.weight_cycles * e.tiles() / real(tiling.keeps_weights ? e.position_tiles : 1);
  const double results = (e.epilogue.load_cycles + e.epilogue.store_cycles) * e.tiles();
  return {share(e.matrix_cycles * e.tiles()),
          log_ratio(real(tiling.outputs.rows()), real(config.rows)),
          log_ratio(real(tiling.outputs.channels), real(config.cols)),
          log_ratio(real(depth_of(estimator, tiling)), real(config.rows)),
          log_ratio(real(e.chunks), 1),
          log_ratio(real(e.position_tiles), 1),
          log_ratio(real(e.channel_tiles), 1),
          flag(tiling.positions_outer),
          flag(tiling.keeps_data),
          flag(tiling.keeps_weights),
          log_ratio(real(tiling.data.slots), 1),
          log_ratio(real(tiling.weights.slots), 1),
          log_ratio(real(tiling.epilogue_slots), 1),
          static_cast<float>(real(estimator.banks_used(e)) / real(estimator.banks)),
          share(e.epilogue.vector_cycles * e.tiles()),
          share(data),
          share(weights),
          share(data + weights + results),
          share(real(3 * e.chunks + e.epilogue.instructions) * e.tiles() * target.fetch_cycles()),
          share(e.head_cycles()),
          share(e.tail_cycles()),
          log_ratio(e.matrix_cycles / real(e.chunks), target.dma_latency_cycles),
          log_ratio(total, target.dma_latency_cycles),
          flag(nest.source->chip_address.has_value()),
          flag(nest.result().chip_address.has_value()),
          flag(estimator.problem.is_depthwise()),
          flag(estimator.problem.constant_weights)};
}

// The least estimate first.
std::vector<RankedTiling> tilings_within(const MatrixEstimator& estimator, double most_cycles,
                                         bool cramped) {
  const MatrixSizes sizes{estimator.target.config.accumulator_bank_rows, cramped, true};
  const std::vector<int64_t> depths = depth_sizes(estimator, sizes);
  const std::set<int64_t> tap_rows{1, estimator.all_taps().y};
  const int64_t slots = cramped ? 1 : 2;
  std::vector<RankedTiling> all;
  const auto add_bufferings = [&](MatrixEstimate& e) {
    estimator.add_traffic(e);
    for (Buffering buffering : kBufferings) {
      buffering.epilogue_slots = slots;
      if (!estimator.add_buffering(e, buffering)) continue;
      const double cycles = estimator.total_cycles(e);
      if (cycles <= most_cycles) all.push_back({e.tiling, cycles});
    }
  };
  for (const TileSize& outputs : output_sizes(estimator, sizes)) {
    std::optional<MatrixEstimate> e = estimator.start(outputs, slots);
    if (!e) continue;
    for (const int64_t depth : depths) {
      for (const int64_t taps_y : tap_rows) {
        if (estimator.add_chunk(*e, taps_y, depth, slots) &&
            e->matrix_cycles * e->tiles() <= most_cycles) {
          add_bufferings(*e);
        }
      }
    }
  }
  std::ranges::stable_sort(all, {}, &RankedTiling::cycles);
  return all;
}

class CandidateList {
 public:
  explicit CandidateList(const MatrixEstimator& estimator) : estimator_(estimator) {}

  std::vector<tuning::Candidate> candidates;

  // Unless it does not fit, or would give the instructions that an earlier one gives.
  void add(const MatrixTiling& wanted) {
    const std::optional<MatrixEstimate> e = estimate_of(estimator_, wanted);
    if (!e) return;
    const MatrixTiling& t = e->tiling;
    const bool order_matters = e->position_tiles > 1 && e->channel_tiles > 1;
    const bool has_data = t.data.slot_bytes > 0;
    const Dims effect{t.outputs.y,
                      t.outputs.x,
                      t.outputs.channels,
                      t.chunk.y,
                      t.chunk.channels,
                      order_matters && t.positions_outer,
                      has_data ? t.data.slots : 0,
                      has_data && t.data.deepens,
                      t.weights.slots,
                      t.weights.deepens,
                      t.epilogue_slots,
                      t.part.has_value()};
    if (!effects_.insert(effect).second) return;
    candidates.push_back(
        {knobs_of(estimator_, t), estimator_.total_cycles(*e), features_of(estimator_, *e)});
  }

 private:
  const MatrixEstimator& estimator_;
  std::set<Dims> effects_;
};

}  // namespace

std::vector<tuning::Candidate> matrix_candidates(const MatrixEstimator& estimator,
                                                 const MatrixTiling& usual) {
  CandidateList list(estimator);
  list.add(usual);
  SYSTOLA_ASSERT(list.candidates.size() == 1);
  const double most_cycles = kHopeless * list.candidates[0].estimate;
  std::vector<RankedTiling> all = tilings_within(estimator, most_cycles, false);
  if (all.empty()) all = tilings_within(estimator, most_cycles, true);
  all.insert(all.begin(), {usual});

  size_t leading = 0;
  while (leading < all.size() && list.candidates.size() < kLeading) list.add(all[leading++].tiling);
  // Seeded, and without the library's distributions, so that every machine lists the same.
  std::mt19937 random(1);
  for (size_t i = 0; i < kSampled; ++i) list.add(all[random() % all.size()].tiling);
  for (size_t i = 0; i < kDeepened; ++i) {
    MatrixTiling deeper = all[i < kDeepened / 10 ? 0 : random() % leading].tiling;
    deeper.data_ahead = (int64_t{2} << random() % 3) - 1;
    deeper.weights_ahead = (int64_t{2} << random() % 3) - 1;
    deeper.epilogue_slots = int64_t{2} << random() % 2;
    list.add(deeper);
  }
  return std::move(list.candidates);
}

std::optional<MatrixTiling> matrix_tiling_with(const MatrixEstimator& estimator,
                                               const tuning::Knobs& knobs) {
  // A knob that is missing or out of range gets another value, which shows at the end.
  const auto knob = [&](const char* name, int64_t least, int64_t most) {
    const auto found = knobs.find(name);
    return found == knobs.end() ? least : std::clamp(found->second, least, most);
  };
  const auto size = [&](const char* name, int64_t all) {
    return knob(name, 1, std::min(all, estimator.target.limits.count));
  };
  const TileSize all = estimator.all_outputs();
  const TileSize taps = estimator.all_taps();
  const MatrixTiling wanted{
      {.positions_outer = knob("positions_outer", 0, 1) == 1,
       .keeps_data = knob("keeps_data", 0, 1) == 1,
       .keeps_weights = knob("keeps_weights", 0, 1) == 1,
       .data_ahead = knob("data_ahead", 0, kDeepestRing),
       .weights_ahead = knob("weights_ahead", 0, kDeepestRing),
       .epilogue_slots = knob("epilogue_slots", 1, kDeepestRing)},
      {size("y", all.y), size("x", all.x), size("channels", all.channels)},
      knobs.contains("in_parts") ? std::optional(TileSize{}) : std::nullopt,
      {knob("taps_y", 1, taps.y) == 1 ? 1 : taps.y, taps.x, size("depth", taps.channels)}};
  if (knobs_of(estimator, wanted) != knobs) return std::nullopt;
  const std::optional<MatrixEstimate> e = estimate_of(estimator, wanted);
  return e ? std::optional(e->tiling) : std::nullopt;
}

}  // namespace systola::npu
