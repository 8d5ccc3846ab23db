#include "compiler/npu/emit/epilogue.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/scalar/lane_sum.h"

namespace systola::npu {
namespace {

using isa::Source;

// Per-channel values stay on chip for a whole kernel if each takes at most this part of a bank.
constexpr int64_t kBankShare = 4;

isa::Window window_over(const isa::Stream& stream, const TileSize& tile) {
  const bool varies_y = stream.y_stride != 0;
  return {.address = stream.address,
          .height = varies_y ? tile.y : 1,
          .width = (tile.x - 1) * stream.x_stride + tile.channels * size_bytes(stream.type),
          .pitch = stream.y_stride,
          .out_height = tile.y,
          .out_width = tile.x,
          .y_step = varies_y ? 1 : 0,
          .x_step = stream.x_stride};
}

bool is_per_row(const Result& result) {
  return result.place.layout.shape.back() > 1 && result.place.layout.strides.back() == 0;
}

TileSize one_channel(const TileSize& tile) {
  return {tile.y, tile.x, 1};
}

int64_t slot_bytes(const TileSize& tile, const Operand& operand) {
  return operand.chip_address ? 0 : tile_bytes(tile, operand.type);
}

// Values for rows may lie along the channels.
void cut_step(isa::Instruction& instruction, const LaneStep& step, const TileSize& tile,
              Cutoffs cutoffs) {
  if (cutoffs.empty()) return;
  const auto& vector = std::get<isa::Vector>(instruction.fields);
  if (step.per_row && count_positions(vector.first) < tile.rows()) {
    if (cutoffs.back()) add_affine(instruction, isa::AffineField::skip, *cutoffs.back());
    for (const auto& [from_end, scale] : {std::pair(2, int64_t{1}), std::pair(3, tile.x)}) {
      if (const std::optional<Cutoff>& cutoff = cutoffs.end()[-from_end]) {
        add_affine(instruction, isa::AffineField::channels, *cutoff, scale);
      }
    }
    std::fill(cutoffs.end() - 3, cutoffs.end(), std::nullopt);
  }
  cut_tile(instruction, cutoffs);
}

}  // namespace

int64_t tile_bytes(const TileSize& tile, DType type) {
  return tile.rows() * tile.channels * size_bytes(type);
}

isa::Stream dense_stream(int64_t address, const TileSize& tile, DType type, Traced zero_point) {
  const int64_t pixel_bytes = tile.channels * size_bytes(type);
  return {address, tile.y > 1 ? tile.x * pixel_bytes : 0, tile.x > 1 ? pixel_bytes : 0, type,
          zero_point.tagged()};
}

isa::Stream stream_of(const Operand& operand, const TileSize& tile) {
  isa::Stream stream = dense_stream(0, tile, operand.type, operand.zero_point);
  if (!operand.chip_address) return stream;
  if (tile.channels > 1 && operand.layout.shape.back() > 1 && operand.layout.strides.back() != 1)
    throw InternalError("a tensor on chip has its channels apart");
  if (tile.y > 1) stream.y_stride = operand.layout.strides.end()[-3] * size_bytes(operand.type);
  if (tile.x > 1) stream.x_stride = operand.layout.strides.end()[-2] * size_bytes(operand.type);
  return stream;
}

Epilogue::Epilogue(const Target& target, const Nest& nest, std::optional<AnchorResult> anchor)
    : target_(target), nest_(nest), anchor_(anchor) {
  LaneTask task{{Extent::full}, nest.row_reductions};
  int streams = 0;
  for (const Operand& operand : nest.sides) {
    const auto varies = [&](int from_end) {
      return operand.layout.shape.end()[-from_end] > 1 &&
             operand.layout.strides.end()[-from_end] != 0;
    };
    Side side{.varies_y = varies(3), .varies_x = varies(2)};
    const bool is_bias = anchor && anchor->has_bias && &operand == &nest.sides.back();
    const bool same_in_rows = !side.varies_y && !side.varies_x;
    if (operand.chip_address) {
      side.source = Source::first;
    } else if (is_bias || (operand.type == DType::f32 && same_in_rows &&
                           (varies(1) || nest.shape().back() <= target.config.lanes))) {
      side.source = Source::channel;
      side.all_channels = nest.shape().back() * 4 <= target.config.bank_bytes / kBankShare;
    } else if (operand.type == DType::f32 && !varies(1)) {
      side = {.source = Source::row};
    } else if (streams++ % 2 == 1 && target.config.scratchpad_banks > kPoolCount) {
      side.pool = Pool::second_side;
    }
    task.inputs.push_back(side.source == Source::first ? Extent::full
                          : side.source == Source::row ? Extent::row
                                                       : Extent::channel);
    sides_.push_back(side);
  }
  for (const Result& result : nest.results)
    task.outputs.push_back({result.expr, is_per_row(result), !is_float(result.place.type)});
  task.channels = nest.shape().back();
  task.rows = element_count(nest.shape()) / std::max<int64_t>(task.channels, 1);
  task_ = std::move(task);
  program_ = target.selections.select(task_);
}

const Epilogue::Place& Epilogue::Places::of(const LaneValue& value) const {
  switch (value.kind) {
    case LaneValue::Kind::temporary: return temporaries[value.index];
    case LaneValue::Kind::row_temporary: return row_temporaries[value.index];
    case LaneValue::Kind::result: return results[value.index];
    default: return inputs[value.index];
  }
}

TileSize Epilogue::result_size(size_t result, const TileSize& tile) const {
  return is_per_row(nest_.results[result]) ? one_channel(tile) : tile;
}

TileSize Epilogue::held_size(size_t index, const TileSize& tile) const {
  const Side& side = sides_[index];
  const int64_t channels = side.all_channels ? nest_.shape().back() : tile.channels;
  return {side.varies_y ? tile.y : 1, side.varies_x ? tile.x : 1,
          side.source == Source::row ? 1 : channels};
}

std::vector<RingRequest> Epilogue::rings(const TileSize& whole, int64_t slots,
                                         const std::optional<TileSize>& part) const {
  const TileSize tile = part.value_or(whole);
  std::vector<RingRequest> rings;
  for (size_t i = 0; i < nest_.results.size(); ++i) {
    rings.push_back(
        {Pool::result, slot_bytes(result_size(i, whole), nest_.results[i].place), slots, true});
  }
  for (size_t i = 0; i < sides_.size(); ++i) {
    const bool stays = sides_[i].all_channels && nest_.rank() == 3;
    rings.push_back({sides_[i].pool, slot_bytes(held_size(i, tile), nest_.sides[i]),
                     stays ? 1 : slots, !stays});
  }
  rings.insert(rings.end(), program_.temporaries, {Pool::temporary, tile_bytes(tile, DType::f32)});
  rings.insert(rings.end(), program_.row_temporaries,
               {Pool::temporary, tile_bytes(one_channel(tile), DType::f32)});
  return rings;
}

// All at address 0.
Epilogue::Places Epilogue::places(const TileSize& tile) const {
  Places places;
  for (size_t i = 0; i < nest_.results.size(); ++i) {
    const Operand& result = nest_.results[i].place;
    places.results.push_back({.stream = stream_of(result, result_size(i, tile))});
  }
  const AnchorResult anchor = anchor_.value_or(AnchorResult{});
  places.inputs.push_back(
      {Source::first, dense_stream(0, tile, anchor.type, anchor.zero_point), Pool::temporary});
  for (size_t i = 0; i < sides_.size(); ++i) {
    const Operand& operand = nest_.sides[i];
    places.inputs.push_back({sides_[i].source, stream_of(operand, held_size(i, tile)),
                             sides_[i].pool, operand.chip_address});
  }
  places.temporaries.assign(
      program_.temporaries,
      {Source::first, dense_stream(0, tile, DType::f32, {}), Pool::temporary});
  places.row_temporaries.assign(program_.row_temporaries,
                                {Source::row, dense_stream(0, one_channel(tile), DType::f32, {})});
  return places;
}

isa::Instruction Epilogue::instruction(const LaneStep& step, const TileSize& tile,
                                       const Places& places) const {
  // Only the first stream can read the accumulator.
  const bool drains = anchor_ && anchor_->tile_channels &&
                      std::ranges::count(step.operands, LaneValue{LaneValue::Kind::input, 0}) > 0;
  const Place* first = drains ? places.inputs.data() : nullptr;
  const Place* second = nullptr;
  isa::Vector vector{.channels = tile.channels};
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const LaneValue& value = step.operands[i];
    if (value.kind == LaneValue::Kind::immediate) {
      vector.operands[i] = {Source::immediate, std::bit_cast<uint32_t>(value.immediate)};
    } else if (const Place* place = &places.of(value); place->source != Source::first) {
      vector.operands[i] = {place->source, place->stream.address};
    } else {
      (first == nullptr || first == place ? first : second) = place;
      vector.operands[i] = {first == place ? Source::first : Source::second};
    }
  }
  vector.first = {.out_height = tile.y, .out_width = tile.x};
  if (drains) {
    vector.first.address = first->stream.address;
    vector.from_accumulator = true;
    vector.tile_channels = *anchor_->tile_channels;
    vector.has_bias = anchor_->has_bias;
    if (vector.has_bias) vector.bias_address = places.inputs.back().stream.address;
  } else if (first != nullptr) {
    vector.first = window_over(first->stream, tile);
  }
  if (first != nullptr) {
    vector.first_type = first->stream.type;
    vector.first_zero_point = first->stream.zero_point;
  }
  if (second != nullptr) {
    vector.second = second->stream;
    vector.serial = !target_.config.fused_residual || (!drains && first->pool == second->pool &&
                                                       first->chip_address == second->chip_address);
  }
  vector.result = places.of(step.target).stream;
  vector.across_channels = step.spec->reduction != isa::Reduction::none;
  if (step.spec->reduction == isa::Reduction::sum) vector.sum_shift = LaneSum::kUnrounded;
  if (step.target.kind == LaneValue::Kind::result && target_.can_stop) {
    const Stops& stops = nest_.results[step.target.index].stops;
    vector.stop_on_nan = stops.on_nan;
    vector.stop_on_overflow = stops.on_overflow;
  }
  // Values for rows lie side by side, so the lanes can take many at once. A stream holds its
  // row's value in every channel, and gives the first.
  if (step.per_row && first == nullptr && tile.rows() <= target_.limits.count) {
    vector.first = {};
    vector.channels = tile.rows();
    for (isa::Operand& operand : vector.operands) {
      if (operand.source == Source::row) operand.source = Source::channel;
    }
  } else if (step.per_row) {
    vector.channels = 1;
  }
  return {.opcode = step.spec->opcode, .fields = vector};
}

