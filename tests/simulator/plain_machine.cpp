#include "tests/simulator/plain_machine.h"

#include <algorithm>
#include <limits>
#include <optional>

namespace systola::sim {
namespace {

using isa::Semantics;
using isa::Source;

uint32_t read(const PlainMachine& m, int64_t address, int64_t size) {
  uint32_t bits = 0;
  for (int64_t i = 0; i < size; ++i) bits |= uint32_t{m.scratchpad.at(address + i)} << (8 * i);
  return bits;
}

void write(PlainMachine& m, int64_t address, int64_t size, uint32_t bits) {
  for (int64_t i = 0; i < size; ++i) m.scratchpad.at(address + i) = bits >> (8 * i);
}

void run(PlainMachine& m, const isa::InstructionSpec& spec, const isa::Dma& dma) {
  const auto& loops = dma.loops;
  for (int64_t i = 0; i < loops[2].count; ++i) {
    int64_t index = i;
    if (spec.semantics == Semantics::gather) {
      index = static_cast<int32_t>(read(m, dma.index_address + 4 * i, 4));
      if (index < 0) index += dma.index_limit;
    }
    for (int64_t j = 0; j < loops[1].count; ++j) {
      for (int64_t k = 0; k < loops[0].count; ++k) {
        for (int64_t b = 0; b < dma.run_bytes; ++b) {
          uint8_t& off = m.dram.at(dma.dram_address + index * loops[2].dram_stride +
                                   j * loops[1].dram_stride + k * loops[0].dram_stride + b);
          uint8_t& on =
              m.scratchpad.at(dma.scratchpad_address + i * loops[2].scratchpad_stride +
                              j * loops[1].scratchpad_stride + k * loops[0].scratchpad_stride + b);
          if (spec.semantics == Semantics::store) {
            off = on;
          } else {
            on = off;
          }
        }
      }
    }
  }
}

// Nothing for padding.
std::optional<int64_t> locate(const isa::Window& w, int64_t row, int64_t tap, int64_t byte,
                              int64_t size) {
  const int64_t line = w.y_origin + row / w.out_width * w.y_step + tap / w.taps_x * w.ky_step;
  const int64_t column =
      w.x_origin + row % w.out_width * w.x_step + tap % w.taps_x * w.kx_step + byte;
  if (line < 0 || line >= w.height || column < 0 || column + size > w.width) return std::nullopt;
  return w.address + line * w.pitch + column;
}

bool is_depthwise(Semantics semantics) {
  return semantics == Semantics::depthwise || semantics == Semantics::depthwise2d;
}

// As the manual describes `matmul4`, line by line.
int64_t nibble_weight(const PlainMachine& m, const isa::Matrix& x, int64_t k, int64_t n) {
  const isa::Config& config = m.hardware.config();
  const int64_t half = std::max<int64_t>((config.rows + 1) / 2, 2);
  int64_t line = 0;
  int64_t word_line = 0;
  for (int64_t tile = 0;; ++tile) {
    for (int64_t first = 0; first < x.depth; first += config.rows, line += half) {
      const bool is_ours = tile == n / config.cols && first <= k;
      for (int64_t row = first; row < first + config.rows; ++row) {
        if (row % config.weight_group != 0) continue;
        if (is_ours && row <= k) word_line = line;
        line += 2;
      }
      if (!is_ours || k >= first + config.rows) continue;
      const auto byte = [&](int64_t at) -> int64_t {
        return m.scratchpad.at(x.weight_address + at * x.weight_stride + n % config.cols);
      };
      const int64_t codes = byte(line + (k - first) % half);
      const int64_t code = k - first < half ? codes % 16 : codes / 16;
      const int64_t word = byte(word_line) + 256 * byte(word_line + 1);
      const int64_t factor = word / 16 - (word >= 32768 ? 4096 : 0);
      const double weight = std::floor(static_cast<double>((code - word % 16) * factor + 64) / 128);
      return static_cast<int64_t>(weight);
    }
  }
}

// As the manual describes `matmul_sparse`: the addresses of the kept weights that multiply depth
// `k`.
std::vector<int64_t> kept_weights(const PlainMachine& m, const isa::Matrix& x, int64_t base,
                                  int64_t tap, int64_t k, int64_t n) {
  const isa::Config& config = m.hardware.config();
  const int64_t kept = 4 / config.sparse_factor;
  std::vector<int64_t> addresses;
  for (int64_t i = 0; i < kept; ++i) {
    const int64_t line = base + ((tap * x.depth + k) / 4 * kept + i) * x.weight_stride;
    if (m.scratchpad.at(line + config.cols + n / 4) / (1 << n % 4 * 2) % 4 == k % 4)
      addresses.push_back(line + n);
  }
  return addresses;
}

uint32_t dot(const PlainMachine& m, Semantics semantics, const isa::Matrix& x, int64_t batch,
             int64_t row, int64_t n) {
  const auto code = [&](int64_t address, bool is_signed) -> int64_t {
    const uint8_t byte = m.scratchpad.at(address);
    return is_signed && byte >= 128 ? byte - 256 : byte;
  };
  int64_t sum = 0;
  for (int64_t tap = 0; tap < count_taps(x.data); ++tap) {
    for (int64_t k = 0; k < (is_depthwise(semantics) ? 1 : x.depth); ++k) {
      const auto data = locate(x.data, row, tap, is_depthwise(semantics) ? n : k, 1);
      if (!data) continue;
      if (semantics == Semantics::matmul4) {
        sum += (code(*data, x.data_signed) - x.data_zero_point) * nibble_weight(m, x, k, n);
        continue;
      }
      if (semantics == Semantics::matmul_sparse) {
        const int64_t base = x.weight_address + batch * x.weight_batch_stride;
        for (const int64_t weight : kept_weights(m, x, base, tap, k, n)) {
          sum += (code(*data + batch * x.data_batch_stride, x.data_signed) - x.data_zero_point) *
                 (code(weight, x.weight_signed) - x.weight_zero_point);
        }
        continue;
      }
      const int64_t line = semantics == Semantics::depthwise2d
                               ? tap / x.data.taps_x * x.depth + tap % x.data.taps_x
                               : tap * x.depth + k;
      const int64_t weight = semantics == Semantics::matmul_t ? n * x.weight_stride + line
                                                              : line * x.weight_stride + n;
      sum += (code(*data + batch * x.data_batch_stride, x.data_signed) - x.data_zero_point) *
             (code(x.weight_address + batch * x.weight_batch_stride + weight, x.weight_signed) -
              x.weight_zero_point);
    }
  }
  return static_cast<uint32_t>(sum);
}

void run(PlainMachine& m, const isa::InstructionSpec& spec, const isa::Matrix& x) {
  const isa::Config& config = m.hardware.config();
  const int64_t tile =
      is_depthwise(spec.semantics) ? std::min(config.rows, config.cols) : config.cols;
  const int64_t tiles = (x.channels + tile - 1) / tile;
  for (int64_t b = 0; b < x.batches; ++b) {
    for (int64_t t = 0; t < tiles; ++t) {
      for (int64_t row = 0; row < count_positions(x.data); ++row) {
        for (int64_t column = 0; column < config.cols; ++column) {
          const int64_t n = t * tile + column;
          const uint32_t sum =
              column < tile && n < x.channels ? dot(m, spec.semantics, x, b, row, n) : 0;
          uint32_t& cell = m.accumulator.at(
              (x.accumulator_row + (b * tiles + t) * count_positions(x.data) + row) * config.cols +
              column);
          cell = x.accumulate ? cell + sum : sum;
        }
      }
    }
  }
}

float decode(DType type, uint32_t bits, int64_t zero_point = 0) {
  float value = 0;
  to_lanes(type, &bits, static_cast<int32_t>(zero_point), &value, 1);
  return value;
}

int64_t stream_address(const isa::Vector& v, const isa::Stream& stream, int64_t row, int64_t c) {
  return stream.address + row / v.first.out_width * stream.y_stride +
         row % v.first.out_width * stream.x_stride + c * size_bytes(stream.type);
}

// With its bias. Nothing for padding.
std::optional<uint32_t> first_bits(const PlainMachine& m, const isa::Vector& v, int64_t row,
                                   int64_t tap, int64_t c) {
  const uint32_t bias = v.has_bias ? read(m, v.bias_address + 4 * c, 4) : 0;
  if (v.from_accumulator) {
    const int64_t source_row =
        v.first.address + c / v.tile_channels * count_positions(v.first) + row;
    return m.accumulator.at(source_row * m.hardware.config().cols + c % v.tile_channels) + bias;
  }
  const int64_t size = size_bytes(v.first_type);
  const auto address = locate(v.first, row, tap, c * size, size);
  if (!address) return std::nullopt;
  return read(m, *address, size) + bias;
}

float operand_value(const PlainMachine& m, const isa::Vector& v, const isa::Operand& operand,
                    int64_t row, int64_t tap, int64_t c) {
  switch (operand.source) {
    case Source::immediate: return decode(DType::f32, operand.value);
    case Source::channel: return decode(DType::f32, read(m, operand.value + 4 * c, 4));
    case Source::row: return decode(DType::f32, read(m, operand.value + 4 * row, 4));
    case Source::second: {
      const int64_t address = stream_address(v, v.second, row, v.second_broadcast ? 0 : c);
      return decode(v.second.type, read(m, address, size_bytes(v.second.type)),
                    v.second.zero_point);
    }
    case Source::first: break;
  }
  const auto bits = first_bits(m, v, row, tap, c);
  if (!bits) return 0;
  return decode(v.from_accumulator ? DType::i32 : v.first_type, *bits, v.first_zero_point);
}

void put(PlainMachine& m, const isa::Vector& v, int64_t row, int64_t c, float value) {
  uint32_t bits = 0;
  from_lanes(&value, v.result.type, static_cast<int32_t>(v.result.zero_point), &bits, 1);
  write(m, stream_address(v, v.result, row, c), size_bytes(v.result.type), bits);
}

void run(PlainMachine& m, const isa::InstructionSpec& spec, const isa::Vector& v) {
  LaneEvaluator evaluator(spec.expr);
  const auto operands = std::span(v.operands).first(spec.operands.size());
  const auto evaluate = [&](int64_t row, int64_t tap, int64_t c) {
    std::array<float, isa::kMaxOperands> values{};
    std::vector<const float*> inputs;
    for (size_t i = 0; i < operands.size(); ++i) {
      values[i] = operand_value(m, v, operands[i], row, tap, c);
      inputs.push_back(&values[i]);
    }
    float result = 0;
    evaluator.run(inputs, &result, 1);
    return result;
  };

  if (spec.reduction == isa::Reduction::none) {
    const bool exact = spec.expr.op() == ScalarOp::input &&
                       operands[spec.expr.input_index()].source == Source::first &&
                       (v.from_accumulator || v.first_type == DType::i32) &&
                       v.result.type == DType::i32;
    for (int64_t row = 0; row < count_positions(v.first); ++row) {
      for (int64_t c = 0; c < v.channels; ++c) {
        if (exact) {
          write(m, stream_address(v, v.result, row, c), 4, first_bits(m, v, row, 0, c).value_or(0));
        } else {
          put(m, v, row, c, evaluate(row, 0, c));
        }
      }
    }
    return;
  }

  const bool reads_first = std::ranges::count(operands, Source::first, &isa::Operand::source) > 0;
  const int64_t results = v.across_channels ? 1 : v.channels;
  const int shift = static_cast<int>(v.sum_shift);
  for (int64_t row = 0; row < count_positions(v.first); ++row) {
    if (!v.resume) {
      m.sums.assign(results, {});
      m.maxima.assign(results, -std::numeric_limits<float>::infinity());
    }
    for (int64_t c = 0; c < v.channels; ++c) {
      for (int64_t tap = 0; tap < count_taps(v.first); ++tap) {
        if (reads_first && !first_bits(m, v, row, tap, c)) continue;
        const float term = evaluate(row, tap, c);
        m.sums.at(c % results).add(term, shift);
        lane_max(&m.maxima.at(c % results), &term, 1);
      }
    }
    for (int64_t c = 0; c < results && !v.suspend; ++c) {
      put(m, v, row, c,
          spec.reduction == isa::Reduction::sum ? m.sums[c].result(shift) : m.maxima[c]);
    }
  }
}

}  // namespace

PlainMachine::PlainMachine(const isa::Hardware& hardware, std::vector<uint8_t> dram)
    : hardware(hardware),
      dram(std::move(dram)),
      scratchpad(hardware.config().scratchpad_bytes),
      accumulator(hardware.config().accumulator_rows() * hardware.config().cols) {}

void PlainMachine::execute(const isa::Instruction& instruction) {
  if (instruction.is_skipped) return;
  std::visit([&](const auto& fields) { run(*this, hardware.spec(instruction), fields); },
             instruction.fields);
}

}  // namespace systola::sim
