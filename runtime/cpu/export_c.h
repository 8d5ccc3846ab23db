// Writes a CPU program as an object file, a C header and a weights file, which a C99 program links
// with only libc and libm. docs/ahead-of-time.md describes their interface.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "compiler/cpu/compile.h"

namespace systola::runtime {

// The nearest C identifier that starts with a letter.
std::string c_identifier(std::string_view text);

// Writes NAME.o, NAME.h and NAME.weights. `name` is such an identifier, and starts the C names too.
// The program was compiled with one job, so that it has one object.
void export_c(const cpu::Program& program, const std::filesystem::path& folder,
              const std::string& name);

}  // namespace systola::runtime
