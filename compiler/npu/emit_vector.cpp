// Tiles and emits the kernels that only the lanes compute: elementwise operators and reductions.
#include <algorithm>
#include <cmath>

#include "compiler/npu/emit_kernels.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

struct VectorTiling {
  TileSize outputs;
  // The taps of one instruction. When channels are reduced, these include them.
  TileSize chunk;
  int64_t slots = 2;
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

  std::string run() {
    const VectorTiling tiling = choose();
    std::vector<RingRequest> all = *rings(tiling);
    source_ring_ = static_cast<int>(all.size()) - 1;
    emitter_.scratchpad.allocate(std::move(all));
    for (const Box& tile : cut(box_of(nest_.shape()), tiling.outputs.dims(nest_.rank()))) {
      if (!reduction_) {
        epilogue_.emit(emitter_, tile, 0);
      } else if (reduction_->has_epilogue) {
        const int64_t address = emitter_.scratchpad.acquire(source_ring_ - 1).address;
        const int32_t zero_point = is_byte(reduction_->type) ? nest_.source->zero_point : 0;
        emit_reduction(tile, tiling,
                       dense_stream(address, tile.size(), reduction_->type, zero_point));
        epilogue_.emit(emitter_, tile, address);
      } else {
        const Operand box = nest_.result().box(tile.origin, tile.extent);
        isa::Stream result = stream_of(box, tile.size());
        result.address = emitter_.make_room(Epilogue::kResultRing, box);
        emit_reduction(tile, tiling, result);
        emitter_.store(box, result.address);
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
                       .first_zero_point = nest_.source->zero_point,
                       .channels = channels,
                       .across_channels = across_channels_,
                       .sum_shift = reduction_->sum_shift};
    vector.operands[spec->expr.input_index()] = {isa::Source::first};
    return {.opcode = spec->opcode, .fields = vector};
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
      vector.first.address = emitter_.fetch(source_ring_, patch.source);
      vector.result = result;
      vector.resume = &chunk != &chunks.front();
      vector.suspend = &chunk != &chunks.back();
      emitter_.emit(instruction);
    }
  }

  static double count_tiles(const Dims& shape, const TileSize& tile) {
    const Dims sizes = tile.dims(static_cast<int>(shape.size()));
    double count = 1;
    for (size_t d = 0; d < shape.size(); ++d)
      count *= static_cast<double>(ceil_div(shape[d], sizes[d]));
    return count;
  }

  double cycles(const VectorTiling& tiling) const {
    EpilogueCost cost = epilogue_.cost(tiling.outputs);
    const double chunks = count_tiles(taps_, tiling.chunk);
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
    const double latency = target_.dma_latency_cycles();
    const double round_trip =
        std::max(cost.load_cycles, cost.store_cycles) + cost.vector_cycles + chunks * latency;
    const double steady =
        std::max({cost.vector_cycles, memory, round_trip / static_cast<double>(tiling.slots),
                  instructions * latency / static_cast<double>(target_.config.fetch_depth)});
    const double one_tile = (memory + cost.vector_cycles) / chunks;
    return count_tiles(nest_.shape(), tiling.outputs) * steady + one_tile - steady / chunks;
  }

  void consider(const VectorTiling& tiling) {
    if (!nest_.row_reductions.empty() && tiling.outputs.channels < nest_.shape().back()) return;
    const auto all = rings(tiling);
    if (!all || banks_needed(target_.config, *all) > emitter_.scratchpad.free_banks()) return;
    if (const double found = cycles(tiling); found < least_cycles_) {
      least_cycles_ = found;
      best_ = tiling;
    }
  }

  template <class F>
  void for_each_size(const Dims& shape, int64_t limit, bool cramped, F visit) const {
    const int64_t room = target_.config.scratchpad_bytes / 2;
    for (const int64_t channels : tile_sizes(shape.back(), {std::min(target_.limits.count, room),
                                                            target_.config.lanes, 2, cramped})) {
      for (const int64_t x : tile_sizes(shape.end()[-2], {std::min(limit, room / channels)})) {
        for (const int64_t y :
             tile_sizes(shape.end()[-3], {std::min(limit, room / channels / x)})) {
          visit(TileSize{y, x, channels});
        }
      }
    }
  }

  // Best is a whole window in each instruction. Failing that, the lanes carry one vector of results
  // through many instructions. Double buffering is the last thing to go.
  VectorTiling choose() {
    const TileSize whole = box_of(taps_).size();
    const bool may_be_whole =
        count_tiles(taps_, whole) == 1 && whole.channels <= target_.limits.count;
    for (const int64_t slots : {2, 1}) {
      for (const bool cramped : {false, true}) {
        if (may_be_whole) {
          for_each_size(nest_.shape(), target_.limits.count, cramped,
                        [&](const TileSize& outputs) { consider({outputs, whole, slots}); });
        }
        if (!best_ && reduction_) {
          for (const int64_t channels : tile_sizes(
                   nest_.shape().back(), {std::min(target_.config.lanes, target_.limits.count),
                                          target_.config.lanes, 2, cramped})) {
            for_each_size(taps_, target_.limits.taps, cramped, [&](const TileSize& chunk) {
              consider({{1, 1, channels}, chunk, slots});
            });
          }
        }
        if (best_) return *best_;
      }
    }
    if (!nest_.row_reductions.empty()) throw RowTooLong{nest_.shape().back()};
    refuse_too_small(target_.config, *rings({.slots = 1}));
  }

  Emitter& emitter_;
  const Target& target_;
  const Nest& nest_;
  const std::optional<Reduction>& reduction_;
  const bool across_channels_;
  const Epilogue epilogue_;
  Dims taps_;
  int source_ring_ = 0;
  std::optional<VectorTiling> best_;
  double least_cycles_ = HUGE_VAL;
};

}  // namespace

std::string emit_vector(Emitter& emitter, VectorKernel kernel) {
  shape_for_vector(kernel.nest);
  return VectorLoops(emitter, kernel).run();
}

}  // namespace systola::npu
