#include "isa/footprint.h"

#include <algorithm>
#include <initializer_list>

#include "core/arithmetic.h"
#include "isa/derived.h"

namespace systola::isa {
namespace {

struct Steps {
  int64_t count;
  int64_t stride;
};

// The bounds of a run of `size` that starts at `address` and moves under the loops.
Access access(std::string_view operand, Space space, bool writes, int64_t address, int64_t size,
              std::initializer_list<Steps> loops = {}) {
  Access result{operand, space, writes, address, checked_add(address, size)};
  for (const Steps& loop : loops) {
    const int64_t reach = checked_mul(loop.count - 1, loop.stride);
    int64_t& bound = reach < 0 ? result.begin : result.end;
    bound = checked_add(bound, reach);
  }
  return result;
}

Access scratchpad_read(std::string_view operand, int64_t address, int64_t size,
                       std::initializer_list<Steps> loops = {}) {
  return access(operand, Space::scratchpad, false, address, size, loops);
}

int64_t positions(const Window& window) {
  return checked_mul(window.out_height, window.out_width);
}

void add_dma(Semantics semantics, const Dma& dma, std::vector<Access>& accesses) {
  const bool stores = semantics == Semantics::store;
  const bool gathers = semantics == Semantics::gather;
  const auto& [inner, middle, outer] = dma.loops;
  accesses.push_back(access(stores ? "destination" : "source", Space::dram, stores,
                            dma.dram_address, dma.run_bytes,
                            {{inner.count, inner.dram_stride},
                             {middle.count, middle.dram_stride},
                             {gathers ? dma.index_limit : outer.count, outer.dram_stride}}));
  accesses.push_back(access(stores ? "source" : "destination", Space::scratchpad, !stores,
                            dma.scratchpad_address, dma.run_bytes,
                            {{inner.count, inner.scratchpad_stride},
                             {middle.count, middle.scratchpad_stride},
                             {outer.count, outer.scratchpad_stride}}));
  if (gathers) {
    accesses.push_back(scratchpad_read("indices", dma.index_address, checked_mul(4, outer.count)));
  }
}

void add_matrix(const Config& config, Semantics semantics, const Matrix& matrix,
                std::vector<Access>& accesses) {
  const Window& data = matrix.data;
  accesses.push_back(
      scratchpad_read("data", data.address, data.width,
                      {{data.height, data.pitch}, {matrix.batches, matrix.data_batch_stride}}));

  const int64_t terms = checked_product({data.taps_y, data.taps_x, matrix.depth});
  const bool transposed = semantics == Semantics::matmul_t;
  accesses.push_back(scratchpad_read("weights", matrix.weight_address,
                                     transposed ? terms : matrix.channels,
                                     {{transposed ? matrix.channels : terms, matrix.weight_stride},
                                      {matrix.batches, matrix.weight_batch_stride}}));

  const int64_t tile = tile_channels(config, semantics);
  const int64_t rows =
      checked_product({matrix.batches, ceil_div(matrix.channels, tile), positions(data)});
  for (const bool writes : {false, true}) {
    accesses.push_back(access("sums", Space::accumulator, writes, matrix.accumulator_row, rows));
  }
}

Access stream_access(std::string_view operand, bool writes, const Stream& stream,
                     const Window& loops, int64_t channels) {
  return access(operand, Space::scratchpad, writes, stream.address,
                checked_mul(channels, size_bytes(stream.type)),
                {{loops.out_height, stream.y_stride}, {loops.out_width, stream.x_stride}});
}

Access first_stream(const Vector& vector) {
  const Window& first = vector.first;
  if (!vector.from_accumulator) {
    return scratchpad_read("first stream", first.address, first.width,
                           {{first.height, first.pitch}});
  }
  if (vector.tile_channels < 1) refuse("tile_channels is {}", vector.tile_channels);
  return access("first stream", Space::accumulator, false, first.address,
                checked_mul(ceil_div(vector.channels, vector.tile_channels), positions(first)));
}

void add_vector(const InstructionSpec& spec, const Vector& vector, std::vector<Access>& accesses) {
  const auto names = [&](Source source) { return count_operands(spec, vector, source) != 0; };
  if (names(Source::first)) accesses.push_back(first_stream(vector));
  if (names(Source::second)) {
    accesses.push_back(stream_access("second stream", false, vector.second, vector.first,
                                     vector.second_broadcast ? 1 : vector.channels));
  }
  const int64_t channel_bytes = checked_mul(4, vector.channels);
  if (vector.has_bias) {
    accesses.push_back(scratchpad_read("bias", vector.bias_address, channel_bytes));
  }
  for (const Operand& operand : std::span(vector.operands).first(spec.operands.size())) {
    if (operand.source == Source::channel) {
      accesses.push_back(scratchpad_read("per-channel operand", operand.value, channel_bytes));
    } else if (operand.source == Source::row) {
      accesses.push_back(scratchpad_read("per-row operand", operand.value,
                                         checked_mul(4, positions(vector.first))));
    }
  }
  if (!vector.suspend) {
    accesses.push_back(
        stream_access("result", true, vector.result, vector.first, result_channels(vector)));
  }
}

}  // namespace

std::string_view name_of(Space space) {
  if (space == Space::dram) return "DRAM";
  return space == Space::scratchpad ? "scratchpad" : "accumulator";
}

std::string Access::text() const {
  return fmt::format("{} ({} {} {} to {})", operand, name_of(space),
                     space == Space::accumulator ? "rows" : "bytes", begin, end - 1);
}

BankRange banks_of(const Config& config, const Access& access) {
  const int64_t size =
      access.space == Space::scratchpad ? config.bank_bytes : config.accumulator_bank_rows;
  return {access.begin / size, (access.end - 1) / size};
}

void footprint(const Hardware& hardware, const Instruction& instruction,
               std::vector<Access>& accesses) {
  accesses.clear();
  const InstructionSpec& spec = hardware.spec(instruction);
  if (const auto* dma = std::get_if<Dma>(&instruction.fields)) {
    add_dma(spec.semantics, *dma, accesses);
  } else if (const auto* matrix = std::get_if<Matrix>(&instruction.fields)) {
    add_matrix(hardware.config(), spec.semantics, *matrix, accesses);
  } else {
    add_vector(spec, std::get<Vector>(instruction.fields), accesses);
  }
}

std::vector<Access> footprint(const Hardware& hardware, const Instruction& instruction) {
  std::vector<Access> accesses;
  accesses.reserve(6);
  footprint(hardware, instruction, accesses);
  return accesses;
}

}  // namespace systola::isa
