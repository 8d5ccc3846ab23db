// The targets for .cpu and .gpu files. No machine code is ever run.
#include <algorithm>

#include "core/io/envelope.h"
#include "runtime/backend.h"
#include "runtime/cpu/program_file.h"
#include "runtime/gpu/executor.h"
#include "tests/fuzz/models.h"
#include "tests/fuzz/onnx_seeds.h"

namespace systola::fuzz {
namespace {

constexpr int64_t kMostBytes = 1 << 16;
constexpr int64_t kMostTasks = 16;

// An input is a file without its header, which is made to fit.
struct Sample {
  std::string file;

  Envelope envelope() const { return {std::string_view(file).substr(0, 8), 1}; }
  std::string input_of(std::string_view other) const {
    return std::string(envelope().contents(other));
  }
  std::string file_of(std::string_view input) const {
    ByteWriter out = envelope().start();
    out.append(input);
    return Envelope::finish(out);
  }
};

const Sample& cpu_sample() {
  static const Sample sample{source_text("tests/cli/samples/lookup_v1.cpu")};
  return sample;
}

const Sample& gpu_sample() {
  static const Sample sample{source_text("tests/cli/samples/lookup_v1.gpu")};
  return sample;
}

bool is_quick(const loops::Plan& plan) {
  const auto small = [](const loops::PlanPort& port) {
    return port.type.size_bytes() <= kMostBytes;
  };
  const auto quick = [](const loops::Launch& launch) {
    return launch.external ? is_small(launch.external->node) : launch.tasks <= kMostTasks;
  };
  return plan.arena_bytes <= kMostBytes && std::ranges::all_of(plan.inputs, small) &&
         std::ranges::all_of(plan.outputs, small) && std::ranges::all_of(plan.launches, quick);
}

std::vector<Tensor> ones(const std::vector<loops::PlanPort>& ports) {
  std::vector<Tensor> tensors;
  for (const auto& [name, type] : ports)
    tensors.push_back(Tensor::filled(type.dtype, type.shape, 1));
  return tensors;
}

// Each region has just its own size, so that AddressSanitizer sees what the reader should refuse.
void run_launches_without_code(const loops::Plan& plan) {
  std::array<std::vector<Tensor>, 4> regions{ones(plan.inputs),
                                             ones(plan.outputs),
                                             {plan.weights},
                                             {Tensor(DType::u8, {plan.arena_bytes})}};
  for (const loops::Launch& launch : plan.launches) {
    if (!launch.external) continue;
    std::vector<void*> arguments;
    for (const auto& [region, port, offset_bytes] : launch.arguments) {
      const bool has_ports = region == loops::Region::input || region == loops::Region::output;
      Tensor& memory = regions.at(static_cast<size_t>(region)).at(has_ports ? port : 0);
      arguments.push_back(memory.data() + offset_bytes);
    }
    runtime::interpret(*launch.external, arguments);
  }
}

void run_cpu(std::string_view input) {
  const runtime::CpuProgram program = runtime::parse_cpu_program(cpu_sample().file_of(input));
  runtime::target_text(program.code.target);
  runtime::outline_of(program.code.plan);
  runtime::cpu_program_bytes(program);
  if (is_quick(program.code.plan)) run_launches_without_code(program.code.plan);
}

// Other PTX may loop for long, and has a target of its own.
void run_gpu(std::string_view input) {
  static const std::string ptx = runtime::parse_gpu_program(gpu_sample().file).code.module;
  const runtime::GpuProgram program = runtime::parse_gpu_program(gpu_sample().file_of(input));
  runtime::outline_of(program.code.plan);
  runtime::gpu_program_bytes(program);
  if (program.code.module != ptx || !is_quick(program.code.plan)) return;
  runtime::GpuExecutor(program, runtime::open_simulated_machine(ptx))
      .run(ones(program.code.plan.inputs));
}

// The samples have no launch without code.
void add_launch_without_code(loops::Plan& plan) {
  const graph::Graph graph = optimized_model(onnx_model("CumSum x2,4 k1"));
  const graph::Node& node = graph.nodes.back();
  plan.arena_bytes = 2 * node.type.size_bytes();
  plan.launches.push_back({.arguments = {{}, {.offset_bytes = node.type.size_bytes()}},
                           .external = loops::External{node, {node.type}}});
}

Seeds cpu_seeds() {
  runtime::CpuProgram program = runtime::parse_cpu_program(cpu_sample().file);
  program.code.objects = {"not run"};
  add_launch_without_code(program.code.plan);
  return {cpu_sample().input_of(runtime::cpu_program_bytes(program))};
}

Seeds gpu_seeds() {
  runtime::GpuProgram program = runtime::parse_gpu_program(gpu_sample().file);
  program.arithmetic = {.quantized = true, .stored_inputs = {DType::i32}};
  program.code.threads.push_back(0);
  add_launch_without_code(program.code.plan);
  return {gpu_sample().input_of(gpu_sample().file),
          gpu_sample().input_of(runtime::gpu_program_bytes(program))};
}

}  // namespace

const Target kCpu{"cpu", run_cpu, cpu_seeds, mutate_words};
const Target kGpu{"gpu", run_gpu, gpu_seeds, mutate_words};

}  // namespace systola::fuzz
