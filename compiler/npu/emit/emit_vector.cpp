// Tiles and emits the kernels that only the lanes compute: elementwise operators and reductions.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "compiler/npu/emit/emit_kernels.h"
#include "core/arithmetic.h"
#include "core/scalar/lane_sum.h"

namespace systola::npu {
namespace {

struct VectorTiling {
  TileSize outputs;
  // The taps of one instruction. When channels are reduced, these include them.
  TileSize chunk;
  int64_t slots = 2;

  tuning::Knobs knobs() const {
    return {{"y", outputs.y},    {"x", outputs.x},    {"channels", outputs.channels},
            {"taps_y", chunk.y}, {"taps_x", chunk.x}, {"depth", chunk.channels},
            {"slots", slots}};
  }
};

// Each engine's cycles are those of one tile.
struct VectorEstimate {
  double total_cycles = 0;
  double vector_cycles = 0;
  double load_cycles = 0;
  double store_cycles = 0;
  double fetch_cycles = 0;
};

constexpr std::string_view kVectorFamily = "npu.vector.1";
// Of the usual tiling's estimate: a tuner is offered nothing worse.
constexpr double kHopeless = 1.5;

// Of a kernel's start and end, the part that its neighbours do not hide.
constexpr double kExposedShare = 0.5;

// The tilings that a search tries together.
struct Tier {
  int64_t slots = 2;
  bool cramped = false;  // also parts of a vector
  bool whole_window = true;
  double growth = 2;
};

class VectorLoops {
 public:
  VectorLoops(Emitter& emitter, const VectorKernel& kernel)
      : emitter_(emitter),
        target_(emitter.target),
        nest_(kernel.nest),
        reduction_(kernel.reduction),
        across_channels_(!is_plain(nest_, nest_.rank() - 1)),
        epilogue_(target_, nest_, anchor_result()) {
    for (const graph::WindowAxis& axis : nest_.window) taps_.push_back(axis.size);
  }

  std::string run(Steering& steering, const std::string& layer) {
    const VectorTiling tiling = steered(steering, layer);
    emitter_.expect(least_instructions(tiling));
    std::vector<RingRequest> all = *rings(tiling);
    source_ring_ = static_cast<int>(all.size()) - 1;
    emitter_.scratchpad().allocate(std::move(all));
    for (const Box& tile : cut(box_of(nest_.shape()), tiling.outputs.dims(nest_.rank()))) {
      if (!reduction_) {
        epilogue_.emit(emitter_, tile, 0);
      } else if (reduction_->has_epilogue) {
        const int64_t address = emitter_.scratchpad().acquire(source_ring_ - 1).address;
        const Traced zero_point = is_byte(reduction_->type) ? nest_.source->zero_point : Traced();
        emit_reduction(tile, tiling,
                       dense_stream(address, tile.size(), reduction_->type, zero_point));
        epilogue_.emit(emitter_, tile, address);
      } else {
        const Operand box = nest_.result().box(tile.origin, tile.extent);
        isa::Stream result = stream_of(box, tile.size());
        result.address = emitter_.make_room(Epilogue::kResultRing, box);
        emit_reduction(tile, tiling, result);
        emitter_.store(box, result.address, result_cutoffs(tile));
      }
    }
    return fmt::format("{} in tiles of {}", shape_text(nest_.shape()),
                       shape_text(tiling.outputs.dims(3)));
  }

 private:
  std::optional<AnchorResult> anchor_result() const {
    if (!reduction_) return std::nullopt;
    return AnchorResult{reduction_->type, reduction_->epilogue_zero_point};
  }

  std::optional<TileSize> patch_size(const VectorTiling& tiling) const {
    TileSize taps = tiling.chunk;
    if (!across_channels_) taps.channels = tiling.outputs.channels;
    return largest_patch(target_.limits, nest_, tiling.outputs, taps);
  }

  // The epilogue's, then the reduction's result, then the source.
  std::optional<std::vector<RingRequest>> rings(const VectorTiling& tiling) const {
    std::vector<RingRequest> all = epilogue_.rings(tiling.outputs, tiling.slots);
    if (!reduction_) return all;
    const std::optional<TileSize> patch = patch_size(tiling);
    if (!patch) return std::nullopt;
    if (reduction_->has_epilogue)
      all.push_back({Pool::temporary, tile_bytes(tiling.outputs, reduction_->type)});
    all.push_back({Pool::data,
                   nest_.source->chip_address ? 0 : tile_bytes(*patch, nest_.source->type),
                   tiling.slots, true});
    return all;
  }

