#include "isa/generate/package.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <functional>
#include <span>

#include "core/text.h"
#include "isa/generate/registers.h"
#include "isa/hardware_state.h"
#include "isa/semantics/semantics.h"

namespace systola::isa {
namespace {

constexpr int64_t kWidestAxiBusBytes = 128;

// Two of the ISA's field names are SystemVerilog keywords.
std::string member_name(const std::string& name) {
  return name == "type" ? "dtype" : name == "wait" ? "waits" : name;
}

std::string enumeration(const std::string& name, int64_t bits,
                        const std::vector<std::string>& values) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < values.size(); ++i) {
    lines.push_back(fmt::format("    {}{} = {}", camel_case(name), camel_case(values[i]), i));
  }
  return fmt::format("  typedef enum logic [{}:0] {{\n{}\n  }} {}_t;\n", bits - 1,
                     join(lines, ",\n"), name);
}

std::string parameters(const Hardware& hardware) {
  const Config& config = hardware.config();
  std::string text;
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, int64_t>>{
           {"Rows", config.rows},
           {"Cols", config.cols},
           {"Lanes", config.lanes},
           {"LineBytes", config.line_bytes},
           {"ScratchpadBanks", config.scratchpad_banks},
           {"BankBytes", config.bank_bytes},
           {"AccumulatorBanks", config.accumulator_banks},
           {"AccumulatorBankRows", config.accumulator_bank_rows},
           {"BusBytes", config.bus_bytes},
           {"BurstBytes", config.burst_bytes},
           {"InstructionBytes", config.instruction_bytes},
           {"FetchDepth", config.fetch_depth},
           {"QueueDepth", config.queue_depth},
           {"DmaDepth", config.dma_depth},
           {"DataAlignmentBytes", config.data_alignment_bytes},
           {"Operands", kMaxOperands},
           {"Engines", kEngineCount}}) {
    text += fmt::format("  localparam int {} = {};\n", name, value);
  }
  text += fmt::format("  localparam bit HasShadowWeights = 1'b{:d};\n", config.shadow_weights);
  text += fmt::format("  localparam bit HasFusedResidual = 1'b{:d};\n", config.fused_residual);
  for (const auto& [semantics, behaviour] : hardware.state().description->behaviours) {
    text += fmt::format("  localparam bit Has{} = 1'b{:d};\n", camel_case(behaviour.name),
                        hardware.find(semantics) != nullptr);
  }
  return text;
}

std::string field_types(const Hardware::State& state) {
  std::string text = "  typedef logic [8*InstructionBytes-1:0] instruction_t;\n";
  for (const auto& [name, type] : state.description->types) {
    const int64_t bits =
        Formula::compile(type.bits, std::bind_front(&Parameters::lookup, &state.parameters))
            .evaluate();
    text += type.values.empty() ? fmt::format("  typedef logic {}[{}:0] {}_t;\n",
                                              type.is_signed ? "signed " : "", bits - 1, name)
                                : enumeration(name, bits, type.values);
  }
  return text;
}

// Fields are packed upwards from bit 0, so a struct lists them last first.
std::string structure(const FieldList& list) {
  std::string members = list.extends.empty() ? "" : fmt::format("    {0}_t {0};\n", list.extends);
  for (const FieldEntry& entry : list.entries) {
    members.insert(0,
                   fmt::format("    {}_t {}{};\n", entry.group.empty() ? entry.type : entry.group,
                               entry.repeat > 0 ? fmt::format("[{}:0] ", entry.repeat - 1) : "",
                               member_name(entry.name)));
  }
  return fmt::format("\n  typedef struct packed {{\n{}  }} {}_t;\n", members, list.name);
}

std::string structures(const Description& description) {
  std::string text;
  for (const FieldList& group : description.groups) text += structure(group);
  text += structure({.name = "header", .entries = description.header});
  for (const FieldList& layout : description.layouts) text += structure(layout);
  return text;
}

