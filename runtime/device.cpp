#include "runtime/device.h"

#include <algorithm>
#include <mutex>

#include "compiler/graph/interpreter.h"
#include "core/text.h"
#include "runtime/npu/driver.h"
#include "simulator/functional/functional.h"
#include "simulator/systemc/systemc_model.h"
#include "simulator/verilator/rtl_model.h"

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
    const std::lock_guard lock(mutex_);
    return {interpreter_.run(inputs)};
  }

 private:
  const graph::Graph& graph_;
  graph::Interpreter interpreter_;
  std::mutex mutex_;  // the CPU's device runs host stages from any thread
};

class Simulator : public Device {
 public:
  Simulator(DeviceKind kind, const isa::Program& program, const SimulatorOptions& options)
      : kind_(kind), program_(program), options_(options) {
    if (kind == DeviceKind::rtl) {
      rtl_ = &sim::load_rtl(program.hardware, sim::wave_format_of(options.waves), options.announce);
    }
  }

  Inference run(std::span<const Tensor> inputs, const Progress& progress) override {
    const std::shared_ptr<sim::Dram> memory =
        options_.memory ? options_.memory : memory_for(kind_, program_, options_.timing_only);
    if (options_.timing_only) return {.timeline = run_without_values(memory.get(), progress)};
    sim::Dram& dram = *memory;
    for (size_t i = 0; i < inputs.size(); ++i)
      write_input(program_.inputs[i], inputs[i], dram.bytes());
    std::optional<sim::WriteLog> log;
    if (const auto& [enabled, kept_index, earlier] = options_.logging; enabled)
      log.emplace(program_, kept_index - (earlier ? *earlier : 0));
    sim::WriteLog* writes = log ? &*log : nullptr;

    Inference inference;
    if (kind_ == DeviceKind::rtl) {
      inference.timeline = run_rtl(dram, progress, writes);
    } else if (kind_ == DeviceKind::systemc) {
      inference.timeline = sim::run_systemc(program_, &dram, progress, writes);
    } else {
      sim::run_functional(program_, dram, progress, writes);
    }
    for (const isa::Binding& output : program_.outputs) {
      inference.outputs.push_back(read_output(output, dram.bytes()));
    }
    if (log) inference.writes = std::move(*log).finish();
    return inference;
  }

 private:
  sim::Timeline run_rtl(sim::Dram& dram, const Progress& progress, sim::WriteLog* writes) const {
    const sim::RtlOptions options{.progress = progress, .waves = options_.waves, .writes = writes};
    return sim::RtlNpu(*rtl_, options).run(program_, dram, options);
  }

  // Hardware always computes, so the RTL is given zeros. No value changes a cycle, though one
  // that becomes an index can still be out of range.
  sim::Timeline run_without_values(sim::Dram* dram, const Progress& progress) const {
    if (kind_ != DeviceKind::rtl) return sim::run_systemc(program_, nullptr, progress);
    try {
      return run_rtl(*dram, progress, nullptr);
    } catch (const ProgramFault& fault) {
      refuse("--timing-only gives the RTL zeros, and this program needs its real values: {}",
             fault.what());
    }
  }

  DeviceKind kind_;
  const isa::Program& program_;
  SimulatorOptions options_;
  const sim::RtlFunctions* rtl_ = nullptr;
};

const std::vector<std::string>& device_names() {
  static const std::vector<std::string> names{"reference", "functional", "systemc", "rtl",
                                              "cpu",       "gpu",        "ptx-sim", "opencl"};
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
    refuse(
        "there is no device '{}', only {}{}", name, join(names),
        name == "npu" ? "; the NPU is 'systemc', 'rtl' or 'functional'" : suggestion(name, names));
  }
  return static_cast<DeviceKind>(found - names.begin());
}

bool is_npu(DeviceKind kind) {
  return kind == DeviceKind::functional || kind == DeviceKind::systemc || kind == DeviceKind::rtl;
}

bool has_gpu_times(DeviceKind kind) {
  return kind == DeviceKind::gpu || kind == DeviceKind::opencl;
}

bool is_gpu(DeviceKind kind) {
  return has_gpu_times(kind) || kind == DeviceKind::ptx_sim;
}

std::string_view family_name(DeviceKind kind) {
  return is_npu(kind) ? "NPU" : is_gpu(kind) ? "GPU" : "CPU";
}

bool counts_cycles(DeviceKind kind) {
  return kind == DeviceKind::systemc || kind == DeviceKind::rtl;
}

void require_cycles(DeviceKind kind, std::string_view option) {
  if (!counts_cycles(kind)) {
    refuse("{} needs a device that counts cycles, and '{}' does not", option, name_of(kind));
  }
}

std::shared_ptr<sim::Dram> memory_for(DeviceKind kind, const isa::Program& program,
                                      bool timing_only) {
  if (!timing_only) return std::make_shared<sim::Dram>(program);
  if (kind != DeviceKind::rtl) return nullptr;
  return std::make_shared<sim::Dram>(sim::Dram::with_code_only(program));
}

std::unique_ptr<Device> open_reference(const graph::Graph& graph) {
  return std::make_unique<Reference>(graph);
}

std::unique_ptr<Device> open_simulator(DeviceKind kind, const isa::Program& program,
                                       const SimulatorOptions& options) {
  return std::make_unique<Simulator>(kind, program, options);
}

std::unique_ptr<Device> open_timer(const isa::Program& program) {
  return open_simulator(DeviceKind::systemc, program, {.timing_only = true});
}

}  // namespace systola::runtime
