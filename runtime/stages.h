// A program in stages that run on the NPU and on the host in turn, and what the reports say of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/npu/compile.h"
#include "compiler/partition/partition.h"
#include "compiler/quantize/quantize.h"
#include "runtime/device.h"

namespace systola::runtime {

// Stages are joined by name: an input is the model's, or an earlier stage's output.
struct Stage {
  bool on_host = false;
  // On the host; or, until it is compiled, the graph that the NPU runs.
  graph::Graph graph;
  std::optional<isa::Program> program;
  int64_t model_operations = 0;  // of a host stage: the whole of which it has a share
};

// Without stages, `whole` is an ordinary program. With them it is only for reports, and never runs:
// it has the model's inputs and outputs, and all the NPU stages' layers and instructions.
struct StagedProgram {
  isa::Program whole;
  std::vector<Stage> stages;
};

// Cuts an optimised graph into stages, and quantises the NPU's. Empty if the host is not needed.
// `calibration` is of the whole graph, and is used as `quantize::quantize` uses it.
std::vector<Stage> place(const graph::Graph& graph, const quantize::Calibration& calibration,
                         std::vector<std::string>* warnings = nullptr);
// Compiles the NPU's stages of `model`, and gives the `whole` that goes with them.
isa::Program compile_stages(std::vector<Stage>& stages, const graph::Graph& model,
                            const isa::Hardware& hardware, const npu::CompileOptions& options,
                            bool timing_only);
// Adds the stages' layers and instructions to `whole`. Refuses stages that do not fit together.
void join_stages(isa::Program& whole, const std::vector<Stage>& stages);
// `isa::check`, of the program or of each of its NPU stages.
void check_stages(const isa::Program& whole, const std::vector<Stage>& stages);

// A stage, opened on a device.
struct Link {
  std::unique_ptr<Device> device;
  bool on_host = false;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};
Link link_of(const Stage& stage, std::unique_ptr<Device> device);

// Runs the links in turn. Its timeline has the NPU's stages end to end, as in `whole`.
std::unique_ptr<Device> open_chain(DeviceKind kind, std::vector<Link> links,
                                   std::vector<std::string> input_names,
                                   std::vector<std::string> output_names,
                                   const SimulatorOptions& options);

struct Transfers {
  int64_t to_npu_bytes = 0;
  int64_t from_npu_bytes = 0;
};

struct HostStage {
  int64_t stage = 0;               // among all the stages
  std::vector<std::string> nodes;  // of the ONNX model
  partition::Work work;
  double share = 0;     // of the model's MACs and elements together
  Transfers transfers;  // of its own outputs and inputs
};

// Transfers count tensors as the NPU stores them, and so are known only for compiled stages.
struct HostWork {
  std::vector<HostStage> stages;
  std::vector<std::string> nodes;
  int64_t macs = 0;
  double share = 0;
  int64_t npu_stages = 0;
  Transfers transfers;  // all that the driver writes and reads, the model's own ports included
};
HostWork host_work(const std::vector<Stage>& stages);
// "2 nodes run on the host (a, b): 1.5% of the work"
std::string host_text(const HostWork& work);

}  // namespace systola::runtime
