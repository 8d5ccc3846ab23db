// The file that holds a GPU program: its target, its module and its plan.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "compiler/gpu/program.h"
#include "runtime/kernels/kernel_program.h"

namespace systola::runtime {

using GpuProgram = KernelProgram<gpu::Program>;

// Whether the file starts as a GPU program does.
bool is_gpu_program_file(const std::filesystem::path& path);
bool is_opencl_program_file(const std::filesystem::path& path);
bool is_gpu_program(std::string_view bytes);

std::string gpu_program_bytes(const GpuProgram& program);
// These refuse a damaged file, a plan that is out of bounds, and launches that do not fit the PTX.
GpuProgram parse_gpu_program(std::string_view bytes);
GpuProgram load_gpu_program(const std::filesystem::path& path);

// "PTX for sm_75"
std::string target_text(const gpu::Program& program);

}  // namespace systola::runtime