void Epilogue::tag_immediates(const Numbers& numbers, const LaneStep& step,
                              isa::Instruction& made) const {
  if (parts_.empty()) parts_ = parts_of(task_);
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const LaneValue& value = step.operands[i];
    if (value.kind != LaneValue::Kind::immediate || value.index < 0) continue;
    int64_t& field = std::get<isa::Vector>(made.fields).operands[i].value;
    field = Traced::tag(field, numbers.of(parts_[value.index]));
  }
}

EpilogueCost Epilogue::cost(const TileSize& whole, const std::optional<TileSize>& part) const {
  const TileSize tile = part.value_or(whole);
  EpilogueCost cost{.instructions = std::ssize(program_.steps)};
  const Places all = places(tile);
  for (const LaneStep& step : program_.steps) {
    const isa::Timing timing = target_.hardware.timing(instruction(step, tile, all));
    cost.vector_cycles += cost.latency_cycles + static_cast<double>(timing.issue_cycles);
    cost.latency_cycles = static_cast<double>(timing.latency_cycles);
  }
  const auto cycles = [&](const TileSize& size, const Operand& operand) {
    return target_.box_cycles({size.y, size.x, size.channels}, operand.layout.strides,
                              operand.type);
  };
  for (size_t i = 0; i < sides_.size(); ++i) {
    if (sides_[i].all_channels || nest_.sides[i].chip_address) continue;
    cost.load_cycles += cycles(held_size(i, tile), nest_.sides[i]);
    ++cost.instructions;
  }
  if (part) {
    const double times = static_cast<double>(tile_bytes(whole, DType::u8)) /
                         static_cast<double>(tile_bytes(tile, DType::u8));
    cost.vector_cycles *= times;
    cost.load_cycles *= times;
    cost.instructions *= count_parts(whole, tile);
  }
  for (size_t i = 0; i < nest_.results.size(); ++i) {
    if (nest_.results[i].place.chip_address) continue;
    cost.store_cycles += cycles(result_size(i, whole), nest_.results[i].place);
    ++cost.instructions;
  }
  return cost;
}

