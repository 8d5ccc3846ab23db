// What the CPU's and the GPU's back ends share. A model has one program, unless the host's stages
// cut it into several.
#pragma once

#include "runtime/backend.h"
#include "runtime/kernels/kernel_program.h"
#include "runtime/update/recorder.h"

namespace systola::runtime {

template <class Code>
struct KernelModel {
  Outline outline;
  std::vector<Stage> stages;
  bool quantized = false;
  std::vector<KernelProgram<Code>> programs;  // one for each stage that is not on the host
};

// An update keeps the earlier program's code, unless numbers that are in it have changed.
template <class Code, class CompileOptions>
KernelModel<Code> compile_kernels(PlacedGraph placed, const Options& asked,
                                  Code (*compile)(const graph::Graph&, const CompileOptions&),
                                  CompileOptions options) {
  const bool quantized = asked.quantization() != nullptr;
  KernelModel<Code> model{outline_of(placed), std::move(placed.stages), quantized};
  const auto* kept = kept_program<KernelProgram<Code>>(asked);
  bool has_code = false;
  options.has_code = [&](uint64_t loops) {
    placed.origin.code = loops;
    has_code = kept != nullptr && asked.kept->origin.code == loops;
    if (kept != nullptr && !has_code)
      asked.notify(
          "the program's code holds scales or scalars that have changed, so it is generated again");
    return has_code;
  };
  // Takes the graph, so that its weights are freed once they are packed.
  const auto add = [&](graph::Graph&& taken) {
    const graph::Graph graph = std::move(taken);
    Arithmetic arithmetic{quantized, options.float16};
    for (const graph::Port& port : graph.inputs) {
      if (quantized) arithmetic.stored_inputs.push_back(graph[port.node].type.dtype);
    }
    model.programs.push_back({compile(graph, options), std::move(arithmetic)});
    model.programs.back().code.plan.settings = placed.settings;
  };
  if (model.stages.empty()) {
    add(std::move(placed.graph));
    Code& code = model.programs.front().code;
    loops::Plan plan = std::move(code.plan);
    if (has_code) code = kept->code;
    code.plan = std::move(plan);
    code.plan.origin = origin_bytes(placed.origin);
  }
  for (Stage& stage : model.stages) {
    if (stage.on_host) continue;
    stage.kernel_macs = macs_of(stage);
    add(std::exchange(stage.graph, {}));
  }
  return model;
}

template <class Code>
KernelModel<Code> model_of(KernelProgram<Code> program) {
  KernelModel<Code> model{outline_of(program.code.plan), {}, program.arithmetic.quantized};
  model.programs.push_back(std::move(program));
  return model;
}

template <class Code>
class KernelBackend : public Backend {
 public:
  std::unique_ptr<Device> open(DeviceKind kind, const SimulatorOptions& options) const final {
    if (stages().empty()) return open_program(0, options);
    std::vector<Link> links;
    size_t index = 0;
    for (const Stage& stage : stages()) {
      // The host's stages run as they do beside the NPU, since other code would round differently.
      if (stage.on_host) {
        links.push_back(link_of(stage, open_reference(stage.graph)));
        continue;
      }
      Link& link = links.emplace_back(Link{open_program(index, options)});
      const loops::Plan& plan = programs_[index++].code.plan;
      link.launches = plan.launches.size();
      for (const loops::PlanPort& port : plan.inputs) link.inputs.push_back(port.name);
      for (const loops::PlanPort& port : plan.outputs) link.outputs.push_back(port.name);
    }
    return chain(kind, std::move(links), options);
  }

  std::optional<KernelFacts> kernel_facts() const final {
    KernelFacts facts{.processor = "the reference interpreter", .quantized = quantized_};
    for (const auto& [code, arithmetic] : programs_) {
      facts.float16 = arithmetic.float16;
      facts.plans.push_back(&code.plan);
    }
    describe(facts);
    return facts;
  }

 protected:
  explicit KernelBackend(KernelModel<Code> model)
      : Backend(std::move(model.outline), std::move(model.stages)),
        quantized_(model.quantized),
        programs_(std::move(model.programs)) {}

  virtual std::unique_ptr<Device> open_program(size_t index,
                                               const SimulatorOptions& options) const = 0;
  // Adds what only the one back end knows.
  virtual void describe(KernelFacts& facts) const = 0;

  const std::vector<KernelProgram<Code>>& programs() const { return programs_; }
  const KernelProgram<Code>& only_program(std::string_view target) const {
    if (!stages().empty()) {
      refuse("a {} program cannot hold the host's stages of {}, and {}", target,
             has_jumps(stages()) ? "branches and loops" : "a quantised model",
             host_text(host_work(stages())));
    }
    return programs_.front();
  }

 private:
  bool quantized_;
  std::vector<KernelProgram<Code>> programs_;
};

}  // namespace systola::runtime
