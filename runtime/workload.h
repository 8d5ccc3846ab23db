// A compiled model or a loaded program, with its inputs, ready to run.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/compile.h"
#include "runtime/given_options.h"
#include "runtime/npu/added_instructions.h"

namespace systola::runtime {

// For a compiled program, the device that runs it unless another is named. Nothing for other files.
std::optional<DeviceKind> device_of_program(const std::filesystem::path& file);
std::optional<GivenProgram> given_program(const std::filesystem::path& file);
std::optional<GivenProgram> given_program(const Source& source);

class Workload {
 public:
  // `file` is an ONNX model, which this compiles, or a program, which this checks.
  Workload(const std::filesystem::path& file, Options options);
  Workload(const std::filesystem::path& file, const GivenOptions& given)
      : Workload(file, resolve(given, given_program(file))) {}
  Workload(const Source& source, const GivenOptions& given);
  Workload(graph::Graph graph, Options options);

  const Options& options() const { return options_; }
  const Backend& backend() const { return *made_->backend; }
  // From now on `reported`, and the three after it, are those of a run that took this route. A copy
  // of a workload shares all else.
  void follow(const std::optional<Route>& route) {
    route_ = route ? backend().along(*route) : nullptr;
  }
  const Backend& reported() const { return route_ ? *route_ : backend(); }
  // Null but on the NPU's devices. With stages, it is their `whole`, which is only for reports.
  const isa::Program* program() const { return reported().npu_program(); }
  // Empty unless part of the model is placed on the host.
  const std::vector<Stage>& stages() const { return reported().stages(); }
  int64_t macs() const { return reported().outline().macs; }
  const std::vector<std::string>& output_names() const { return output_names_; }
  double compile_seconds() const { return made_->seconds; }
  const std::optional<Precision>& precision() const { return made_->precision; }
  const std::optional<WeightLoss>& weight_loss() const { return made_->weight_loss; }
  const quantize::Choices& choices() const { return made_->choices; }
  const Origin& origin() const { return made_->origin; }
  // To compile for other hardware, without weights.
  std::optional<PlacedGraph> timed_model() const;

  const Samples& samples() { return made_->inputs.samples(options_, &backend()); }
  std::vector<Sample> calibration_samples() {
    return made_->inputs.calibration_samples(options_, &backend());
  }
  // If the NPU's driver would lose much of a sample that the user gave.
  void refuse_clipping();
  // The workload must outlive the device. The CPU's is safe from any thread.
  std::unique_ptr<Device> open_device() const { return open_device(options_.device(), {}); }
  // An NPU program runs on any of the NPU's devices.
  std::unique_ptr<Device> open_device(DeviceKind kind, WriteLogging logging) const;

 private:
  // Emits the program, and says what is placed on the host.
  void finish();

  Options options_;
  std::shared_ptr<Compilation> made_ = std::make_shared<Compilation>();
  std::shared_ptr<const Backend> route_;
  std::vector<std::string> output_names_;
};

}  // namespace systola::runtime
