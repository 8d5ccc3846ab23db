// The binary, versioned and checksummed file that holds a program.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "isa/program.h"

namespace systola::isa {

// Whether the file starts as a program does.
bool is_program_file(const std::filesystem::path& path);
// Refuses a damaged file, but takes a program that faults or races: `check` it before it runs.
Program load_program(const std::filesystem::path& path);
void save_program(const Program& program, const std::filesystem::path& path);

// The same in memory. `file_name` is for messages.
std::string program_bytes(const Program& program);
Program parse_program(std::string_view bytes, const std::string& file_name);

}  // namespace systola::isa
