// A model or a program, with its inputs, taken as far through the compiler as a device needs.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/npu/compile.h"
#include "compiler/quantize/choices.h"
#include "runtime/device.h"
#include "runtime/samples.h"
#include "runtime/stages.h"

namespace systola::runtime {

constexpr std::string_view kDefaultConfig = "edge16";

// The fields are the command line's options of the same names.
struct Options {
  DeviceKind device = DeviceKind::systemc;
  std::optional<std::string> config;
  std::vector<std::string> settings;
  std::vector<std::string> inputs;
  std::map<std::string, Dims> shapes;
  std::map<std::string, int64_t> dims;
  std::vector<std::string> fetch;
  std::map<std::string, npu::TileChoice> tiles;
  std::optional<std::filesystem::path> calibrate;
  std::optional<std::filesystem::path> emit;
  std::optional<std::filesystem::path> waves;
  bool no_fusion = false;
  bool no_host = false;
  bool quantized = false;
  bool random_weights = false;
  bool summaries = false;
  bool timing_only = false;

  Notify notify = [](const std::string&) {};
  sim::Announce announce;
  Progress progress;
};

class Workload {
 public:
  // `file` is an ONNX model, which this compiles, or a program, which this checks.
  Workload(const std::filesystem::path& file, Options options);

  const Options& options() const { return options_; }
  // Null on the reference device. With stages, it is their `whole`, which is only for reports.
  const isa::Program* program() const { return program_ ? &*program_ : nullptr; }
  // Empty unless part of the model is placed on the host.
  const std::vector<Stage>& stages() const { return placed_; }
  int64_t macs() const;
  std::vector<std::string> output_names() const;
  double compile_seconds() const { return compile_seconds_; }

  // The given inputs, or seeded random ones. A timing-only run has one sample, of no tensors.
  const Samples& samples();
  // Those of `--calibrate`, or else `samples`.
  std::vector<Sample> calibration_samples();
  // Kept only with `summaries`, and only for a model that needs no host.
  const quantize::Choices& choices() const { return choices_; }
  // The workload must outlive the device.
  std::unique_ptr<Device> open_device() const { return open_device(options_.device, {}); }
  // A program runs on any of the NPU's devices.
  std::unique_ptr<Device> open_device(DeviceKind kind, WriteLogging logging) const;

 private:
  void load_program(const std::filesystem::path& file);
  void compile_model(const std::filesystem::path& file);
  void read_inputs(const std::vector<ValueInfo>& declared, onnx_import::ImportOptions& import);
  // Gives the quantised graph or, if that needs the host, fills `placed_` and gives `graph`.
  graph::Graph quantize(const graph::Graph& graph, const std::vector<ValueInfo>& declared);
  void announce_placement() const;
  void emit(std::string_view stage, std::string_view ending, const std::string& text);

  Options options_;
  std::vector<GivenTensor> given_;
  std::vector<InputSpec> inputs_;
  std::vector<ValueInfo> declared_;
  quantize::Choices choices_;
  std::optional<Samples> samples_;
  std::optional<graph::Graph> graph_;
  std::optional<isa::Program> program_;
  std::vector<Stage> placed_;
  double compile_seconds_ = 0;
  int stages_ = 0;
};

int64_t program_macs(const isa::Program& program);

}  // namespace systola::runtime
