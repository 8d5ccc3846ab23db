// The targets that end in an NPU program. What the checker accepts runs on both simulators.
#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/io/byte_stream.h"
#include "isa/check/checker.h"
#include "isa/check/effort.h"
#include "isa/config/scalesim_config.h"
#include "isa/hardware_state.h"
#include "isa/program/assembly.h"
#include "isa/program/encoding.h"
#include "isa/program/instruction_parser.h"
#include "isa/program/invocation.h"
#include "isa/program/program_file.h"
#include "isa/spec/document.h"
#include "runtime/formats/staged_file.h"
#include "runtime/npu/backend.h"
#include "runtime/npu/compile.h"
#include "runtime/npu/driver.h"
#include "simulator/cost/cost.h"
#include "simulator/functional/functional.h"
#include "simulator/systemc/systemc_model.h"
#include "tests/fuzz/models.h"
#include "tests/fuzz/onnx_seeds.h"
#include "tests/support/random_program.h"

namespace systola::fuzz {
namespace {

using isa::Hardware;
using isa::Program;

// Larger programs are only checked.
constexpr int64_t kMostSteps = 1 << 14;
constexpr int64_t kMostElements = 1 << 16;
// AddressSanitizer watches the ends of a simulated memory only if it is small.
constexpr int64_t kDramBytes = 1 << 16;
constexpr size_t kTagBytes = 4;

const sim::Technology& technology() {
  static const sim::Technology standard = sim::Technology::standard();
  return standard;
}

bool is_quick(const Program& program) {
  const int64_t steps = isa::simulation_steps(program, isa::Simulation::values);
  const auto small = [](const isa::Binding& binding) {
    return binding.type.count() <= kMostElements;
  };
  return steps <= kMostSteps && std::ranges::all_of(program.inputs, small) &&
         std::ranges::all_of(program.outputs, small);
}

sim::Dram loaded_dram(const Program& program) {
  sim::Dram dram = program.timing_only ? sim::Dram::with_code_only(program) : sim::Dram(program);
  for (const isa::Binding& input : program.inputs) {
    runtime::write_input(input, Tensor::filled(input.type.dtype, input.type.shape, 1),
                         dram.bytes());
  }
  return dram;
}

void check_and_run(const Program& stored) {
  isa::check(stored);
  isa::Invocation invocation{stored.entries.empty() ? "" : stored.entries.back().name};
  for (const auto& [name, min, max] : stored.arguments) invocation.arguments[name] = max;
  const Program program = specialize(stored, invocation);
  if (!is_quick(program)) return;
  sim::Dram timed = loaded_dram(program);
  const sim::Timeline timeline = sim::run_systemc(program, &timed);
  sim::estimate_cost(program, sim::profile(program, timeline), 0, technology());

  sim::Dram plain = loaded_dram(program);
  sim::run_functional(program, plain);
  for (const isa::Binding& output : program.outputs) runtime::read_output(output, plain.bytes());
  // Only a race that the checker missed could make the two differ.
  const std::string_view a(reinterpret_cast<const char*>(timed.bytes().data()), program.dram_bytes);
  const std::string_view b(reinterpret_cast<const char*>(plain.bytes().data()), program.dram_bytes);
  SYSTOLA_ASSERT(program.dram_bytes > 16 * kDramBytes || a == b);
}

const Program& sample_program() {
  static const Program program = isa::assemble(source_text("tests/isa/samples/program_v1.s"), "s");
  return program;
}

void run_sample_on(const Hardware& hardware) {
  Program program = sample_program();
  program.hardware = hardware;
  check_and_run(program);
}

// An input is a hardware's number and then instruction words, which skips all parsing of text.
Program program_of_words(std::string_view input) {
  ByteReader in(input);
  Program program{.hardware = fixed_hardware()[in.get<uint8_t>() % fixed_hardware().size()],
                  .layers = {{"layer", "fuzzed"}},
                  .code_address = kDramBytes};
  const int64_t word_bytes = program.hardware.config().instruction_bytes;
  for (size_t left = (input.size() - 1) / word_bytes; left > 0; --left) {
    const std::span<const char> word = in.take(word_bytes);
    program.instructions.push_back(isa::decode(program.hardware, std::as_bytes(word)));
    program.instruction_layers.push_back(0);
  }
  program.dram_bytes = kDramBytes + std::ssize(program.instructions) * word_bytes;
  return program;
}

// Each seed is one random instruction that can stand alone.
std::vector<Program> lone_instructions(const Hardware& hardware) {
  std::vector<Program> programs;
  for (isa::Instruction instruction : testing::random_program(hardware, 1, 60).instructions) {
    instruction.waits = {};
    const auto* vector = std::get_if<isa::Vector>(&instruction.fields);
    if (vector != nullptr && (vector->suspend || vector->resume)) continue;
    programs.push_back({.hardware = hardware,
                        .instructions = {instruction},
                        .instruction_layers = {0},
                        .layers = {{"layer", "random"}},
                        .dram_bytes = 2 * kDramBytes,
                        .code_address = kDramBytes});
    const auto* dma = std::get_if<isa::Dma>(&instruction.fields);
    if (dma != nullptr && dma->dram_address + dma->run_bytes > kDramBytes) programs.pop_back();
  }
  return programs;
}

Seeds instruction_seeds() {
  Seeds seeds;
  for (size_t number = 0; number < fixed_hardware().size(); ++number) {
    const Hardware& hardware = fixed_hardware()[number];
    for (const Program& program : lone_instructions(hardware)) {
      ByteWriter out;
      out.put<uint8_t>(number);
      isa::encode(hardware, program.instructions[0],
                  out.extend(hardware.config().instruction_bytes));
      seeds.push_back(out.bytes());
    }
  }
  return seeds;
}

// Fields lie at any bit.
void mutate_bits(std::string& input, Random& random) {
  const bool ones = random() % 2 == 0;
  const size_t first = random() % (8 * input.size() + 1);
  const size_t end = std::min<size_t>(first + 1 + random() % 24, 8 * input.size());
  for (size_t bit = first; bit < end; ++bit) {
    const int mask = 1 << bit % 8;
    input[bit / 8] = static_cast<char>(ones ? input[bit / 8] | mask : input[bit / 8] & ~mask);
  }
}

// A program's message starts with the ISA's long text. Inputs leave that out, with the header,
// whose checksum is made to fit.
const std::string& hardware_fields() {
  static const std::string fields = [] {
    const auto message_of = [](const Program& program) {
      return std::string(ByteReader(isa::sections_of(isa::program_bytes(program))).text());
    };
    const std::string bare = message_of({.hardware = sample_program().hardware});
    const std::string full = message_of(sample_program());
    return std::string(bare.begin(), std::ranges::mismatch(bare, full).in1);
  }();
  return fields;
}

// With another start of the message.
std::string restarted(std::string_view contents, size_t dropped, const std::string& added) {
  const std::string_view message = ByteReader(contents).text();
  ByteWriter out;
  out.text(added + std::string(message.substr(dropped)));
  out.append(contents.substr(sizeof(uint64_t) + message.size()));
  return out.bytes();
}

std::string without_hardware(std::string_view file) {
  return restarted(isa::sections_of(file), hardware_fields().size(), "");
}

std::string with_hardware(std::string_view input) {
  return isa::file_of(restarted(input, 0, hardware_fields()));
}

void run_program_file(std::string_view input) {
  const Program program = isa::parse_program(with_hardware(input), "input");
  isa::disassemble(program);
  check_and_run(program);
}

void run_staged(const runtime::StagedProgram& program) {
  if (program.stages.empty()) return check_and_run(program.whole);
  const auto backend = runtime::load_for_npu(program, "input", {.run = {.timing_only = true}});
  runtime::host_text(runtime::host_work(program.stages));
  const auto quick = [](const runtime::Stage& stage) {
    return stage.program ? is_quick(*stage.program)
                         : std::ranges::all_of(stage.graph.nodes, is_small);
  };
  if (!is_quick(program.whole) || !std::ranges::all_of(program.stages, quick)) return;
  std::vector<Tensor> inputs;
  for (const isa::Binding& input : program.whole.inputs) {
    inputs.push_back(Tensor::filled(input.type.dtype, input.type.shape, 1));
  }
  const bool timing_only = program.whole.timing_only;
  backend
      ->open(timing_only ? runtime::DeviceKind::systemc : runtime::DeviceKind::functional,
             {.timing_only = timing_only})
      ->run(inputs, {});
}

// Changes the programs in a list of stages. From a section that is cut short, all stays as it is.
std::string change_programs(std::string_view sections, std::string (*change)(std::string_view)) {
  ByteWriter out;
  constexpr size_t kHeadBytes = kTagBytes + sizeof(uint64_t);
  while (sections.size() >= kHeadBytes) {
    ByteReader in(sections);
    const std::string_view tag = in.take(kTagBytes);
    const auto size = in.get<uint64_t>();
    if (size > sections.size() - kHeadBytes) break;
    out.append(tag);
    out.text(tag == "HOST" ? std::string(in.take(size)) : change(in.take(size)));
    sections.remove_prefix(kHeadBytes + size);
  }
  out.append(sections);
  return out.bytes();
}

void run_stages(std::string_view input) {
  run_staged(runtime::parse_staged(isa::file_of(change_programs(input, with_hardware)), "input"));
}

// A scan of four numbers, between two stages of the NPU.
runtime::StagedProgram staged_sample() {
  const graph::Graph graph = optimized_model(onnx_model("Neg x4 | CumSum k0 | Neg"));
  runtime::StagedProgram program{.stages = runtime::place(graph, nullptr)};
  program.whole =
      runtime::compile_stages(program.stages, graph, sample_program().hardware, {}, false);
  return program;
}

Seeds stage_seeds() {
  const auto [whole, stages] = staged_sample();
  return {
      change_programs(isa::sections_of(runtime::staged_bytes(whole, stages)), without_hardware)};
}

// Instructions without directives skip the assembler's setting up of an NPU, which takes far
// longer.
void run_statements(std::string_view input) {
  Program program{.hardware = fixed_hardware()[0],
                  .layers = {{"layer", "fuzzed"}},
                  .dram_bytes = 2 * kDramBytes,
                  .code_address = kDramBytes};
  std::istringstream lines{std::string(input)};
  for (std::string line; std::getline(lines, line);) {
    program.instructions.push_back(
        isa::parse_instruction(program.hardware, isa::parse_statement(line)));
    program.instruction_layers.push_back(0);
    isa::instruction_text(program.hardware, program.instructions.back());
  }
  check_and_run(program);
}

Seeds statement_seeds() {
  Seeds seeds;
  for (const Program& program : lone_instructions(fixed_hardware()[0])) {
    seeds.push_back(isa::instruction_text(program.hardware, program.instructions[0]));
  }
  return seeds;
}

// Only `.hardware` can name a file.
void run_assembly(std::string_view input) {
  std::string text(input);
  for (size_t at = 0; (at = text.find(".hardware", at)) != text.npos;) {
    const std::string line = without_paths(text.substr(at, text.find('\n', at) - at));
    text.replace(at, line.size(), line);
    at += line.size();
  }
  run_staged(runtime::assemble_staged(text, scratch_file("").string()));
}

// Without the ISA's long text.
std::string staged_listing() {
  const auto [whole, stages] = staged_sample();
  std::istringstream lines(runtime::disassemble_staged(whole, stages));
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(".hardware")) line = ".hardware tiny8";
    if (!line.starts_with(".isa") && !line.starts_with(".config")) text += line + "\n";
  }
  return text;
}