double Epilogue::least_instructions() const {
  const auto stored = [](const Result& result) { return !result.place.chip_address; };
  int64_t count = std::ssize(program_.steps) + std::ranges::count_if(nest_.results, stored);
  for (size_t i = 0; i < sides_.size(); ++i) {
    const Operand& side = nest_.sides[i];
    const bool shared = sides_[i].all_channels || !side.layout.is_dense();
    if (!shared && !side.chip_address) ++count;
  }
  return static_cast<double>(count);
}

Operand Epilogue::result_box(size_t result, const Box& tile) const {
  return nest_.results[result].place.box(tile.origin,
                                         result_size(result, tile.size()).dims(nest_.rank()));
}

// An axis that the anchor has reduced is gone.
Cutoffs Epilogue::result_cutoffs(const Box& tile) const {
  Cutoffs cutoffs = cutoffs_of(nest_.arguments, tile.origin);
  if (!cutoffs.empty() && nest_.shape().back() == 1) cutoffs.back().reset();
  return cutoffs;
}

Dims Epilogue::make_room(Emitter& emitter, const Box& tile) const {
  Dims room;
  for (size_t i = 0; i < nest_.results.size(); ++i)
    room.push_back(emitter.make_room(kResultRing + static_cast<int>(i), result_box(i, tile)));
  return room;
}

