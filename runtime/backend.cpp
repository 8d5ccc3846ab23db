#include "runtime/backend.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "runtime/formats/plan_bytes.h"

namespace systola::runtime {
namespace {

class ReferenceBackend : public Backend {
 public:
  ReferenceBackend(Outline outline, PlacedGraph model)
      : Backend(std::move(outline), std::move(model.stages)), graph_(std::move(model.graph)) {}

  std::unique_ptr<Device> open(DeviceKind kind, const SimulatorOptions& options) const override {
    return stages().empty() ? open_reference(graph_) : open_staged(kind, options);
  }

 private:
  graph::Graph graph_;
};

class RouteBackend : public Backend {
 public:
  RouteBackend(Outline outline, std::vector<Stage> stages, std::optional<isa::Program> whole)
      : Backend(std::move(outline), std::move(stages)), whole_(std::move(whole)) {}

  std::unique_ptr<Device> open(DeviceKind /*kind*/,
                               const SimulatorOptions& /*options*/) const override {
    throw InternalError("a route is only for reports");
  }
  const isa::Program* npu_program() const override { return whole_ ? &*whole_ : nullptr; }

 private:
  std::optional<isa::Program> whole_;
};

}  // namespace

Outline outline_of(const PlacedGraph& model) {
  Outline outline = outline_of(model.graph);
  if (!has_jumps(model.stages)) return outline;
  for (const Stage& stage : model.stages) outline.macs = checked_add(outline.macs, macs_of(stage));
  return outline;
}

std::unique_ptr<Backend> Backend::along(const Route& route) const {
  Outline outline = outline_;
  outline.macs = 0;
  std::optional<isa::Program> whole;
  if (const isa::Program* own = npu_program())
    whole = isa::Program{.hardware = own->hardware,
                         .inputs = own->inputs,
                         .outputs = own->outputs,
                         .timing_only = own->timing_only};
  std::vector<Stage> stages;
  int64_t elements = 0;
  for (const auto& [number, lengths] : route) {
    Stage& stage = stages.emplace_back(stages_[number]);
    if (stage.program) {
      stage.program = cut_short(*stage.program, lengths);
      append_code(*whole, *stage.program);
    }
    outline.macs = checked_add(outline.macs, macs_of(stage));
    if (stage.on_host) elements = checked_add(elements, partition::work_of(stage.graph).elements);
  }
  for (Stage& stage : stages) stage.model_operations = checked_add(outline.macs, elements);
  return std::make_unique<RouteBackend>(std::move(outline), std::move(stages), std::move(whole));
}

Outline outline_of(const graph::Graph& graph) {
  Outline outline{.macs = graph::model_macs(graph)};
  for (const graph::Port& port : graph.inputs) {
    outline.inputs.push_back({port.name, {port.dtype, graph[port.node].type.shape}});
  }
  for (const graph::Port& port : graph.outputs) outline.output_names.push_back(port.name);
  return outline;
}

Outline outline_of(const loops::Plan& plan) {
  Outline outline{.macs = plan_macs(plan)};
  for (const loops::PlanPort& port : plan.inputs) outline.inputs.push_back({port.name, port.type});
  for (const loops::PlanPort& port : plan.outputs) outline.output_names.push_back(port.name);
  return outline;
}

int compile_jobs() {
  constexpr int kMostJobs = 4;  // more would save little: the rest of a compilation is serial
  return std::min(available_cores(), kMostJobs);
}

std::unique_ptr<Device> Backend::open_staged(DeviceKind kind,
                                             const SimulatorOptions& options) const {
  std::vector<Link> links;
  SimulatorOptions own = options;
  own.logging.earlier = std::make_shared<int64_t>();
  for (const Stage& stage : stages_) {
    const std::optional<isa::Program>& program = stage.program;
    Link& link = links.emplace_back(link_of(stage, !program ? open_reference(stage.graph)
                                                   : program->arguments.empty()
                                                       ? open_simulator(kind, *program, own)
                                                       : open_cut_stage(kind, *program, own)));
    if (options.timing_only && stage.on_host)
      link.host_cycles = host_cycles(host_work({stage}), npu_program()->hardware.config().host);
  }
  return chain(kind, std::move(links), own);
}

std::unique_ptr<Device> Backend::chain(DeviceKind kind, std::vector<Link> links,
                                       const SimulatorOptions& options) const {
  std::vector<std::string> input_names;
  std::ranges::transform(outline_.inputs, std::back_inserter(input_names), &InputSpec::name);
  return open_chain(kind, std::move(links), input_names, outline_.output_names, options);
}

std::unique_ptr<Backend> reference_backend(PlacedGraph model) {
  Outline outline = outline_of(model);
  return std::make_unique<ReferenceBackend>(std::move(outline), std::move(model));
}

}  // namespace systola::runtime