Seeds assembly_seeds() {
  return {source_text("tests/isa/samples/program_v1.s"),
          source_text("tests/isa/samples/program_v2.s"), staged_listing(),
          ".version 1\n.hardware tiny8 disable=depthwise\n.dram bytes=4096\n.timing_only\n"
          ".constant \"a b\" type=float16 shape=2x2 address=0\n"};
}

void run_configuration(std::string_view input) {
  if (!isa::is_scalesim_config(input)) {
    const isa::Node root = isa::parse_document(input, "input");
    const isa::Node* base = root.find("base");
    if (base != nullptr && base->text().find('/') != std::string::npos) return;
  }
  const Hardware hardware = Hardware::load(scratch_file(input).string());
  isa::record_of(hardware);
  sim::estimate_area(hardware, technology());
  try {
    run_sample_on(hardware);
  } catch (const ProgramFault&) {  // NOLINT(bugprone-empty-catch): it need not fit this hardware
  }
}

Seeds configuration_seeds() {
  return {source_text("configs/tiny8.yaml"), source_text("tests/isa/samples/configuration_v1.yaml"),
          source_text("tests/rtl/npu/added_instructions.yaml"),
          source_text("examples/custom-instruction/config.yaml"),
          ("[general]\nrun_name = a\n[architecture_presets]\nArrayHeight: 12\nArrayWidth: 20\n"
           "IfmapSramSzkB: 48\nFilterSramSzkB: 80\nOfmapSramSzkB: 10\nDataflow: ws\nBandwidth: 6\n"
           "[run_presets]\nInterfaceBandwidth: USER\n")};
}

