// The things that can run a model or a program.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/graph/graph.h"
#include "core/progress.h"
#include "isa/program.h"
#include "simulator/timeline.h"

namespace systola::runtime {

enum class DeviceKind : uint8_t { reference, functional, systemc };
std::string_view name_of(DeviceKind kind);
DeviceKind device_named(const std::string& name);

struct Inference {
  std::vector<Tensor> outputs;
  std::optional<sim::Timeline> timeline;  // from a device that has cycles
};

class Device {
 public:
  virtual ~Device() = default;
  // Inputs and outputs have the model's order, shapes and types.
  virtual Inference run(std::span<const Tensor> inputs, const Progress& progress) = 0;
};

// The graph or the program must outlive its device, and a program must have passed `isa::check`.
std::unique_ptr<Device> open_reference(const graph::Graph& graph);
std::unique_ptr<Device> open_simulator(DeviceKind kind, const isa::Program& program);
// Takes no inputs and gives no outputs.
std::unique_ptr<Device> open_timer(const isa::Program& program);

}  // namespace systola::runtime
