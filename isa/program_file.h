// The binary, versioned and checksummed file that holds a program.
#pragma once

#include <filesystem>

#include "isa/program.h"

namespace systola::isa {

// Whether the file starts as a program does.
bool is_program_file(const std::filesystem::path& path);
Program load_program(const std::filesystem::path& path);
void save_program(const Program& program, const std::filesystem::path& path);

}  // namespace systola::isa
