// Seeded random fields for every instruction, each legal by itself on the given hardware. Its
// `isa.count_bits` must hold three times the array's longer side.
#pragma once

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <random>
#include <span>
#include <vector>

#include "core/arithmetic.h"
#include "core/scalar/lane_sum.h"
#include "isa/check/instruction_rules.h"
#include "isa/hardware.h"
#include "isa/hardware_state.h"
#include "isa/semantics/semantics.h"

namespace systola::testing {

// The same numbers from the same seed with any standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    SYSTOLA_ASSERT(low <= high);
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  bool one_in(int64_t n) { return between(1, n) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

struct Region {
  int64_t address = 0;
  int64_t size_bytes = 0;
};

class RandomFields {
 public:
  RandomFields(const isa::Hardware& hardware, Dice& dice)
      : hardware_(hardware), config_(hardware.config()), dice_(dice) {}

  // Of a transfer that looks its steps up. The caller must put indices at `index_address`.
  static constexpr int64_t kTableRows = 5;

  isa::Dma dma(const isa::InstructionSpec& spec, Region dram) {
    const bool indexed = layout_of(spec).find("index_limit") != nullptr;
    return legal<isa::Dma>(spec, dram, [&] {
      isa::Dma dma{.index_limit = indexed ? kTableRows : 0};
      dma.run_bytes = dice_.between(1, dice_.one_in(3) ? 2 * config_.burst_bytes + 9 : 24);
      int64_t on_chip_bytes = dma.run_bytes;
      for (isa::Loop& loop : dma.loops) {
        loop.count = dice_.one_in(2) ? 1 : dice_.between(2, 4);
        loop.scratchpad_stride = on_chip_bytes + gap();
        loop.dram_stride = dice_.between(-2 * on_chip_bytes, 2 * on_chip_bytes);
        on_chip_bytes += (loop.count - 1) * loop.scratchpad_stride;
      }
      if (indexed) {
        dma.loops[2].dram_stride = dice_.one_in(3) ? config_.burst_bytes * dice_.between(-1, 3)
                                                   : config_.bus_bytes << dice_.between(0, 6);
      }
      return dma;
    });
  }

  isa::Matrix matrix(const isa::InstructionSpec& spec) {
    const int64_t tile = hardware_.tile_channels(spec.semantics);
    const bool per_channel = code_of(spec.semantics).matrix->per_channel;
    return legal<isa::Matrix>(spec, {}, [&] {
      isa::Matrix m;
      m.channels = dice_.between(1, dice_.one_in(2) ? tile : 3 * tile);
      m.depth =
          per_channel ? 1 : dice_.between(1, dice_.one_in(2) ? config_.rows : 3 * config_.rows);
      m.data = window(per_channel ? m.channels : m.depth, true, true);
      m.batches = dice_.one_in(3) ? dice_.between(2, 3) : 1;
      m.accumulate = dice_.one_in(2);
      m.data_signed = dice_.one_in(2);
      m.weight_signed = dice_.one_in(2);
      m.data_zero_point = zero_point(m.data_signed ? DType::i8 : DType::u8);
      m.weight_zero_point = zero_point(m.weight_signed ? DType::i8 : DType::u8);
      const int64_t terms = count_taps(m.data) * m.depth;
      m.weight_stride = dice_.pick({m.channels, terms}) + gap();
      if (code_of(spec.semantics).matrix->nibbles) {
        m.channels = round_up(m.channels, tile);
        m.data = window(m.depth, false, true);
        m.batches = 1;
        m.weight_signed = false;
        m.weight_zero_point = 0;
        m.weight_stride = tile + gap();
      }
      if (code_of(spec.semantics).matrix->slides) {
        m.data = window(m.channels, true, true, true);
        m.depth = dice_.between(1, 9);
      }
      if (code_of(spec.semantics).matrix->sparse) {
        m.channels = tile;
        m.depth = round_up(m.depth * dice_.between(1, config_.sparse_factor), isa::kSparseGroup);
        m.data = window(m.depth, true, true);
        m.weight_stride = config_.sparse_line_bytes() + gap();
      }
      m.data_batch_stride = dice_.between(0, image_bytes(m.data));
      m.weight_batch_stride = dice_.between(0, terms * m.channels);
      const int64_t alignment = config_.data_alignment_bytes;
      for (int64_t* bytes :
           {&m.data.pitch, &m.data.x_step, &m.data.kx_step, &m.data_batch_stride}) {
        *bytes = round_up(*bytes, alignment);
      }
      m.data.x_origin -= m.data.x_origin % alignment;
      return m;
    });
  }

  int64_t any_shift() { return dice_.one_in(2) ? LaneSum::kUnrounded : dice_.between(-4, 40); }

  // With `link`, it is one part of a long reduction, whose other parts are like `link`.
  isa::Vector vector(const isa::InstructionSpec& spec, const isa::Vector* link = nullptr) {
    const bool reduces = spec.reduction != isa::Reduction::none;
    while (true) {
      isa::Vector v;
      v.across_channels = link != nullptr ? link->across_channels : reduces && dice_.one_in(2);
      v.channels = link != nullptr && !v.across_channels ? link->channels
                                                         : dice_.between(1, 3 * config_.lanes);
      if (spec.reduction == isa::Reduction::sum) {
        v.sum_shift = link != nullptr ? link->sum_shift : any_shift();
      }
      Placer placer(*this);
      choose_first(v, reduces, link == nullptr, placer);
      for (size_t i = 0; i < spec.operands.size(); ++i) v.operands[i] = operand(i == 0);
      const auto operands = std::span(v.operands).first(spec.operands.size());

      if (std::ranges::count(operands, isa::Source::second, &isa::Operand::source) > 0) {
        v.second_broadcast = dice_.one_in(4);
        v.serial = dice_.one_in(3) || !config_.fused_residual;
        v.second = stream(v.first, v.second_broadcast ? 1 : v.channels, placer,
                          v.serial ? Apart::by_byte : Apart::by_bank);
      }
      for (isa::Operand& operand : operands) {
        if (operand.source == isa::Source::channel) operand.value = placer.place(4 * v.channels);
        if (operand.source == isa::Source::row)
          operand.value = placer.place(4 * count_positions(v.first));
      }
      if (v.has_bias) v.bias_address = placer.place(4 * v.channels);
      v.result = stream(v.first, v.across_channels ? 1 : v.channels, placer, Apart::by_byte);
      if (placer.fits()) return v;
    }
  }

 private:
  enum class Apart : uint8_t { by_byte, by_bank };

  // Puts one instruction's operands anywhere, and notes whether they keep apart.
  class Placer {
   public:
    explicit Placer(RandomFields& owner) : config_(owner.config_), dice_(owner.dice_) {}

    int64_t place(int64_t size_bytes, Apart apart = Apart::by_byte) {
      const int64_t address = anywhere(config_.scratchpad_bytes - size_bytes);
      const int64_t unit = apart == Apart::by_bank ? config_.bank_bytes : 1;
      for (const Region& other : taken_) {
        fits_ &= (address + size_bytes - 1) / unit < other.address / unit ||
                 (other.address + other.size_bytes - 1) / unit < address / unit;
      }
      taken_.push_back({address, size_bytes});
      return address;
    }
    int64_t place_rows(int64_t rows) { return anywhere(config_.accumulator_rows() - rows); }
    bool fits() const { return fits_; }

   private:
    // The two ends of a memory are where an access that strays would be missed.
    int64_t anywhere(int64_t last) {
      fits_ &= last >= 0;
      if (last < 0) return 0;
      return dice_.one_in(12) ? dice_.pick<int64_t>({0, last}) : dice_.between(0, last);
    }

    const isa::Config& config_;
    Dice& dice_;
    std::vector<Region> taken_;
    bool fits_ = true;
  };

  const isa::FieldLayout& layout_of(const isa::InstructionSpec& spec) const {
    return hardware_.state().parameters.layouts.at(spec.semantics);
  }

  // Draws fields, and places the operands that isa/accesses.yaml gives them, until all is legal.
  template <class Fields>
  Fields legal(const isa::InstructionSpec& spec, Region dram, const auto& draw) {
    while (true) {
      const isa::Instruction drawn{.opcode = spec.opcode, .fields = draw()};
      const std::vector<isa::Access> at_zero = footprint(hardware_, drawn);
      isa::Slots slots = to_slots(drawn);
      Placer placer(*this);
      bool fits = true;
      for (const auto& operand : hardware_.state().access_pattern(spec.semantics).operands) {
        const isa::Access& span = *std::ranges::find(at_zero, operand.name, &isa::Access::operand);
        const int64_t size = span.end - span.begin;
        int64_t& address = slots[operand.address_slot];
        if (span.space == isa::Space::dram) {
          address = dram.address + dice_.between(0, dram.size_bytes) - span.begin;
          fits &= address + span.end <= dram.address + dram.size_bytes;
        } else if (span.space == isa::Space::accumulator) {
          address = placer.place_rows(size);
        } else {
          address = placer.place(size);
          if (operand.name == "data") address -= address % config_.data_alignment_bytes;
        }
      }
      if (!fits || !placer.fits()) continue;
      const isa::Instruction placed = from_slots(format_of(drawn), slots);
      try {
        check_instruction(hardware_, placed, footprint(hardware_, placed));
      } catch (const InputError&) {
        continue;
      }
      return std::get<Fields>(placed.fields);
    }
  }

  static int64_t image_bytes(const isa::Window& w) { return (w.height - 1) * w.pitch + w.width; }

  int64_t gap() { return dice_.one_in(2) ? 0 : dice_.between(1, 7); }

  DType lane_type() {
    return dice_.pick({DType::i8, DType::u8, DType::i32, DType::f16, DType::f32});
  }

  int64_t zero_point(DType type) {
    if (!is_byte(type)) return 0;
    const int64_t code = dice_.pick<int64_t>({0, 128, 255, dice_.between(0, 255)});
    return type == DType::i8 ? code - 128 : code;
  }

  // Padding can fall on any side, and can cut through an element.
  isa::Window window(int64_t span_bytes, bool many_taps, bool many_positions, bool slides = false) {
    isa::Window w;
    if (many_positions) {
      w.out_height = dice_.between(1, 3);
      w.out_width = dice_.between(1, dice_.one_in(4) ? 14 : 4);
    }
    if (many_taps) {
      w.taps_y = dice_.between(1, 3);
      w.taps_x = dice_.between(1, 3);
    }
    w.y_step = dice_.between(0, 2);
    w.ky_step = dice_.between(0, 2);
    w.x_step = dice_.one_in(2) ? span_bytes : dice_.between(0, span_bytes + 3);
    w.kx_step = dice_.one_in(2) ? span_bytes : dice_.between(0, span_bytes + 3);
    if (slides) {
      w.taps_y = dice_.between(1, config_.depthwise_taps_y);
      w.taps_x = dice_.between(1, config_.depthwise_taps_x);
      if (dice_.one_in(4)) w.out_width = config_.depthwise_width + (w.taps_y == 1 ? 20 : 0);
      if (w.out_height > 1) w.ky_step = w.y_step;
      if (w.out_width > 1) w.kx_step = w.x_step;
    }
    w.height = (w.out_height - 1) * w.y_step + (w.taps_y - 1) * w.ky_step + 1;
    w.width = (w.out_width - 1) * w.x_step + (w.taps_x - 1) * w.kx_step + span_bytes;
    if (dice_.one_in(2)) {
      w.y_origin = dice_.between(-1, 1);
      w.x_origin = dice_.between(-span_bytes - 1, 3);
      w.height = std::max<int64_t>(1, w.height + dice_.between(-1, 1));
      w.width = std::max<int64_t>(1, w.width + dice_.between(-2 * span_bytes, 3));
    }
    w.pitch = w.width + gap();
    return w;
  }

  void choose_first(isa::Vector& v, bool many_taps, bool many_positions, Placer& placer) {
    v.from_accumulator = dice_.one_in(3);
    v.first_type = v.from_accumulator ? DType::i32 : lane_type();
    v.first_zero_point = zero_point(v.first_type);
    v.has_bias = v.first_type == DType::i32 && dice_.one_in(2);
    const isa::Window w = window(v.channels * size_bytes(v.first_type), many_taps, many_positions);
    if (v.from_accumulator) {
      v.first = {.out_height = w.out_height, .out_width = w.out_width};
      v.tile_channels = dice_.one_in(2) ? config_.cols : dice_.between(1, config_.cols);
      // A part of a long reduction is one group of channels.
      if (!many_positions && !v.across_channels) {
        v.tile_channels = std::max(v.tile_channels, v.channels);
      }
      v.first.address =
          placer.place_rows(ceil_div(v.channels, v.tile_channels) * count_positions(w));
    } else {
      v.first = w;
      v.first.address = placer.place(image_bytes(w));
    }
  }

  isa::Operand operand(bool leading) {
    using isa::Source;
    if (leading && !dice_.one_in(4)) return {Source::first};
    const Source source = dice_.pick(
        {Source::immediate, Source::first, Source::second, Source::channel, Source::row});
    if (source != Source::immediate) return {source};
    return {source, std::bit_cast<uint32_t>(static_cast<float>(dice_.between(-999, 999)) / 64)};
  }

  isa::Stream stream(const isa::Window& positions, int64_t channels, Placer& placer, Apart apart) {
    isa::Stream s;
    s.type = lane_type();
    s.zero_point = zero_point(s.type);
    const int64_t position_bytes = channels * size_bytes(s.type);
    s.x_stride = position_bytes + gap();
    s.y_stride = positions.out_width * s.x_stride + gap();
    s.address = placer.place((positions.out_height - 1) * s.y_stride +
                                 (positions.out_width - 1) * s.x_stride + position_bytes,
                             apart);
    return s;
  }

  const isa::Hardware& hardware_;
  const isa::Config& config_;
  Dice& dice_;
};

}  // namespace systola::testing
