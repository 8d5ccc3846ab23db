// What a workload keeps of a model for one family of devices. Each family has a folder.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/cpu/compile.h"
#include "runtime/inputs/samples.h"
#include "runtime/kernels/kernel_program.h"
#include "runtime/options.h"
#include "runtime/stage_writer.h"
#include "runtime/stages/host_work.h"
#include "runtime/stages/stage_chain.h"

namespace systola::runtime {

// The model as its users see it.
struct Outline {
  std::vector<InputSpec> inputs;
  std::vector<std::string> output_names;
  int64_t macs = 0;
};
Outline outline_of(const graph::Graph& graph);
Outline outline_of(const PlacedGraph& model);
Outline outline_of(const loops::Plan& plan);

// What the reports say of a device that launches generated kernels.
struct KernelFacts {
  std::string processor;
  std::optional<int> threads;  // of the CPU
  bool quantized = false;
  bool float16 = false;
  std::vector<const loops::Plan*> plans;  // in the order in which they run
};
// The threads that generate code.
int compile_jobs();

class Backend {
 public:
  virtual ~Backend() = default;

  const Outline& outline() const { return outline_; }
  // Empty unless part of the model is placed on the host.
  const std::vector<Stage>& stages() const { return stages_; }
  // The back end must outlive the device.
  virtual std::unique_ptr<Device> open(DeviceKind kind, const SimulatorOptions& options) const = 0;
  // For the reports of one run: its stages as they ran, end to end. It cannot be opened.
  std::unique_ptr<Backend> along(const Route& route) const;
  // What `compile` writes.
  virtual std::string program_bytes() const { refuse("the reference has no program to write"); }

  virtual const isa::Program* npu_program() const { return nullptr; }
  // With all its entry points, where `npu_program` is one run of it.
  virtual const isa::Program* stored_program() const { return npu_program(); }
  virtual const cpu::Program* cpu_program() const { return nullptr; }
  virtual std::optional<KernelFacts> kernel_facts() const { return std::nullopt; }

 protected:
  Backend(Outline outline, std::vector<Stage> stages)
      : outline_(std::move(outline)), stages_(std::move(stages)) {}

  // Stages that have no program run on the reference interpreter.
  std::unique_ptr<Device> open_staged(DeviceKind kind, const SimulatorOptions& options) const;
  std::unique_ptr<Device> chain(DeviceKind kind, std::vector<Link> links,
                                const SimulatorOptions& options) const;

 private:
  Outline outline_;
  std::vector<Stage> stages_;
};

std::unique_ptr<Backend> reference_backend(PlacedGraph model);

}  // namespace systola::runtime
