// Instructions as the bits that the NPU fetches. A `word` has `Config::instruction_bytes` bytes.
#pragma once

#include <cstddef>
#include <span>

#include "isa/hardware.h"

namespace systola::isa {

// Refuses, by its name, a member that its field cannot hold.
void check_encodable(const Hardware& hardware, const Instruction& instruction);
// Refuses the same, so nothing is ever truncated.
void encode(const Hardware& hardware, const Instruction& instruction, std::span<std::byte> word);
// Refuses a word that `encode` cannot have written.
Instruction decode(const Hardware& hardware, std::span<const std::byte> word);

// The same for instructions that follow one another. A refusal gives the instruction's number.
std::string encode_all(const Hardware& hardware, std::span<const Instruction> instructions);
std::vector<Instruction> decode_all(const Hardware& hardware, std::string_view words);

}  // namespace systola::isa
