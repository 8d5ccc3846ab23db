// The file that holds a CPU program: its target, its machine code and its plan.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/cpu/compile.h"

namespace systola::runtime {

// The code, and what it alone does not tell of how it was compiled.
struct CpuProgram {
  cpu::Program code;
  bool quantized = false;
  bool float16 = false;
  std::vector<DType> stored_inputs;  // if it is quantised: the types that its inputs must fit
};

// Whether the file starts as a CPU program does.
bool is_cpu_program_file(const std::filesystem::path& path);
bool is_cpu_program(std::string_view bytes);
// For commands that take only the NPU's programs.
void refuse_cpu_program(const std::filesystem::path& path);

std::string cpu_program_bytes(const CpuProgram& program);
// These refuse a damaged file and a plan that is out of bounds. Nothing can vouch for the code.
CpuProgram parse_cpu_program(std::string_view bytes);
CpuProgram load_cpu_program(const std::filesystem::path& path);

// "znver3 (x86_64-pc-linux-gnu), 256-bit vectors"
std::string target_text(const cpu::Target& target);

}  // namespace systola::runtime
