// Programs as text. Assembling a disassembly gives the same program file, byte for byte.
#pragma once

#include <string>
#include <string_view>

#include "isa/program/program.h"

namespace systola::isa {

constexpr int kAssemblyVersion = 2;

// One line, without its end.
std::string instruction_text(const Hardware& hardware, const Instruction& instruction);
// Without `with_contents`, the text is for reading: constants have sizes but no bytes, so it
// assembles to a timing-only program.
std::string disassemble(const Program& program, bool with_contents = true);
// `file_name` is for messages, which also give the line. The program is not yet checked.
Program assemble(std::string_view text, const std::string& file_name);

}  // namespace systola::isa
