#include "isa/footprint.h"

#include <algorithm>
#include <initializer_list>

#include "core/arithmetic.h"
#include "isa/derived.h"
#include "isa/hardware_state.h"

namespace systola::isa {
namespace {

struct Steps {
  int64_t count;
  int64_t stride;
};

void extend(Access& access, Steps loop) {
  const int64_t reach = checked_mul(loop.count - 1, loop.stride);
  int64_t& bound = reach < 0 ? access.begin : access.end;
  bound = checked_add(bound, reach);
}

// The bounds of a run of `size` that starts at `address` and moves under the loops.
Access access(std::string_view operand, Space space, bool writes, int64_t address, int64_t size,
              std::initializer_list<Steps> loops = {}) {
  Access result{operand, space, writes, address, checked_add(address, size)};
  for (const Steps& loop : loops) extend(result, loop);
  return result;
}

Access scratchpad_read(std::string_view operand, int64_t address, int64_t size,
                       std::initializer_list<Steps> loops = {}) {
  return access(operand, Space::scratchpad, false, address, size, loops);
}

int64_t positions(const Window& window) {
  return checked_mul(window.out_height, window.out_width);
}

void add_operands(const AccessPattern& pattern, const Slots& slots, std::vector<Access>& accesses) {
  for (const OperandPattern& operand : pattern.operands) {
    Access bounds = access(operand.name, operand.space, false, slots[operand.address_slot],
                           operand.size.evaluate(slots));
    for (const auto& [count, stride] : operand.loops) {
      extend(bounds, {count.evaluate(slots), stride.evaluate(slots)});
    }
    if (operand.read_bytes) accesses.push_back(bounds);
    bounds.writes = true;
    if (operand.written_bytes) accesses.push_back(bounds);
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
  if (instruction.is_skipped) return;
  const InstructionSpec& spec = hardware.spec(instruction);
  if (const auto* vector = std::get_if<Vector>(&instruction.fields)) {
    add_vector(spec, *vector, accesses);
  } else {
    add_operands(hardware.state().access_pattern(spec.semantics), to_slots(instruction), accesses);
  }
}

std::vector<Access> footprint(const Hardware& hardware, const Instruction& instruction) {
  std::vector<Access> accesses;
  accesses.reserve(6);
  footprint(hardware, instruction, accesses);
  return accesses;
}

}  // namespace systola::isa
