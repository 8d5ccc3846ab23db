#include "simulator/cost/energy.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "isa/derived.h"
#include "isa/hardware_state.h"
#include "isa/semantics/semantics.h"
#include "simulator/cost/logic.h"
#include "simulator/sram_traffic.h"

namespace systola::sim {
namespace {

using isa::Reduction;
using isa::Source;
using Table = Technology::State;

template <class... Counts>
double product(Counts... counts) {
  return (static_cast<double>(counts) * ...);
}

// A power law between the table's sizes and beyond the largest. Nothing is known below the
// smallest, so a smaller array gains nothing.
double sram_byte_pj(const Table& table, int64_t array_bytes) {
  const double kib = std::max(static_cast<double>(array_bytes) / 1024, 8.0);
  const auto along = [&](double from_kib, double from_pj, double to_kib, double to_pj) {
    return from_pj *
           std::pow(to_pj / from_pj, std::log(kib / from_kib) / std::log(to_kib / from_kib));
  };
  const double word_pj = kib <= 32 ? along(8, table.sram_8kib_pj, 32, table.sram_32kib_pj)
                                   : along(32, table.sram_32kib_pj, 1024, table.sram_1mib_pj);
  return word_pj / 8;
}

double unit_pj(const Table& table, std::string_view kind) {
  if (kind == "adder") return table.float32_add_pj;
  if (kind == "multiplier") return table.float32_multiply_pj;
  if (kind == "table") return table.float32_table_pj;
  SYSTOLA_ASSERT(kind == "alu");
  return table.float32_compare_pj;
}

double count_weight_tiles(const isa::Hardware& hardware, const isa::InstructionSpec& spec,
                          const isa::Matrix& matrix) {
  const double tiles =
      product(matrix.batches, ceil_div(matrix.channels, hardware.tile_channels(spec.semantics)));
  if (code_of(spec.semantics).matrix->slides) return tiles;
  const isa::Config& config = hardware.config();
  const int64_t factor = code_of(spec.semantics).matrix->sparse ? config.sparse_factor : 1;
  return product(tiles, count_taps(matrix.data), ceil_div(matrix.depth, factor * config.rows));
}

bool reads(const isa::InstructionSpec& spec, const isa::Vector& vector, Source source) {
  return count_operands(spec, vector, source) > 0;
}

}  // namespace

EnergyModel::EnergyModel(const isa::Hardware& hardware, const isa::LanePlan& plan,
                         const Technology& technology)
    : hardware_(hardware),
      table_(technology.state()),
      // A bank is two arrays, of even and of odd lines.
      scratchpad_byte_pj_(sram_byte_pj(table_, hardware.config().bank_bytes / 2)),
      accumulator_byte_pj_(sram_byte_pj(
          table_, hardware.config().accumulator_bank_rows * hardware.config().cols * 4)),
      expression_pj_(hardware.state().operations.size()) {
  for (const isa::LaneRoute& route : plan.routes) {
    expression_pj_[route.spec->opcode] = route_register_bits(plan, route) * table_.lane_bit_pj;
    for (const auto& [unit, setting] : route.settings) {
      expression_pj_[route.spec->opcode] += unit_pj(table_, plan.units[unit].kind.name);
    }
  }
}

Energy EnergyModel::of(const isa::Instruction& instruction) const {
  const isa::InstructionSpec& spec = hardware_.spec(instruction);
  Energy energy;
  if (instruction.is_skipped) return energy;
  if (const auto* matrix = std::get_if<isa::Matrix>(&instruction.fields)) {
    energy.array_mj = kMillijoulesPerPicojoule * count_weight_tiles(hardware_, spec, *matrix) *
                      tile_pj(spec, *matrix);
  } else if (const auto* vector = std::get_if<isa::Vector>(&instruction.fields)) {
    energy.lanes_mj = kMillijoulesPerPicojoule * lanes_pj(spec, *vector);
  }
  const SramTraffic traffic = sram_traffic(hardware_, instruction);
  const double accumulator_bytes = product(traffic.accumulator_bytes);
  const double scratchpad_bytes =
      product(traffic.read_bytes) + product(traffic.write_bytes) - accumulator_bytes;
  energy.sram_mj = kMillijoulesPerPicojoule * (scratchpad_bytes * scratchpad_byte_pj_ +
                                               accumulator_bytes * accumulator_byte_pj_);
  return energy;
}

// Every cell multiplies and adds for every position of a tile, however little of it is filled.
double EnergyModel::tile_pj(const isa::InstructionSpec& spec, const isa::Matrix& matrix) const {
  const isa::Config& config = hardware_.config();
  const double cells = product(config.rows, config.cols);
  const double cells_pj = cells * (table_.int8_multiply_pj + table_.int32_add_pj);
  const double row_pj = product(config.cols, table_.int32_add_pj);  // in the accumulator
  const double position_pj = cells_pj + row_pj;
  double weights_pj = cells * kArrayOperandBits * table_.register_bit_pj;
  if (config.dataflow != isa::Dataflow::weight) {
    const int64_t positions = count_positions(matrix.data);
    const int64_t blocks = ceil_div(positions, config.block_positions());
    const double products_pj = product(blocks, config.block_positions(), cells_pj);
    // A tile has its share of what is done once for a whole sum, or once for all channels.
    if (config.dataflow == isa::Dataflow::output) {
      return products_pj +
             product(positions, row_pj) /
                 product(count_taps(matrix.data), ceil_div(matrix.depth, config.rows));
    }
    const bool shares_data = !code_of(spec.semantics).matrix->per_channel;
    return products_pj + product(positions, row_pj) +
           product(blocks, weights_pj) /
               product(shares_data ? ceil_div(matrix.channels, config.cols) : 1);
  }
  // A code times its factor is about as large a multiplier as a cell's.
  if (code_of(spec.semantics).matrix->nibbles) weights_pj += cells * table_.int8_multiply_pj;
  const isa::Window& window = matrix.data;
  if (code_of(spec.semantics).matrix->sparse) {
    weights_pj += product(count_positions(window), cells, config.sparse_factor, kArrayOperandBits,
                          table_.register_bit_pj);
  }
  if (!code_of(spec.semantics).matrix->slides)
    return product(count_positions(window), position_pj) + weights_pj;
  // In each line buffer one pixel is written, and those that have left it move on.
  const double lines_pj =
      product(std::min(config.rows, config.cols), config.depthwise_taps_y - 1,
              1 + config.depthwise_taps_x, kArrayOperandBits, table_.register_bit_pj);
  return product(window.out_height + window.taps_y - 1, window.out_width + window.taps_x - 1,
                 position_pj + lines_pj) +
         weights_pj;
}

double EnergyModel::lanes_pj(const isa::InstructionSpec& spec, const isa::Vector& vector) const {
  const bool keeps_int32 = copies_int32(spec, vector);
  const auto conversion_pj = [&](DType type) {
    return type == DType::f32 || keeps_int32 ? 0 : table_.float32_convert_pj;
  };

  double term_pj = expression_pj_[spec.opcode];
  double result_pj = conversion_pj(vector.result.type);
  if (reads(spec, vector, Source::first)) term_pj += conversion_pj(first_stream_type(vector));
  if (reads(spec, vector, Source::second)) term_pj += conversion_pj(vector.second.type);
  if (vector.has_bias) term_pj += table_.int32_add_pj;
  if (spec.reduction == Reduction::max) term_pj += table_.float32_compare_pj;
  if (spec.reduction == Reduction::sum) {
    // A sum is kept in 64 bits of fixed point.
    term_pj += table_.float32_convert_pj + 2 * table_.int32_add_pj;
    result_pj += table_.float32_convert_pj;
  }
  const int64_t results = vector.suspend ? 0 : result_channels(vector);
  return product(
      count_positions(vector.first),
      product(count_taps(vector.first), vector.channels, term_pj) + product(results, result_pj));
}

}  // namespace systola::sim