// A program file carries its ISA, with every formula, so this too is users' input.
void run_isa(std::string_view input) {
  isa::HardwareRecord record = isa::record_of(sample_program().hardware);
  record.isa_text = input;
  run_sample_on(isa::restore_hardware(record, "input"));
}

void run_technology(std::string_view input) {
  const auto table = sim::Technology::load(scratch_file(without_paths(input)).string());
  const Program& program = sample_program();
  static const sim::Profile profile = sim::profile(program, sim::run_systemc(program, nullptr));
  const sim::Cost cost = sim::estimate_cost(program, profile, 0, table);
  SYSTOLA_ASSERT(std::isfinite(cost.energy.total_mj()) && std::isfinite(cost.area.total_mm2()));
}

Seeds technology_seeds() {
  return {source_text("tests/simulator/samples/technology_v1.yaml"),
          source_text("configs/technology/7nm.yaml"),
          "base: 7nm\nsram_8kib_pj: 1e-9\nsram_32kib_pj: 2\nsram_1mib_pj: 1e9\ngate_um2: 0\n"};
}

}  // namespace

const Target kAssembly{"assembly", run_assembly, assembly_seeds, mutate_text};
const Target kConfiguration{"configuration", run_configuration, configuration_seeds, mutate_text};
const Target kInstructions{"instructions",
                           [](std::string_view input) { check_and_run(program_of_words(input)); },
                           instruction_seeds, mutate_bits};
const Target kIsa{"isa", run_isa, [] { return Seeds{source_text("isa/npu.yaml")}; }, mutate_text};
const Target kProgram{"program", run_program_file,
                      [] { return Seeds{without_hardware(isa::program_bytes(sample_program()))}; },
                      mutate_words};
const Target kStages{"stages", run_stages, stage_seeds, mutate_words};
const Target kStatements{"statements", run_statements, statement_seeds, mutate_text};
const Target kTechnology{"technology", run_technology, technology_seeds, mutate_text};

}  // namespace systola::fuzz
