// The things that can run a model or a program.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/graph/graph.h"
#include "core/progress.h"
#include "isa/program/program.h"
#include "runtime/figures/timings.h"
#include "runtime/stages/route.h"
#include "simulator/memory/dram.h"
#include "simulator/ptx/ptx.h"
#include "simulator/timeline.h"
#include "simulator/verilator/library.h"
#include "simulator/write_log.h"

namespace systola::runtime {

enum class DeviceKind : uint8_t { reference, functional, systemc, rtl, cpu, gpu, ptx_sim, opencl };
std::string_view name_of(DeviceKind kind);
DeviceKind device_named(const std::string& name);
bool is_npu(DeviceKind kind);
// Of the GPU's kernels: NVIDIA's, its simulator, or any by OpenCL.
bool is_gpu(DeviceKind kind);
// Those of them that are not simulated.
bool has_gpu_times(DeviceKind kind);
// "NPU", "CPU" or "GPU", of any device but the reference.
std::string_view family_name(DeviceKind kind);
bool counts_cycles(DeviceKind kind);
// Refuses `option` on a device that does not count cycles.
void require_cycles(DeviceKind kind, std::string_view option);

struct Inference {
  std::vector<Tensor> outputs;
  std::optional<sim::Timeline> timeline;        // from a device that has cycles
  std::optional<sim::Writes> writes;            // from a simulator that was asked to log them
  std::vector<double> launch_seconds;           // from the CPU, and from a GPU with `time_kernels`
  std::vector<sim::ptx::Counts> launch_counts;  // from the PTX simulator
  std::optional<GpuTimes> gpu_times;            // from a GPU, and never from its simulator
  std::optional<Route> route;                   // from stages whose work depends on the input
};

struct WriteLogging {
  bool enabled = false;
  int64_t kept_index = -1;  // see sim::WriteLog
  // Of a stage: the instructions that have run before it, from which that index counts.
  std::shared_ptr<int64_t> earlier;
};

struct SimulatorOptions {
  bool timing_only = false;   // it takes no inputs and gives no outputs
  bool time_kernels = false;  // on a GPU, where that slows the whole
  WriteLogging logging;
  std::optional<std::filesystem::path> waves;  // of the RTL's latest inference
  sim::Announce announce;
  // Of the NPU: DRAM that is ready, and outlasts a run. Otherwise each run has its own.
  std::shared_ptr<sim::Dram> memory;
  // Of the other devices: so many of the last inputs are a state, which a run changes in place.
  size_t state_inputs = 0;
  // Of stages. For timing only, the route to take in place of the longest.
  std::optional<Route> route;
  std::function<void(size_t stage, std::span<const Tensor> inputs)> on_visit;
};

class Device {
 public:
  virtual ~Device() = default;
  // Inputs and outputs have the model's order, shapes and types.
  virtual Inference run(std::span<const Tensor> inputs, const Progress& progress) = 0;
  // Forgets the state that earlier runs have left.
  virtual void reset() {}
  // Of a stream, by the name of the state's input.
  virtual Tensor state(const std::string& name, const TensorType& /*type*/) const {
    throw InternalError("this device keeps no " + name);
  }
  virtual void set_state(const std::string& name, const Tensor& /*value*/) {
    throw InternalError("this device keeps no " + name);
  }
  // A device with memory of its own takes the state only at its first run, and keeps it. This hands
  // it back, so that the next run takes it afresh.
  virtual void write_back(std::span<Tensor> /*state*/) {}
};

// For `SimulatorOptions::memory`. Null if the device needs none.
std::shared_ptr<sim::Dram> memory_for(DeviceKind kind, const isa::Program& program,
                                      bool timing_only);

// The graph or the program must outlive its device, and a program must have passed `isa::check`.
std::unique_ptr<Device> open_reference(const graph::Graph& graph);
// The RTL is built here if need be, so that no inference waits for that.
std::unique_ptr<Device> open_simulator(DeviceKind kind, const isa::Program& program,
                                       const SimulatorOptions& options = {});
// SystemC, for timing only.
std::unique_ptr<Device> open_timer(const isa::Program& program);

}  // namespace systola::runtime
