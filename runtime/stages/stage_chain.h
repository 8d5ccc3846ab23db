// The device that runs a program's stages in turn, each on a device of its own.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "runtime/stages/stages.h"

namespace systola::runtime {

// A stage, opened on a device.
struct Link {
  std::unique_ptr<Device> device;
  bool on_host = false;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> lengths;  // its device takes them after the inputs, for timing too
  std::optional<graph::Jump> jump;
  int64_t host_cycles = 0;  // an estimate, if the device counts cycles
  size_t launches = 0;      // of the CPU or the GPU
};
Link link_of(const Stage& stage, std::unique_ptr<Device> device);

// An NPU stage that has arguments. The program must outlive the device.
std::unique_ptr<Device> open_cut_stage(DeviceKind kind, const isa::Program& program,
                                       const SimulatorOptions& options);

// Runs the links as their jumps say. Its timeline has the NPU's stages end to end, as they ran.
std::unique_ptr<Device> open_chain(DeviceKind kind, std::vector<Link> links,
                                   std::vector<std::string> input_names,
                                   std::vector<std::string> output_names,
                                   const SimulatorOptions& options);

}  // namespace systola::runtime
