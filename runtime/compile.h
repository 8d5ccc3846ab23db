// Takes a model as far through the compiler as a target needs, or loads a program for it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "compiler/quantize/choices.h"
#include "runtime/inputs/model_inputs.h"
#include "runtime/source.h"

namespace systola::runtime {

struct Compilation {
  std::unique_ptr<Backend> backend;
  ModelInputs inputs;
  double seconds = 0;
  // Absent unless a model was quantised here, and had formats left open.
  std::optional<Precision> precision;
  std::optional<WeightLoss> weight_loss;
  // Kept only with `summaries`, and only for a model that needs no host.
  quantize::Choices choices;
  // As `write_timed_model` gives it. Only of a model, on a device that counts cycles.
  std::string timed_model;
  Origin origin;  // as far as the back end
};

// Why this machine lacks the device, or nothing if it has it.
std::optional<std::string> why_absent(DeviceKind kind);
// The hardware or the processor is settled at once, so that a slip in it costs no wait. The options
// must outlive what this gives. An NPU compile leaves `Compilation::timed_model` in `timed_model`.
std::function<std::unique_ptr<Backend>(PlacedGraph)> find_compiler(
    const Options& options, std::string* timed_model = nullptr);
// Refuses now what `compile_model` would refuse before it reads the model.
void check_target(const Options& options);

// `model` is called once the target is known to be good.
Compilation compile_model(const std::function<Source()>& model, const Options& options);
Compilation load_compiled(const Source& program, const Options& options);
// Of a graph that has been imported already. Its calibration samples have its state too.
Compilation compile_graph(graph::Graph graph, const Options& options);
// A model as `compile_for_npu` takes it, which is the same for any hardware.
PlacedGraph placed_graph(const std::filesystem::path& file, const Options& options);
PlacedGraph placed_graph(graph::Graph graph, const Options& options);

}  // namespace systola::runtime
