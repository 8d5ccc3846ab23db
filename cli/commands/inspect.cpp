// systola inspect
#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "cli/commands/commands.h"
#include "cli/print/report.h"
#include "cli/print/terminal.h"
#include "compiler/decoder/import.h"
#include "compiler/npu/lower/lower.h"
#include "compiler/passes/pipeline.h"
#include "compiler/quantize/quantize.h"
#include "core/arithmetic.h"
#include "core/text.h"
#include "runtime/cpu/program_file.h"
#include "runtime/formats/plan_bytes.h"
#include "runtime/formats/staged_file.h"
#include "runtime/npu/backend.h"
#include "runtime/stages/blocks.h"

namespace systola::cli {
namespace {

void add_counts(Rows& rows, const char* heading, const std::map<std::string, int64_t>& counts) {
  for (const auto& [name, count] : counts) {
    rows.push_back({std::exchange(heading, ""), fmt::format("{} x {}", name, with_commas(count))});
  }
}

// With stages, each stores the model's tensors in its own way.
std::string binding_text(const isa::Binding& binding, bool staged) {
  if (staged) return binding.name + "  " + binding.type.text();
  return fmt::format("{}  {}, stored as {} at {:#x}", binding.name, binding.type.text(),
                     name_of(binding.stored_type), binding.address);
}

void print_placement(const std::vector<runtime::Stage>& stages, bool compiled) {
  if (stages.empty()) return;
  const runtime::HostWork host = host_work(stages);
  std::vector<std::string> sides;
  for (const runtime::Stage& stage : stages) sides.emplace_back(stage.on_host ? "host" : "NPU");
  fmt::print("\n");
  print_table({{"stages", join(sides)}, {"placement", host_text(host)}}, 2);
  fmt::print("\n");
  print_host_stages(host, compiled);
}

void inspect_program(const runtime::StagedProgram& loaded) {
  const auto& [program, stages] = loaded;
  const bool staged = !stages.empty();
  Rows rows{{"hardware", hardware_text(program.hardware)}};
  const auto add_ports = [&](const auto& owner) {
    for (const isa::Binding& input : owner.inputs)
      rows.push_back({"input", binding_text(input, staged)});
    for (const isa::Binding& output : owner.outputs)
      rows.push_back({"output", binding_text(output, staged)});
  };
  add_ports(program);
  for (const isa::EntryPoint& entry : program.entries) {
    rows.push_back({"entry point", entry.name});
    add_ports(entry);
  }
  for (const auto& [name, min, max] : program.arguments) {
    rows.push_back({"argument", fmt::format("{}  from {} to {}", name, min, max)});
  }
  int64_t state_bytes = 0;
  for (const isa::StateRegion& state : program.state) state_bytes += state.size_bytes;
  if (state_bytes > 0) rows.push_back({"state", with_commas(state_bytes) + " bytes"});
  std::map<std::string, int64_t> layers;
  std::map<std::string, int64_t> instructions;
  for (const isa::Layer& layer : program.layers) ++layers[layer.kind];
  for (const isa::Instruction& instruction : program.instructions) {
    ++instructions[program.hardware.spec(instruction).name];
  }
  add_counts(rows, "layers", layers);
  add_counts(rows, "instructions", instructions);
  rows.push_back(
      {"MACs", with_commas(checked_add(runtime::program_macs(program), host_work(stages).macs))});
  int64_t dram_bytes = program.dram_bytes;
  for (const runtime::Stage& stage : stages) {
    if (stage.program) dram_bytes = std::max(dram_bytes, stage.program->dram_bytes);
  }
  rows.push_back(
      {"DRAM", with_commas(dram_bytes) + (staged ? " bytes in the largest stage" : " bytes")});
  if (program.timing_only) rows.push_back({"weights", "none: it was compiled with --timing-only"});
  print_table(rows, 2);
  print_placement(stages, true);
}

Rows plan_rows(const std::string& processor, const runtime::Arithmetic& arithmetic,
               const loops::Plan& plan) {
  Rows rows{{"processor", processor},
            {"arithmetic", arithmetic_text(arithmetic.quantized, arithmetic.float16)}};
  for (const auto& [name, type] : plan.inputs) rows.push_back({"input", name + "  " + type.text()});
  for (const auto& [name, type] : plan.outputs)
    rows.push_back({"output", name + "  " + type.text()});
  std::map<std::string, int64_t> kernels;
  for (const loops::Launch& launch : plan.launches) ++kernels[launch.kind];
  add_counts(rows, "kernels", kernels);
  rows.push_back({"MACs", with_commas(runtime::plan_macs(plan))});
  rows.push_back({"memory", memory_text({&plan})});
  const auto nodes = runtime::external_nodes(std::array{&plan});
  if (!nodes.empty()) rows.push_back({"on the host", join(nodes)});
  return rows;
}

void inspect_program(const runtime::CpuProgram& program) {
  const auto& [target, objects, plan] = program.code;
  Rows rows = plan_rows(runtime::target_text(target), program.arithmetic, plan);
  if (const auto reason = cpu::why_not_runnable(target)) rows.push_back({"cannot run", *reason});
  print_table(rows, 2);
}

void inspect_program(const runtime::GpuProgram& program) {
  const auto& [code, arithmetic] = program;
  print_table(plan_rows(runtime::target_text(code), arithmetic, code.plan), 2);
}

// Empty if there is none.
std::string npu_obstacles(const graph::Graph& graph) {
  try {
    npu::lower(quantize::quantize(graph, {}));
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

void inspect_model(const onnx_import::OnnxModel& model, const runtime::GivenOptions& options) {
  onnx_import::ImportOptions import{.shapes = options.import.shapes, .dims = options.import.dims};
  auto given =
      runtime::read_input_files(options.inputs.files, runtime::with_sizes(model.inputs(), import),
                                options.notify, options.inputs.image);
  runtime::settle_inputs(given, model.inputs(), import, options.notify);
  const onnx_import::Survey survey = model.survey(import);

  Rows rows{{"opset", std::to_string(model.opset())}};
  for (const auto& input : model.inputs())
    rows.push_back({"input", input.name + "  " + input.type_text()});
  for (const auto& output : model.outputs())
    rows.push_back({"output", output.name + "  " + output.type_text()});
  add_counts(rows, "operators", model.operator_counts());
  for (const std::string& file : model.absent_weight_files())
    rows.push_back({"absent weights", file});
  for (const auto& [node, op, reason] : survey.unsupported) {
    rows.push_back({"unsupported", fmt::format("'{}' ({}): {}", node, op, reason)});
  }
  if (decoder::resembles_decoder(model)) {
    rows.push_back({"decoder", "it takes token ids and a past, as 'systola generate' needs"});
  }
  std::string obstacles = survey.problem;
  std::vector<runtime::Stage> stages;
  if (survey.flow && !survey.flow->blocks.empty()) {
    const runtime::Options options{.target = runtime::NpuTarget{.run = {.timing_only = true}}};
    runtime::Origin origin;
    runtime::Recorder recorder(options, origin);
    const runtime::PlacedGraph placed =
        runtime::place_blocks(*survey.flow, options, recorder, nullptr);
    rows.push_back({"MACs", with_commas(outline_of(placed).macs) +
                                ", with each branch and one turn of each loop"});
    stages = placed.stages;
    obstacles = "it is refused: the data decides a branch or a loop";
  } else if (survey.flow) {
    const graph::Graph graph = passes::for_lanes(passes::optimize(survey.flow->graph));
    rows.push_back({"MACs", with_commas(graph::model_macs(graph))});
    obstacles = npu_obstacles(graph);
    if (obstacles.empty()) rows.push_back({"NPU", "every node can run on it"});
    if (!obstacles.empty()) stages = runtime::place(graph, {});
  }
  print_table(rows, 2);
  print_placement(stages, false);
  if (!stages.empty()) fmt::print("\nWith --no-host, ");
  if (!obstacles.empty()) fmt::print("{}\n", printable(obstacles));
}

}  // namespace

void inspect(const Arguments& arguments) {
  const runtime::GivenOptions& options = arguments.options;
  const std::optional<runtime::DeviceKind> device = runtime::device_of_program(arguments.file);
  if (!device) {
    const auto source = runtime::Source::load(arguments.file);
    std::ranges::for_each(source.notices, options.notify);
    return inspect_model(*source.model(), options);
  }
  if (!options.inputs.files.empty() || !options.import.shapes.empty() ||
      !options.import.dims.empty()) {
    refuse("{}: it is a compiled program, and --input, --shape and --dim cannot change its shapes",
           arguments.file.string());
  }
  if (device == runtime::DeviceKind::cpu)
    return inspect_program(runtime::load_cpu_program(arguments.file));
  if (is_gpu(*device)) return inspect_program(runtime::load_gpu_program(arguments.file));
  inspect_program(runtime::load_staged(arguments.file));
}

}  // namespace systola::cli
