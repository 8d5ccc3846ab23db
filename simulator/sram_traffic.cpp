#include "simulator/sram_traffic.h"

#include <initializer_list>
#include <numeric>

#include "core/arithmetic.h"
#include "isa/derived.h"
#include "isa/hardware_state.h"

namespace systola::sim {
namespace {

using isa::checked_product;
using isa::Source;

constexpr int64_t kWordBytes = 4;

int64_t sum(std::initializer_list<int64_t> terms) {
  return std::accumulate(terms.begin(), terms.end(), int64_t{0}, checked_add);
}

SramTraffic traffic_of(const isa::AccessPattern& pattern, const isa::Slots& slots) {
  SramTraffic traffic;
  for (const isa::OperandPattern& operand : pattern.operands) {
    if (operand.space == isa::Space::dram) continue;
    const int64_t read = operand.read_bytes ? operand.read_bytes->evaluate(slots) : 0;
    const int64_t written = operand.written_bytes ? operand.written_bytes->evaluate(slots) : 0;
    traffic.read_bytes = checked_add(traffic.read_bytes, read);
    traffic.write_bytes = checked_add(traffic.write_bytes, written);
    if (operand.space == isa::Space::accumulator)
      traffic.accumulator_bytes = checked_add(read, written);
  }
  return traffic;
}

SramTraffic traffic_of(const isa::Hardware& hardware, const isa::InstructionSpec& spec,
                       const isa::Vector& vector) {
  const auto count = [&](Source source) { return count_operands(spec, vector, source); };
  const int64_t rows = count_positions(vector.first);
  const int64_t steps = checked_product({rows, count_taps(vector.first)});
  const int64_t channels = vector.channels;

  int64_t first = 0;
  if (count(Source::first) > 0) {
    first = checked_product({steps, channels, size_bytes(first_stream_type(vector))});
  }
  int64_t second = 0;
  if (count(Source::second) > 0) {
    const int64_t per_step =
        vector.second_broadcast ? ceil_div(channels, hardware.lanes(spec)) : channels;
    second = checked_product({steps, per_step, size_bytes(vector.second.type)});
  }
  const bool rows_outermost = vector.across_channels || count(Source::row) > 0;
  const int64_t per_channel = checked_product({count(Source::channel) + (vector.has_bias ? 1 : 0),
                                               channels, rows_outermost ? rows : 1, kWordBytes});
  const int64_t per_row = checked_product({count(Source::row), rows, kWordBytes});

  const int64_t results = vector.suspend ? 0 : result_channels(vector);
  return {.read_bytes = sum({first, second, per_channel, per_row}),
          .write_bytes = checked_product({rows, results, size_bytes(vector.result.type)}),
          .accumulator_bytes = vector.from_accumulator ? first : 0};
}

}  // namespace

SramTraffic sram_traffic(const isa::Hardware& hardware, const isa::Instruction& instruction) {
  const isa::InstructionSpec& spec = hardware.spec(instruction);
  if (instruction.is_skipped) return {};
  if (const auto* vector = std::get_if<isa::Vector>(&instruction.fields)) {
    return traffic_of(hardware, spec, *vector);
  }
  return traffic_of(hardware.state().access_pattern(spec.semantics), to_slots(instruction));
}

}  // namespace systola::sim
