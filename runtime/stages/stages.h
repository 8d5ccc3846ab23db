// A program in stages that run on the NPU and on the host in turn.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/flow.h"
#include "compiler/quantize/quantize.h"
#include "compiler/scalesim/topology.h"
#include "core/io/byte_stream.h"
#include "isa/program/program.h"
#include "runtime/figures/precision.h"
#include "runtime/figures/weight_loss.h"
#include "runtime/update/origin.h"

namespace systola::runtime {

// Stages are joined by name: an input is the model's, or an earlier stage's output.
struct Stage {
  bool on_host = false;
  // On the host; or, until it is compiled, the graph that the NPU runs.
  graph::Graph graph;
  std::optional<isa::Program> program;
  int64_t model_operations = 0;     // of a host stage: the whole of which it has a share
  std::optional<graph::Jump> jump;  // of a host stage, to the stage of that number
  int64_t kernel_macs = 0;          // once the CPU or the GPU has its graph
};
int64_t macs_of(const Stage& stage);
bool has_jumps(const std::vector<Stage>& stages);

// Without stages, `whole` is an ordinary program. With them it is only for reports, and never runs:
// it has the model's inputs and outputs, and all the NPU stages' layers and instructions.
struct StagedProgram {
  isa::Program whole;
  std::vector<Stage> stages;
};

// An optimised graph, quantised if the device needs that. If it then needs the host, `stages` are
// what runs, and `graph` is the model that they were cut from, or only its ports if it has jumps.
struct PlacedGraph {
  graph::Graph graph;
  std::vector<Stage> stages;
  std::optional<Precision> precision;
  scalesim::SparseLayer sparse_layer;  // as a topology has it
  std::optional<WeightLoss> weight_loss;
  // Of a decoder in a sweep: what it is timed on.
  int64_t prompt_length = 0;
  int64_t tokens = 0;

  InputValues settings;
  Origin origin;

  // All that the host does not run.
  std::vector<const graph::Graph*> device_graphs() const;
};

// Without weights, for a timing-only compile by the same build.
void write_timed_model(ByteWriter& out, const PlacedGraph& model);
PlacedGraph read_timed_model(ByteReader& in);

// Dense, and stored as they are declared.
std::vector<isa::Binding> plain_bindings(const graph::Graph& graph,
                                         const std::vector<graph::Port>& ports);
std::vector<isa::Binding> inputs_of(const Stage& stage);
std::vector<isa::Binding> outputs_of(const Stage& stage);

// Cuts an optimised graph into stages, and quantises the NPU's. Empty if the host is not needed.
// `calibration` is of the whole graph, and is used as `quantize::quantize` uses it.
std::vector<Stage> place(const graph::Graph& graph, const quantize::Calibration& calibration);
// What the hardware makes of an NPU stage, whose arguments are named after lengths of its outputs.
// A length that is not given is the whole room.
isa::Program cut_short(const isa::Program& stage, const std::map<std::string, int64_t>& lengths);
// Adds the stages' layers and instructions to `whole`. Refuses stages that do not fit together.
void join_stages(isa::Program& whole, const std::vector<Stage>& stages);
// `isa::check`, of the program or of each of its NPU stages.
void check_stages(const isa::Program& whole, const std::vector<Stage>& stages);

// Runs `f`, and names the stage in any refusal or fault.
template <class F>
decltype(auto) within_stage(size_t stage, F&& f) {
  try {
    return within(fmt::format("stage {}", stage), std::forward<F>(f));
  } catch (const ProgramFault& fault) {
    throw ProgramFault(fmt::format("stage {}: {}", stage, fault.what()));
  }
}

}  // namespace systola::runtime