  isa::Instruction reduce_instruction(const isa::Window& window, int64_t channels) const {
    const auto wanted =
        reduction_->op == graph::ReduceOp::sum ? isa::Reduction::sum : isa::Reduction::max;
    const auto& specs = target_.hardware.instructions();
    const auto spec = std::ranges::find_if(specs, [&](const isa::InstructionSpec& candidate) {
      return candidate.reduction == wanted && candidate.expr.op() == ScalarOp::input;
    });
    if (spec == specs.end()) refuse("the ISA has no instruction for its reduction");
    isa::Vector vector{.first = window,
                       .first_type = nest_.source->type,
                       .first_zero_point = nest_.source->zero_point.tagged(),
                       .channels = channels,
                       .across_channels = across_channels_};
    if (wanted == isa::Reduction::sum) vector.sum_shift = LaneSum::kUnrounded;
    vector.operands[spec->expr.input_index()] = {isa::Source::first};
    return {.opcode = spec->opcode, .fields = vector};
  }

  Cutoffs result_cutoffs(const Box& tile) const {
    Cutoffs cutoffs = cutoffs_of(nest_.arguments, tile.origin);
    if (across_channels_ && !cutoffs.empty()) cutoffs.back().reset();
    return cutoffs;
  }

  // No argument may skip the first or the last instruction of several. They then work on stale
  // rows, whose results nobody reads, and the last is an extra one that has only padding.
  void cut_reduction(isa::Instruction& instruction, Cutoffs cutoffs, bool is_long) const {
    if (is_long && !cutoffs.empty()) {
      std::fill(cutoffs.begin(), cutoffs.end() - (across_channels_ ? 1 : 0), std::nullopt);
    }
    cut_tile(instruction, cutoffs);
  }

  void emit_reduction(const Box& tile, const VectorTiling& tiling, const isa::Stream& result) {
    std::vector<Box> chunks = cut(box_of(taps_), tiling.chunk.dims(nest_.rank()));
    for (Box& chunk : chunks) {
      if (!across_channels_) {
        chunk.origin.back() = tile.origin.back();
        chunk.extent.back() = tile.extent.back();
      }
      const Patch patch = patch_for(nest_, tile, chunk);
      isa::Instruction instruction = reduce_instruction(patch.window, chunk.extent.back());
      auto& vector = std::get<isa::Vector>(instruction.fields);
      Dims origin = tile.origin;
      origin.back() = chunk.origin.back();
      const Cutoffs cutoffs = cutoffs_of(nest_.arguments, origin);
      const bool needs_end =
          chunks.size() > 1 && across_channels_ && nest_.argument(nest_.rank() - 1);
      vector.first.address =
          emitter_.fetch(source_ring_, patch.source, source_cutoffs(nest_, cutoffs, chunk));
      vector.result = result;
      vector.resume = &chunk != &chunks.front();
      vector.suspend = &chunk != &chunks.back() || needs_end;
      isa::Instruction cut = instruction;
      cut_reduction(cut, cutoffs, chunks.size() > 1);
      emitter_.emit(cut);
      if (!needs_end || &chunk != &chunks.back()) continue;
      vector.suspend = false;
      vector.first.y_origin = -1;
      vector.channels = 1;
      emitter_.emit(instruction);
    }
  }

  static double count_tiles(const Dims& shape, const TileSize& tile) {
    return count_boxes(shape, tile.dims(static_cast<int>(shape.size())));
  }

  double least_instructions(const VectorTiling& tiling) const {
    double each = reduction_ ? count_tiles(taps_, tiling.chunk) : 0;
    if (!reduction_ || reduction_->has_epilogue) each += epilogue_.least_instructions();
    return count_tiles(nest_.shape(), tiling.outputs) * each;
  }