void Epilogue::store(Emitter& emitter, const Box& tile, const Dims& room) const {
  for (size_t i = 0; i < room.size(); ++i)
    emitter.store(result_box(i, tile), room[i], result_cutoffs(tile));
}

void Epilogue::emit(Emitter& emitter, const Box& tile, int64_t anchor_address) const {
  const Dims room = make_room(emitter, tile);
  emit_part(emitter, tile, room, tile, anchor_address);
  store(emitter, tile, room);
}

void Epilogue::emit_part(Emitter& emitter, const Box& whole, const Dims& room, const Box& box,
                         int64_t anchor_address) const {
  const TileSize tile = box.size();
  Places all = places(tile);
  all.inputs[0].stream.address = anchor_address;
  int ring = static_cast<int>(nest_.results.size());
  for (size_t i = 0; i < sides_.size(); ++i) {
    Dims origin = box.origin;
    const int64_t skipped = sides_[i].all_channels ? std::exchange(origin.back(), 0) : 0;
    const Operand held = nest_.sides[i].box(origin, held_size(i, tile).dims(nest_.rank()));
    all.inputs[i + 1].stream.address =
        emitter.fetch(ring++, held, cutoffs_of(nest_.arguments, origin)) +
        skipped * size_bytes(held.type);
  }
  for (std::vector<Place>* temporaries : {&all.temporaries, &all.row_temporaries}) {
    for (Place& place : *temporaries)
      place.stream.address = emitter.scratchpad().acquire(ring++).address;
  }
  const auto offset = [&](int from_end) {
    return box.origin.end()[-from_end] - whole.origin.end()[-from_end];
  };
  for (size_t i = 0; i < room.size(); ++i) {
    isa::Stream& stream = all.results[i].stream;
    stream = stream_of(nest_.results[i].place, result_size(i, whole.size()));
    stream.address = room[i] + offset(3) * stream.y_stride + offset(2) * stream.x_stride +
                     offset(1) * size_bytes(stream.type);
  }
  const Cutoffs cutoffs = result_cutoffs(box);
  for (const LaneStep& step : program_.steps) {
    isa::Instruction made = instruction(step, tile, all);
    cut_step(made, step, tile, cutoffs);
    if (emitter.numbers != nullptr) tag_immediates(*emitter.numbers, step, made);
    emitter.emit(made);
  }
}

}  // namespace systola::npu
