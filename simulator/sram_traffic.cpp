#include "simulator/sram_traffic.h"

#include <initializer_list>
#include <numeric>

#include "core/arithmetic.h"
#include "isa/derived.h"

namespace systola::sim {
namespace {

using isa::checked_product;
using isa::Semantics;
using isa::Source;

constexpr int64_t kWordBytes = 4;

int64_t sum(std::initializer_list<int64_t> terms) {
  return std::accumulate(terms.begin(), terms.end(), int64_t{0}, checked_add);
}

SramTraffic traffic_of(const isa::Config&, const isa::InstructionSpec& spec, const isa::Dma& dma) {
  const int64_t bytes = checked_mul(dma.run_bytes, count_runs(dma));
  if (spec.semantics == Semantics::store) return {.read_bytes = bytes};
  return {.read_bytes = spec.semantics == Semantics::gather ? kWordBytes * dma.loops[2].count : 0,
          .write_bytes = bytes};
}

SramTraffic traffic_of(const isa::Config& config, const isa::InstructionSpec& spec,
                       const isa::Matrix& matrix) {
  const bool depthwise = spec.semantics == Semantics::depthwise;
  const int64_t tiles = ceil_div(matrix.channels, tile_channels(config, spec.semantics));
  const int64_t rows = matrix.data.rows();
  const int64_t taps = matrix.data.taps();
  const int64_t data = checked_product(
      {matrix.batches, rows, taps, depthwise ? matrix.channels : tiles * matrix.depth});
  const int64_t weights = checked_product({matrix.batches, taps, matrix.depth, matrix.channels});

  // Each weight tile passes over the accumulator rows once.
  const int64_t passes = checked_product({taps, ceil_div(matrix.depth, config.rows)});
  const int64_t pass_bytes =
      checked_product({matrix.batches, tiles, rows, config.cols, kWordBytes});
  const int64_t reading_passes = matrix.accumulate ? passes : passes - 1;
  return {.read_bytes = sum({data, weights, checked_product({reading_passes, pass_bytes})}),
          .write_bytes = checked_product({passes, pass_bytes})};
}

SramTraffic traffic_of(const isa::Config& config, const isa::InstructionSpec& spec,
                       const isa::Vector& vector) {
  const auto count = [&](Source source) { return count_operands(spec, vector, source); };
  const int64_t rows = vector.first.rows();
  const int64_t steps = checked_product({rows, vector.first.taps()});
  const int64_t channels = vector.channels;

  int64_t first = 0;
  if (count(Source::first) > 0) {
    first = checked_product({steps, channels, size_bytes(first_stream_type(vector))});
  }
  int64_t second = 0;
  if (count(Source::second) > 0) {
    const int64_t per_step = vector.second_broadcast ? ceil_div(channels, config.lanes) : channels;
    second = checked_product({steps, per_step, size_bytes(vector.second.type)});
  }
  const bool rows_outermost = vector.across_channels || count(Source::row) > 0;
  const int64_t per_channel = checked_product({count(Source::channel) + (vector.has_bias ? 1 : 0),
                                               channels, rows_outermost ? rows : 1, kWordBytes});
  const int64_t per_row = checked_product({count(Source::row), rows, kWordBytes});

  const int64_t results = vector.suspend ? 0 : result_channels(vector);
  return {.read_bytes = sum({first, second, per_channel, per_row}),
          .write_bytes = checked_product({rows, results, size_bytes(vector.result.type)})};
}

}  // namespace

SramTraffic sram_traffic(const isa::Hardware& hardware, const isa::Instruction& instruction) {
  return std::visit(
      [&](const auto& fields) {
        return traffic_of(hardware.config(), hardware.spec(instruction), fields);
      },
      instruction.fields);
}

}  // namespace systola::sim