  VectorEstimate estimate(const VectorTiling& tiling) const {
    EpilogueCost cost = epilogue_.cost(tiling.outputs);
    const double chunks = count_tiles(taps_, tiling.chunk);
    // A row's passes wait for each other, and the next tile's first for this one's last.
    if (!reduction_ && !nest_.row_reductions.empty()) cost.vector_cycles += cost.latency_cycles;
    if (reduction_) {
      const TileSize patch = *patch_size(tiling);
      const isa::Window window{.out_height = tiling.outputs.y,
                               .out_width = tiling.outputs.x,
                               .taps_y = tiling.chunk.y,
                               .taps_x = tiling.chunk.x};
      const isa::Timing timing =
          target_.hardware.timing(reduce_instruction(window, patch.channels));
      cost.vector_cycles =
          chunks * static_cast<double>(timing.issue_cycles) +
          (reduction_->has_epilogue ? cost.vector_cycles + 2 * cost.latency_cycles : 0);
      if (!nest_.source->chip_address) {
        cost.load_cycles +=
            chunks * target_.box_cycles({patch.y, patch.x, patch.channels},
                                        nest_.source->layout.strides, nest_.source->type);
      }
    }
    const double instructions =
        static_cast<double>(cost.instructions) + (reduction_ ? 2 * chunks : 0);
    const double memory =
        cost.load_cycles + cost.store_cycles + instructions * target_.fetch_cycles();
    const double latency = target_.dma_latency_cycles;
    const double round_trip =
        std::max(cost.load_cycles, cost.store_cycles) + cost.vector_cycles + chunks * latency;
    const double steady =
        std::max({cost.vector_cycles, memory, round_trip / static_cast<double>(tiling.slots),
                  instructions * latency / static_cast<double>(target_.config.fetch_depth)});
    const double one_tile = (memory + cost.vector_cycles) / chunks;
    // The layer after a pool can start on its first tile, so that tile should be small.
    const double first_tile = reduction_ && !across_channels_ ? cost.vector_cycles / chunks : 0;
    // Beside products, a long tile would keep their epilogues waiting.
    const double hold_up = emitter_.is_beside_products() ? cost.vector_cycles / chunks / 4 : 0;
    const double ends = one_tile - steady / chunks + first_tile + hold_up;
    return {count_tiles(nest_.shape(), tiling.outputs) * steady + kExposedShare * ends,
            cost.vector_cycles, cost.load_cycles, cost.store_cycles,
            instructions * target_.fetch_cycles()};
  }

  bool fits(const VectorTiling& tiling) const {
    if (!nest_.row_reductions.empty() && tiling.outputs.channels < nest_.shape().back())
      return false;
    const auto all = rings(tiling);
    return all && banks_needed(target_.config, *all) <= emitter_.scratchpad().free_banks();
  }

  template <class F>
  void for_each_size(const Dims& shape, int64_t limit, const Tier& tier, F visit) const {
    const int64_t room = target_.config.scratchpad_bytes / 2;
    for (const int64_t channels :
         tile_sizes(shape.back(), {std::min(target_.limits.count, room), target_.config.lanes,
                                   tier.growth, tier.cramped})) {
      for (const int64_t x :
           tile_sizes(shape.end()[-2], {std::min(limit, room / channels), 1, tier.growth})) {
        for (const int64_t y :
             tile_sizes(shape.end()[-3], {std::min(limit, room / channels / x), 1, tier.growth})) {
          visit(TileSize{y, x, channels});
        }
      }
    }
  }

  // Without a whole window in each instruction, the lanes carry one vector of results through many.
  std::vector<VectorTiling> tilings_of(const Tier& tier) const {
    std::vector<VectorTiling> all;
    const auto add = [&](const TileSize& outputs, const TileSize& chunk) {
      if (fits({outputs, chunk, tier.slots})) all.push_back({outputs, chunk, tier.slots});
    };
    const int64_t limit = target_.limits.count;
    const int64_t lanes = target_.config.lanes;
    const TileSize whole = box_of(taps_).size();
    if (tier.whole_window && count_tiles(taps_, whole) == 1 && whole.channels <= limit) {
      for_each_size(nest_.shape(), limit, tier,
                    [&](const TileSize& outputs) { add(outputs, whole); });
    } else if (!tier.whole_window && reduction_) {
      for (const int64_t channels :
           tile_sizes(nest_.shape().back(), {std::min(lanes, limit), lanes, 2, tier.cramped})) {
        for_each_size(taps_, target_.limits.taps, tier,
                      [&](const TileSize& chunk) { add({1, 1, channels}, chunk); });
      }
    }
    return all;
  }

