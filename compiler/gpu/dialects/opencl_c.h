// Prints the emitter's LLVM IR as OpenCL C 1.2, which is the one form that every device takes. So
// an operation has the same definition here as on the CPU and in PTX.
#pragma once

#include <string>

namespace llvm {
class Module;
}

namespace systola::gpu {

constexpr const char* kThreadsAttribute = "systola-threads";  // of a kernel's block
constexpr const char* kBarrier = "systola.barrier";

std::string to_opencl_c(const llvm::Module& module);

}  // namespace systola::gpu
