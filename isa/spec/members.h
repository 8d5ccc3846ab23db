// Ties the ISA file's field names to the members of a decoded instruction, by seeing every
// instruction as a row of numbered integers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "isa/instruction.h"

namespace systola::isa {

// The values that the simulators expect in a member, whatever an ISA file says.
enum class Domain : uint8_t { natural, positive, integer, flag, dtype, source, affine_field };

struct Member {
  std::string name;
  Domain domain = Domain::natural;
  int64_t initial = 0;
};

constexpr int kMaxSlots = 72;
using Slots = std::array<int64_t, kMaxSlots>;

// By slot. The opcode, the waits and the affines come first in every format.
const std::vector<Member>& members(Format format);
// Slots beyond the format's members are left unset.
Slots to_slots(const Instruction& instruction);
Instruction from_slots(Format format, const Slots& slots);

std::string_view name_of(Source source);
std::string_view name_of(AffineField field);
// The value of an enumerated member, by its name.
std::optional<int64_t> enumerator_named(Domain domain, std::string_view name);

}  // namespace systola::isa
