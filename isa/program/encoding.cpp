#include "isa/program/encoding.h"

#include <algorithm>

#include "core/text.h"
#include "isa/hardware_state.h"

namespace systola::isa {
namespace {

int64_t number_for(const Field& field, int64_t member) {
  if (field.values.empty()) {
    field.check_holds(member);
    return member;
  }
  const auto found = std::ranges::find(field.values, member);
  if (found == field.values.end()) refuse("{} must be one of {}", field.name, join(field.names));
  return found - field.values.begin();
}

void check_absent(const Operation& operation, const Slots& slots) {
  for (const int slot : operation.layout->absent_slots) {
    const Member& member = members(operation.layout->format)[slot];
    if (slots[slot] != member.initial) {
      refuse("{} has no field {}", operation.spec->name, member.name);
    }
  }
}

// A field and the bits before it in its first byte always fit in 64 bits.
void put_bits(const Field& field, int64_t number, std::span<std::byte> word) {
  const uint64_t mask = (uint64_t{1} << field.width_bits) - 1;
  uint64_t bits = (static_cast<uint64_t>(number) & mask) << (field.offset_bits % 8);
  for (size_t at = field.offset_bits / 8; bits != 0; ++at, bits >>= 8) {
    word[at] |= static_cast<std::byte>(bits & 0xff);
  }
}

int64_t get_bits(const Field& field, std::span<const std::byte> word) {
  uint64_t bits = 0;
  for (int at = (field.offset_bits + field.width_bits - 1) / 8; at >= field.offset_bits / 8; --at) {
    bits = bits << 8 | static_cast<uint64_t>(word[at]);
  }
  const int spare = 64 - field.width_bits;
  bits = bits >> (field.offset_bits % 8) << spare;
  return field.min < 0 ? static_cast<int64_t>(bits) >> spare : static_cast<int64_t>(bits >> spare);
}

bool clear_from(int first_bit, std::span<const std::byte> word) {
  for (size_t at = first_bit / 8; at < word.size(); ++at) {
    const int skipped = at == static_cast<size_t>(first_bit / 8) ? first_bit % 8 : 0;
    if ((word[at] >> skipped) != std::byte{0}) return false;
  }
  return true;
}

}  // namespace

void check_encodable(const Hardware& hardware, const Instruction& instruction) {
  const Operation& operation = hardware.state().operation(instruction);
  const Slots slots = to_slots(instruction);
  check_absent(operation, slots);
  for (const Field& field : operation.layout->fields) number_for(field, slots[field.slot]);
}

void encode(const Hardware& hardware, const Instruction& instruction, std::span<std::byte> word) {
  SYSTOLA_ASSERT(std::ssize(word) == hardware.config().instruction_bytes);
  const Operation& operation = hardware.state().operation(instruction);
  const Slots slots = to_slots(instruction);
  check_absent(operation, slots);
  std::ranges::fill(word, std::byte{0});
  for (const Field& field : operation.layout->fields) {
    put_bits(field, number_for(field, slots[field.slot]), word);
  }
}

Instruction decode(const Hardware& hardware, std::span<const std::byte> word) {
  SYSTOLA_ASSERT(std::ssize(word) == hardware.config().instruction_bytes);
  const Hardware::State& state = hardware.state();
  const int64_t opcode = get_bits(state.parameters.layouts.begin()->second.fields.front(), word);
  const Operation* operation = state.find(opcode);
  if (operation == nullptr) refuse("{} has no opcode {:#04x}", state.name, opcode);
  const FieldLayout& layout = *operation->layout;
  if (!clear_from(layout.width_bits, word)) {
    refuse("{} has bits set beyond its last field", operation->spec->name);
  }
  Slots slots{};
  for (const int slot : layout.absent_slots) slots[slot] = members(layout.format)[slot].initial;
  for (const Field& field : layout.fields) {
    const int64_t number = get_bits(field, word);
    field.check_holds(number);
    slots[field.slot] = field.values.empty() ? number : field.values[number];
  }
  return from_slots(layout.format, slots);
}

std::string encode_all(const Hardware& hardware, std::span<const Instruction> instructions) {
  const size_t word_bytes = hardware.config().instruction_bytes;
  std::string words(instructions.size() * word_bytes, '\0');
  for (size_t i = 0; i < instructions.size(); ++i) {
    try {
      encode(hardware, instructions[i],
             std::as_writable_bytes(std::span(words).subspan(i * word_bytes, word_bytes)));
    } catch (const InputError& error) {
      refuse("instruction {}: {}", i, error.what());
    }
  }
  return words;
}

std::vector<Instruction> decode_all(const Hardware& hardware, std::string_view words) {
  const size_t word_bytes = hardware.config().instruction_bytes;
  if (words.size() % word_bytes != 0) refuse("the code ends within an instruction");
  std::vector<Instruction> instructions;
  instructions.reserve(words.size() / word_bytes);
  for (; !words.empty(); words.remove_prefix(word_bytes)) {
    try {
      instructions.push_back(decode(hardware, std::as_bytes(std::span(words).first(word_bytes))));
    } catch (const InputError& error) {
      refuse("instruction {}: {}", instructions.size(), error.what());
    }
  }
  return instructions;
}

}  // namespace systola::isa
