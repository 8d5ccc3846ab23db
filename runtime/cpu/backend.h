// Programs for the CPU, compiled or loaded, and the device that runs one.
#pragma once

#include <memory>
#include <string>

#include "runtime/backend.h"
#include "runtime/cpu/program_file.h"

namespace systola::runtime {

// The hardware's key in a tuning file.
std::string tuning_key(const cpu::Target& target, int threads);
cpu::Target cpu_target_for(const CpuTarget& asked, const Options& options);
std::unique_ptr<Backend> compile_for_cpu(PlacedGraph model, const cpu::Target& target,
                                         const Options& options);
std::unique_ptr<Backend> load_for_cpu(CpuProgram program, const std::string& name,
                                      const CpuTarget& asked);

}  // namespace systola::runtime
