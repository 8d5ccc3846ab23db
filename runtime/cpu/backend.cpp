// Programs for the CPU, compiled or loaded, and the device that runs one.
#include "runtime/backend.h"

#include <algorithm>

#include "runtime/cpu/executor.h"
#include "runtime/cpu/program_file.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/driver.h"
#include "runtime/plan_bytes.h"

namespace systola::runtime {
namespace {

// More would save little: the rest of a compilation is serial.
constexpr int kMostJobs = 4;

// A model has one of these, unless the host's stages cut it.
struct Piece {
  CpuProgram program;
  std::unique_ptr<CpuExecutor> executor;  // null if this machine cannot run the program
};

class CpuDevice : public Device {
 public:
  explicit CpuDevice(const Piece& piece) : piece_(piece) {
    if (!piece.executor) refuse("{}", cpu::why_not_runnable(piece.program.code.target).value());
  }

  Inference run(std::span<const Tensor> inputs, const Progress& /*progress*/) override {
    Inference inference;
    // To give the NPU's bits is also to refuse what its driver would.
    const std::vector<DType>& stored = piece_.program.stored_inputs;
    for (size_t i = 0; i < std::min(inputs.size(), stored.size()); ++i) {
      narrowed(inputs[i], stored[i], piece_.program.code.plan.inputs[i].name);
    }
    inference.outputs = piece_.executor->run(inputs, &inference.launch_seconds);
    return inference;
  }

 private:
  const Piece& piece_;
};

class CpuBackend : public Backend {
 public:
  // With stages, there is a program for each that is not on the host.
  CpuBackend(Outline outline, std::vector<Stage> stages, std::vector<CpuProgram> programs,
             const Options& options)
      : Backend(std::move(outline), std::move(stages)),
        threads_(options.threads.value_or(available_cores())) {
    for (CpuProgram& program : programs) {
      Piece& piece = pieces_.emplace_back(Piece{std::move(program)});
      if (cpu::why_not_runnable(piece.program.code.target)) continue;
      piece.executor = std::make_unique<CpuExecutor>(piece.program.code,
                                                     ExecutorOptions{threads_, options.external});
    }
  }

  std::unique_ptr<Device> open(DeviceKind kind, const SimulatorOptions& options) const override {
    if (stages().empty()) return std::make_unique<CpuDevice>(pieces_.front());
    std::vector<Link> links;
    auto piece = pieces_.begin();
    for (const Stage& stage : stages()) {
      // The host's stages run as they do beside the NPU, since other code would round differently.
      if (stage.on_host) {
        links.push_back(link_of(stage, open_reference(stage.graph)));
        continue;
      }
      Link& link = links.emplace_back(Link{std::make_unique<CpuDevice>(*piece)});
      const loops::Plan& plan = (piece++)->program.code.plan;
      for (const loops::PlanPort& port : plan.inputs) link.inputs.push_back(port.name);
      for (const loops::PlanPort& port : plan.outputs) link.outputs.push_back(port.name);
    }
    return chain(kind, std::move(links), options);
  }

  std::string program_bytes() const override { return cpu_program_bytes(only_program()); }
  const cpu::Program* cpu_program() const override { return &only_program().code; }

  std::optional<KernelFacts> kernel_facts() const override {
    KernelFacts facts{"the reference interpreter", threads_, !stages().empty()};
    for (const Piece& piece : pieces_) {
      facts.processor = target_text(piece.program.code.target);
      facts.quantized = piece.program.quantized;
      facts.float16 = piece.program.float16;
      facts.plans.push_back(&piece.program.code.plan);
    }
    return facts;
  }

 private:
  const CpuProgram& only_program() const {
    if (!stages().empty()) {
      refuse("a CPU program cannot hold the host's stages of a quantised model, and {}",
             host_text(host_work(stages())));
    }
    return pieces_.front().program;
  }

  int threads_;
  std::vector<Piece> pieces_;
};

// Takes the graph, so that its weights are freed once they are packed.
CpuProgram compile_graph(graph::Graph&& taken, const cpu::CompileOptions& options, bool quantized) {
  const graph::Graph graph = std::move(taken);
  CpuProgram program{cpu::compile(graph, options), quantized, options.float16};
  for (const graph::Port& port : graph.inputs) {
    if (quantized) program.stored_inputs.push_back(graph[port.node].type.dtype);
  }
  return program;
}

}  // namespace

std::unique_ptr<Backend> compile_for_cpu(PlacedGraph model, const cpu::Target& target,
                                         const Options& options, StageWriter& writer) {
  cpu::CompileOptions compile{
      .target = target, .float16 = options.float16, .jobs = std::min(available_cores(), kMostJobs)};
  if (options.export_c) compile.jobs = 1;  // for one object
  compile.is_external = options.is_external;
  if (writer.enabled()) compile.observer = std::bind_front(&StageWriter::write, &writer);
  Outline outline = outline_of(model.graph);
  std::vector<CpuProgram> programs;
  if (model.stages.empty()) {
    programs.push_back(compile_graph(std::move(model.graph), compile, options.quantized));
  }
  for (Stage& stage : model.stages) {
    if (!stage.on_host) programs.push_back(compile_graph(std::move(stage.graph), compile, true));
  }
  return std::make_unique<CpuBackend>(std::move(outline), std::move(model.stages),
                                      std::move(programs), options);
}

std::unique_ptr<Backend> load_for_cpu(CpuProgram program, const std::string& name,
                                      const Options& options) {
  std::vector<CpuProgram> programs;
  const cpu::Program& code = programs.emplace_back(std::move(program)).code;
  Outline outline{.macs = plan_macs(code.plan)};
  for (const loops::PlanPort& port : code.plan.inputs)
    outline.inputs.push_back({port.name, port.type});
  for (const loops::PlanPort& port : code.plan.outputs) outline.output_names.push_back(port.name);
  return within(name, [&] {
    if (const auto reason = cpu::why_not_runnable(code.target)) refuse("{}", *reason);
    return std::make_unique<CpuBackend>(std::move(outline), std::vector<Stage>(),
                                        std::move(programs), options);
  });
}

}  // namespace systola::runtime