std::string decoding(const Hardware& hardware) {
  const auto& behaviours = hardware.state().description->behaviours;
  std::vector<std::string> engines;
  for (int e = 0; e < kEngineCount; ++e) engines.emplace_back(name_of(static_cast<Engine>(e)));
  std::vector<std::string> kinds{"none"};
  std::string engine_cases;
  for (const auto& [semantics, behaviour] : behaviours) {
    kinds.push_back(behaviour.name);
    engine_cases += fmt::format("      Semantics{}: return Engine{};\n", camel_case(behaviour.name),
                                camel_case(name_of(behaviour.engine)));
  }
  std::string opcode_cases;
  for (const InstructionSpec& spec : hardware.instructions()) {
    // The quotes keep a name from being read as a tool's directive.
    opcode_cases += fmt::format("      {}: return Semantics{};  // \"{}\"\n", spec.opcode,
                                camel_case(behaviours.at(spec.semantics).name), spec.name);
  }
  return fmt::format(R"({}{}
  function automatic semantics_t semantics_of(opcode_t opcode);
    unique case (opcode)
{}      default: return SemanticsNone;
    endcase
  endfunction

  function automatic engine_t engine_of(opcode_t opcode);
    unique case (semantics_of(opcode))
{}      default: return EngineLoad;
    endcase
  endfunction
)",
                     enumeration("engine", std::bit_width(engines.size() - 1), engines),
                     enumeration("semantics", std::bit_width(kinds.size() - 1), kinds),
                     opcode_cases, engine_cases);
}

std::string registers() {
  std::string text;
  const auto add = [&](std::string_view prefix, int bits, std::span<const NamedValue> table) {
    for (const NamedValue& entry : table) {
      text += fmt::format("  localparam logic [{}:0] {}{} = {}'h{:x};\n", bits - 1, prefix,
                          camel_case(entry.name), bits, entry.value);
    }
  };
  add("Register", 8, kRegisters);
  add("Control", 32, kControlBits);
  add("Status", 32, kStatusBits);
  std::vector<std::string> faults;
  for (const NamedValue& fault : kFaults) {
    SYSTOLA_ASSERT(fault.value == faults.size());
    faults.emplace_back(fault.name);
  }
  return text + enumeration("fault", std::bit_width(faults.size() - 1), faults);
}

// An ISA may lack these flags, and its lanes then never stop.
std::string stops(const Hardware& hardware) {
  const FieldLayout& layout = hardware.state().parameters.layouts.at(Semantics::vector);
  const auto flag = [&](const char* name) {
    return layout.find(name) != nullptr ? fmt::format("op.{}", name) : "1'b0";
  };
  return fmt::format(R"(
  typedef struct packed {{
    logic on_nan;
    logic on_overflow;
  }} stops_t;

  /* verilator lint_off UNUSEDSIGNAL */
  function automatic stops_t stops_of(vector_t op);
    return '{{on_nan: {}, on_overflow: {}}};
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */
)",
                     flag("stop_on_nan"), flag("stop_on_overflow"));
}

std::string system_parameters(const Config& config) {
  return fmt::format(
      "  localparam int Cores = {};\n  localparam bit HoldsOutputs = 1'b{:d};\n"
      "  localparam bit HoldsInputs = 1'b{:d};\n  localparam int SparseFactor = {};\n",
      config.cores, config.dataflow == Dataflow::output, config.dataflow == Dataflow::input,
      config.sparse_factor);
}