  // Best is a whole window in each instruction. Double buffering is the last thing to go.
  std::pair<VectorTiling, Tier> choose() const {
    for (const int64_t slots : {2, 1}) {
      for (const bool cramped : {false, true}) {
        for (const bool whole_window : {true, false}) {
          const Tier tier{slots, cramped, whole_window};
          std::optional<VectorTiling> best;
          double least_cycles = HUGE_VAL;
          for (const VectorTiling& tiling : tilings_of(tier)) {
            const double cycles = estimate(tiling).total_cycles;
            if (cycles < least_cycles) std::tie(best, least_cycles) = std::pair(tiling, cycles);
          }
          if (best) return {*best, tier};
        }
      }
    }
    if (!nest_.row_reductions.empty()) throw RowTooLong{nest_.shape().back()};
    if (nest_.results.size() > 1) throw RowTooLong{1};
    refuse_too_small(target_.config, *rings({.slots = 1}));
  }

  // `usual` first, and then finer sizes and deeper rings. A tuned schedule must be one of these.
  std::vector<VectorTiling> alternatives(const VectorTiling& usual, Tier tier) const {
    std::vector<VectorTiling> all{usual};
    const tuning::Knobs usual_knobs = usual.knobs();
    tier.growth = 1.5;
    for (const int64_t slots : {tier.slots, 2 * tier.slots}) {
      tier.slots = slots;
      std::ranges::copy_if(tilings_of(tier), std::back_inserter(all),
                           [&](const auto& other) { return other.knobs() != usual_knobs; });
    }
    return all;
  }

  std::vector<float> features(const VectorTiling& tiling, const VectorEstimate& cost) const {
    const double tiles = count_tiles(nest_.shape(), tiling.outputs);
    const auto share = [&](double cycles) {
      return static_cast<float>(cycles * tiles / cost.total_cycles);
    };
    const auto size = [](int64_t value, int64_t unit) {
      return log_ratio(static_cast<double>(value), static_cast<double>(unit));
    };
    return {
        share(cost.vector_cycles),
        size(tiling.outputs.y, 1),
        size(tiling.outputs.x, 1),
        size(tiling.outputs.channels, target_.config.lanes),
        size(tiling.slots, 1),
        size(banks_needed(target_.config, *rings(tiling)) + 1, emitter_.scratchpad().free_banks()),
        log_ratio(tiles, 1),
        log_ratio(count_tiles(taps_, tiling.chunk), 1),
        log_ratio(cost.total_cycles / tiles, target_.dma_latency_cycles),
        share(cost.load_cycles),
        share(cost.store_cycles),
        share(cost.fetch_cycles)};
  }

  std::vector<tuning::Candidate> candidates(const std::vector<VectorTiling>& tilings) const {
    std::vector<tuning::Candidate> all;
    for (const VectorTiling& tiling : tilings) {
      const VectorEstimate cost = estimate(tiling);
      if (!all.empty() && cost.total_cycles > kHopeless * all[0].estimate) continue;
      all.push_back({tiling.knobs(), cost.total_cycles, features(tiling, cost)});
    }
    return all;
  }

  VectorTiling steered(Steering& steering, const std::string& layer) const {
    const std::pair<VectorTiling, Tier> usual = choose();
    if (!steering.is_active()) return usual.first;
    const Dims key = signature(nest_, epilogue_, emitter_.scratchpad().free_banks());
    const auto all = [&] { return alternatives(usual.first, usual.second); };
    return steering.steer(
        {kernel_key(reduction_ ? "reduce" : "vector", nest_, key), std::string(kVectorFamily),
         layer},
        usual.first, [&] { return candidates(all()); },
        [&](const tuning::Knobs& knobs) {
          if (knobs == usual.first.knobs()) return std::optional(usual.first);
          const std::vector<VectorTiling> tilings = all();
          const auto found = std::ranges::find(tilings, knobs, &VectorTiling::knobs);
          return found == tilings.end() ? std::nullopt : std::optional(*found);
        });
  }

  Emitter& emitter_;
  const Target& target_;
  const Nest& nest_;
  const std::optional<Reduction>& reduction_;
  const bool across_channels_;
  const Epilogue epilogue_;
  Dims taps_;
  int source_ring_ = 0;
};

}  // namespace

std::string emit_vector(Emitter& emitter, Steering& steering, VectorKernel kernel,
                        const std::string& name) {
  shape_for_vector(kernel.nest);
  return VectorLoops(emitter, kernel).run(steering, name);
}

}  // namespace systola::npu
