// A program for the NPU's devices, compiled or loaded.
#pragma once

#include <memory>
#include <string>

#include "runtime/backend.h"

namespace systola::runtime {

std::unique_ptr<Backend> compile_for_npu(PlacedGraph model, const isa::Hardware& hardware,
                                         const Options& options);
// Refuses those that a stored program cannot take.
void apply_run_options(StagedProgram& program, const NpuTarget& target);
std::unique_ptr<Backend> load_for_npu(StagedProgram program, const std::string& name,
                                      const NpuTarget& target);
int64_t program_macs(const isa::Program& program);

}  // namespace systola::runtime