// What an ISA file may lack, and the RTL still names.
std::string optional_parts(const Hardware& hardware) {
  const Config& config = hardware.config();
  const Description& isa = *hardware.state().description;
  std::string text = fmt::format(
      "  localparam int WeightGroup = {};\n  localparam int AffineCycles = {};\n"
      "  localparam bit HasArguments = 1'b{:d};\n",
      config.weight_group, config.affine_cycles, hardware.has_arguments());
  text += fmt::format(
      "  localparam int DepthwiseTapsY = {};\n  localparam int DepthwiseTapsX = {};\n"
      "  localparam int DepthwiseWidth = {};\n",
      config.depthwise_taps_y, config.depthwise_taps_x, config.depthwise_width);
  text += system_parameters(config);
  if (isa.layout("peer") == nullptr) {
    text += R"(  typedef logic completions_t;
  typedef struct packed {
    completions_t stores;
    completions_t loads;
    logic core;
  } peer_t;
)";
  }
  for (const KnownSemantics& known : kSemantics) {
    if (isa.behaviours.contains(known.semantics)) continue;
    text += fmt::format(
        "  localparam bit Has{0} = 1'b0;\n  localparam semantics_t Semantics{0} = SemanticsNone;\n",
        camel_case(known.name));
  }
  if (!hardware.has_arguments()) {
    std::vector<std::string> fields;
    for (int i = 0; i <= static_cast<int>(AffineField::channels); ++i) {
      fields.emplace_back(name_of(static_cast<AffineField>(i)));
    }
    text += enumeration("affine_field", 4, fields) + R"(  typedef logic argument_value_t;
  typedef struct packed {
    logic [15:0] scale;
    argument_value_t from;
    logic [1:0] argument;
    affine_field_t sets;
  } affine_t;
)";
  }
  return text + fmt::format(R"(
  typedef affine_t [1:0] affines_t;
  /* verilator lint_off UNUSEDSIGNAL */
  function automatic affines_t affines_of(header_t header);
    return {};
  endfunction
  /* verilator lint_on UNUSEDSIGNAL */
)",
                            hardware.has_arguments() ? "header.affines" : "'0");
}

// Of a product and of a move. The engines have as many stages.
std::string latencies(const Hardware& hardware) {
  const auto move = std::ranges::find_if(hardware.instructions(), [](const InstructionSpec& spec) {
    return spec.expr && spec.expr.op() == ScalarOp::input && spec.reduction == Reduction::none;
  });
  const InstructionSpec* product = hardware.find(Semantics::matmul);
  if (product == nullptr || move == hardware.instructions().end()) {
    refuse("the RTL needs an ISA with a matmul and a move");
  }
  return fmt::format(
      "  localparam int MatrixLatencyCycles = {};\n  localparam int VectorLatencyCycles = {};\n\n",
      hardware.timing({.opcode = product->opcode, .fields = Matrix{}}).latency_cycles,
      hardware.timing({.opcode = move->opcode, .fields = Vector{}}).latency_cycles);
}

std::string encoding(const Hardware& hardware) {
  return parameters(hardware) + "\n" + field_types(hardware.state()) +
         structures(*hardware.state().description) + "\n" + decoding(hardware);
}

}  // namespace

std::string camel_case(std::string_view name) {
  std::string text;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '_') continue;
    const bool starts_word = i == 0 || name[i - 1] == '_';
    text += starts_word ? static_cast<char>(std::toupper(static_cast<unsigned char>(name[i])))
                        : name[i];
  }
  return text;
}

uint64_t hardware_id(const Hardware& hardware) {
  std::string text = encoding(hardware);
  for (const InstructionSpec& spec : hardware.instructions()) {
    if (spec.expr) text += fmt::format("{} {}\n", name_of(spec.reduction), to_text(spec.expr));
  }
  // Hardware that has none of them keeps the id that it had before they came.
  const std::string system = system_parameters(hardware.config());
  if (system != system_parameters({})) text += system;
  return fingerprint(text);
}

std::string systemverilog_package(const Hardware& hardware) {
  const Config& config = hardware.config();
  const int64_t widest = std::min(kWidestAxiBusBytes, config.instruction_bytes);
  if (config.bus_bytes > widest) {
    refuse("dram.bus_bytes is {}, but the RTL's AXI bus carries at most {} bytes", config.bus_bytes,
           widest);
  }
  return fmt::format(
      "// Generated by Systola from the ISA file and a configuration. Do not edit.\n"
      "/* verilator lint_off UNUSEDPARAM */\n"
      "/* verilator lint_off SYMRSVDWORD */\n"
      "package systola_isa_pkg;\n"
      "  localparam logic [63:0] HardwareId = 64'h{:016x};\n\n{}\n{}endpackage\n"
      "/* verilator lint_on SYMRSVDWORD */\n"
      "/* verilator lint_on UNUSEDPARAM */\n",
      hardware_id(hardware), encoding(hardware),
      latencies(hardware) + registers() + stops(hardware) + optional_parts(hardware));
}

}  // namespace systola::isa
