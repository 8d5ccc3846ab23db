// Programs for the GPU, compiled or loaded, and the device that runs one there or in the simulator.
#pragma once

#include <memory>
#include <string>

#include "runtime/backend.h"
#include "runtime/gpu/program_file.h"

namespace systola::runtime {

gpu::Target find_gpu_target(const GpuTarget& asked, bool compile_only);
std::unique_ptr<Backend> compile_for_gpu(PlacedGraph model, const gpu::Target& target,
                                         const Options& options);
// Refuses code that this device could not run even if it were there.
void require_dialect(const gpu::Target& target, DeviceKind device);
std::unique_ptr<Backend> load_for_gpu(GpuProgram program, const std::string& name,
                                      const Options& options);

}  // namespace systola::runtime
