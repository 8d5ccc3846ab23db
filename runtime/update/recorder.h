// Writes down a compile's origin as it goes. In an update it also holds each step to the earlier
// compile's, and refuses a difference by name.
#pragma once

#include <span>

#include "compiler/onnx/import.h"
#include "compiler/precision/plan.h"
#include "runtime/cpu/program_file.h"
#include "runtime/gpu/program_file.h"
#include "runtime/options.h"
#include "runtime/stages/stages.h"

namespace systola::runtime {

struct Kept {
  Origin origin;
  InputValues settings;
  // Nothing on a device whose program cannot be stored, which is then compiled again.
  std::variant<std::monostate, StagedProgram, CpuProgram, GpuProgram> program;
};

// Null unless this compile is an update of such a program.
template <class Program>
const Program* kept_program(const Options& options) {
  return options.kept ? std::get_if<Program>(&options.kept->program) : nullptr;
}

// Nothing is recorded for timing alone.
class Recorder {
 public:
  // Both must outlive it.
  Recorder(const Options& options, Origin& origin)
      : options_(options), origin_(origin), kept_(options.kept ? &options.kept->origin : nullptr) {}

  // Tells the user now, and whoever runs the program later.
  void note_caveat(const std::string& text);
  void note_model(const onnx_import::OnnxModel& model);
  // In an update, the sizes and the settings are the earlier ones.
  void settle(onnx_import::ImportOptions& import) const;
  void note_import(const onnx_import::ImportOptions& import);
  void note_graph(const graph::Graph& graph, bool is_for_npu = false);

  // The earlier calibration of a block, or null.
  const std::optional<quantize::Calibrated>* kept_calibration(size_t block) const;
  // A session always has some: its own, or the inputs of its first call.
  bool lacks_samples() const {
    return kept_ != nullptr && options_.compile_only && !options_.has_calibration();
  }
  // Of a model without blocks. An update that lacks samples scales the earlier ranges, and asks for
  // neither of the two.
  quantize::Calibrated calibrate(const graph::Graph& graph,
                                 const std::function<std::vector<precision::SampleSet>()>& sets,
                                 const std::function<std::optional<precision::Goal>()>& goal,
                                 std::optional<Precision>& precision);
  void note_calibrations(std::vector<std::optional<quantize::Calibrated>> calibrations);

  // Of a program that was compiled from these graphs.
  void note_linkage(std::span<const graph::Graph> graphs, isa::Program& program);
  // Gives the earlier program the weights and scales of these graphs.
  void relink(std::span<const graph::Graph> graphs, isa::Program& program);

 private:
  const Options& options_;
  Origin& origin_;
  const Origin* kept_;
};

}  // namespace systola::runtime
