#include "runtime/device.h"

#include <algorithm>

#include "compiler/graph/interpreter.h"
#include "core/text.h"
#include "runtime/driver.h"
#include "simulator/functional/functional.h"
#include "simulator/systemc/systemc_model.h"

namespace systola::runtime {
namespace {

class Reference : public Device {
 public:
  explicit Reference(const graph::Graph& graph) : graph_(graph), interpreter_(graph) {}

  Inference run(std::span<const Tensor> inputs, const Progress& /*progress*/) override {
    // A quantised graph narrows integers, and must refuse what the driver would.
    for (size_t i = 0; i < inputs.size(); ++i) {
      const graph::Port& port = graph_.inputs[i];
      narrowed(inputs[i], graph_[port.node].type.dtype, port.name);
    }
    return {interpreter_.run(inputs)};
  }

 private:
  const graph::Graph& graph_;
  graph::Interpreter interpreter_;
};

class Simulator : public Device {
 public:
  Simulator(DeviceKind kind, const isa::Program& program) : kind_(kind), program_(program) {}

  Inference run(std::span<const Tensor> inputs, const Progress& progress) override {
    sim::Dram dram(program_);
    for (size_t i = 0; i < inputs.size(); ++i)
      write_input(program_.inputs[i], inputs[i], dram.bytes());
    Inference inference;
    if (kind_ == DeviceKind::systemc) {
      inference.timeline = sim::run_systemc(program_, &dram, progress);
    } else {
      sim::run_functional(program_, dram, progress);
    }
    for (const isa::Binding& output : program_.outputs) {
      inference.outputs.push_back(read_output(output, dram.bytes()));
    }
    return inference;
  }

 private:
  DeviceKind kind_;
  const isa::Program& program_;
};

class Timer : public Device {
 public:
  explicit Timer(const isa::Program& program) : program_(program) {}

  Inference run(std::span<const Tensor> /*inputs*/, const Progress& progress) override {
    return {.timeline = sim::run_systemc(program_, nullptr, progress)};
  }

 private:
  const isa::Program& program_;
};

const std::vector<std::string>& device_names() {
  static const std::vector<std::string> names{"reference", "functional", "systemc"};
  return names;
}

}  // namespace

std::string_view name_of(DeviceKind kind) {
  return device_names()[static_cast<size_t>(kind)];
}

DeviceKind device_named(const std::string& name) {
  const std::vector<std::string>& names = device_names();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    refuse("this version has no device '{}', only {}{}", name, join(names),
           suggestion(name, names));
  }
  return static_cast<DeviceKind>(found - names.begin());
}

std::unique_ptr<Device> open_reference(const graph::Graph& graph) {
  return std::make_unique<Reference>(graph);
}

std::unique_ptr<Device> open_simulator(DeviceKind kind, const isa::Program& program) {
  return std::make_unique<Simulator>(kind, program);
}

std::unique_ptr<Device> open_timer(const isa::Program& program) {
  return std::make_unique<Timer>(program);
}

}  // namespace systola::runtime
