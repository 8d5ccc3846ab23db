// The launch interface: one module of kernels and its memory, on a device or in the simulator.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/gpu/program.h"
#include "simulator/ptx/ptx.h"

namespace systola::runtime {

struct KernelCall {
  std::string symbol;
  int64_t blocks = 1;
  int threads = 1;
  std::vector<uint64_t> parameters;
};

// A GPU gives times, and the simulator counts.
struct Replay {
  double seconds = 0;
  std::vector<double> call_seconds;  // only if asked for
  std::vector<sim::ptx::Counts> call_counts;
};

// Any thread may use it, one at a time. A function's work is complete when it returns.
class GpuMachine {
 public:
  virtual ~GpuMachine() = default;

  virtual bool is_simulated() const = 0;

  // The memory lasts as long as the machine. No size is zero.
  virtual uint64_t allocate(int64_t size_bytes) = 0;
  virtual void upload(uint64_t address, std::span<const std::byte> bytes) = 0;
  virtual void download(uint64_t address, std::span<std::byte> bytes) = 0;

  // Gives the number by which to replay these calls, of which there is at least one.
  virtual size_t record(std::vector<KernelCall> calls) = 0;
  // Timing each call slows the whole. A kernel that breaks a rule gives a ProgramFault.
  virtual Replay replay(size_t recording, bool time_each_call) = 0;
};

// simulated_machine.cpp
std::unique_ptr<GpuMachine> open_simulated_machine(const std::string& ptx);

// cuda_machine.cpp. The GPU is the first that CUDA_VISIBLE_DEVICES leaves.
struct GpuFacts {
  std::string name;
  int arch = 0;            // 90 for sm_90
  int driver_version = 0;  // 12040 for CUDA 12.4
};
// Refuses, with the reason, if there is no GPU that can run our programs.
GpuFacts find_gpu();
// "NVIDIA H100 PCIe (sm_90), CUDA 12.4"
std::string gpu_text(const GpuFacts& gpu);
std::unique_ptr<GpuMachine> open_cuda_machine(const std::string& ptx, int arch);

// opencl_machine.cpp. These refuse, with the reason, if there is no device.
// "gfx1100, a GPU, by AMD Accelerated Parallel Processing"
std::string opencl_device_text();
std::unique_ptr<GpuMachine> open_opencl_machine(const std::string& source);

// Of the real device that runs such a program, which is not AMD's code object.
inline std::string device_text(const gpu::Target& target) {
  return target.dialect == gpu::Dialect::opencl ? opencl_device_text() : gpu_text(find_gpu());
}
inline std::unique_ptr<GpuMachine> open_machine(const gpu::Program& code) {
  return code.target.dialect == gpu::Dialect::opencl
             ? open_opencl_machine(code.module)
             : open_cuda_machine(code.module, code.target.arch);
}

}  // namespace systola::runtime
