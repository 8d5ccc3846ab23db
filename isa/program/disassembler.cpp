#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/text.h"
#include "isa/hardware_state.h"
#include "isa/program/assembly.h"
#include "isa/program/encoding.h"
#include "isa/spec/literals.h"

namespace systola::isa {
namespace {

constexpr size_t kBytesPerLine = 64;

template <class... Args>
void add(std::string& text, fmt::format_string<Args...> format, Args&&... args) {
  text += fmt::format(format, std::forward<Args>(args)...);
}

// The shortest decimal that reads back exactly, or the bits of a NaN.
std::string float_text(float value) {
  if (std::isnan(value)) return fmt::format("{:#010x}", std::bit_cast<uint32_t>(value));
  return fmt::format("{}", value);
}

std::string operand_text(const Operand& operand) {
  if (operand.source == Source::immediate) {
    return float_text(std::bit_cast<float>(static_cast<uint32_t>(operand.value)));
  }
  const bool is_stream = operand.source == Source::first || operand.source == Source::second;
  if (is_stream && operand.value == 0) return std::string(name_of(operand.source));
  return fmt::format("{}@{}", name_of(operand.source), operand.value);
}

std::string type_text(const TensorType& type) {
  return fmt::format("type={} shape={}", name_of(type.dtype), shape_text(type.shape));
}

std::string strides_text(const Dims& strides) {
  return strides.empty() ? "\"\"" : fmt::format("{}", fmt::join(strides, ","));
}

void add_binding(std::string& text, std::string_view directive, const Binding& binding) {
  add(text, "{} {} {} stored={} address={} strides={}", directive, quote(binding.name),
      type_text(binding.type), name_of(binding.stored_type), binding.address,
      strides_text(binding.strides));
  if (binding.factor) add(text, " factor={}", float_text(*binding.factor));
  if (binding.zero_point != 0) add(text, " zero_point={}", binding.zero_point);
  text += '\n';
}

// Of a program or of an entry point.
void add_ports(std::string& text, const auto& owner) {
  for (const Binding& binding : owner.inputs) add_binding(text, ".input", binding);
  for (const Binding& binding : owner.outputs) add_binding(text, ".output", binding);
}

void add_recipe(std::string& text, const Recipe& recipe) {
  add(text, ".recipe {} {}\n", quote(recipe.source), type_text(recipe.source_type));
  for (const PackingStep& step : recipe.steps) {
    add(text, ".step shape={} fill={}{}\n", shape_text(step.shape), step.fill,
        step.kept != 0 ? fmt::format(" kept={}", step.kept) : "");
    for (const auto& [from, to, to_high_nibble] : step.copies) {
      add(text, ".copy shape={} from={} from_strides={} to={} to_strides={}{}\n",
          shape_text(from.shape), from.offset, strides_text(from.strides), to.offset,
          strides_text(to.strides), to_high_nibble ? " high=1" : "");
    }
  }
}

void add_layer(std::string& text, const Layer& layer, size_t index) {
  add(text, "\n.layer {} kind={} macs={}", quote(layer.name), quote(layer.kind), layer.macs);
  for (const std::string& node : layer.nodes) add(text, " node={}", quote(node));
  add(text, "  # layer {}\n", index);
}

// A layer is declared as late as the layers' order allows.
void add_code(std::string& text, const Program& program) {
  SYSTOLA_ASSERT(program.instruction_layers.size() == program.instructions.size());
  size_t declared = 0;
  size_t current = 0;
  auto entry = program.entries.begin();
  const auto add_entries = [&](size_t next) {
    for (; entry != program.entries.end() && std::cmp_less_equal(entry->first_instruction, next);
         ++entry) {
      add(text, "\n.entry {}\n", quote(entry->name));
      add_ports(text, *entry);
    }
  };
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    add_entries(i);
    const auto layer = static_cast<size_t>(program.instruction_layers[i]);
    SYSTOLA_ASSERT(layer < program.layers.size());
    if (layer < declared && layer != current) {
      add(text, ".in {}  # {}\n", layer, quote(program.layers[layer].name));
    }
    for (; declared <= layer; ++declared) add_layer(text, program.layers[declared], declared);
    current = layer;
    if (const int core = program.instructions[i].core;
        core != (i > 0 ? program.instructions[i - 1].core : 0))
      add(text, ".core {}\n", core);
    add(text, "  {}  # {}\n", instruction_text(program.hardware, program.instructions[i]), i);
  }
  add_entries(program.instructions.size());
  for (; declared < program.layers.size(); ++declared) {
    add_layer(text, program.layers[declared], declared);
  }
}

void add_bytes(std::string& text, std::string_view directive, std::span<const std::byte> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  while (!bytes.empty()) {
    const size_t count = std::min(bytes.size(), kBytesPerLine);
    std::array<char, 2 * kBytesPerLine> digits;
    for (size_t i = 0; i < count; ++i) {
      digits[2 * i] = kDigits[static_cast<size_t>(bytes[i] >> 4)];
      digits[2 * i + 1] = kDigits[static_cast<size_t>(bytes[i]) & 15];
    }
    text.append(directive).append(" ").append(digits.data(), 2 * count) += '\n';
    bytes = bytes.subspan(count);
  }
}

void add_quoted_lines(std::string& text, std::string_view directive, std::string_view lines) {
  text += '\n';
  for (size_t end = lines.find('\n'); end != std::string_view::npos; end = lines.find('\n')) {
    add(text, "{} {}\n", directive, quote(lines.substr(0, end)));
    lines.remove_prefix(end + 1);
  }
}

}  // namespace

std::string instruction_text(const Hardware& hardware, const Instruction& instruction) {
  check_encodable(hardware, instruction);
  const Operation& operation = hardware.state().operation(instruction);
  std::string text = operation.spec->name;

  // The opcode and the named operands are shown here, and so left out of the fields.
  Instruction rest = instruction;
  rest.opcode = 0;
  if (auto* vector = std::get_if<Vector>(&rest.fields)) {
    const std::vector<std::string>& names = operation.spec->operands;
    for (size_t i = 0; i < names.size(); ++i) {
      add(text, "{}{}={}", i == 0 ? "(" : ", ", names[i], operand_text(vector->operands[i]));
      vector->operands[i] = {};
    }
    text += ')';
  }

  const Slots slots = to_slots(rest);
  for (const Field& field : operation.layout->fields) {
    const Member& member = members(operation.layout->format)[field.slot];
    const int64_t value = slots[field.slot];
    if (value == member.initial) continue;
    if (member.domain == Domain::flag) {
      add(text, " {}", field.name);
    } else if (!field.values.empty()) {
      add(text, " {}={}", field.name,
          field.names[std::ranges::find(field.values, value) - field.values.begin()]);
    } else {
      add(text, " {}={}", field.name, value);
    }
  }
  return text;
}

std::string disassemble(const Program& program, bool with_contents) {
  const bool with_recipes = with_contents;
  with_contents = with_contents && !program.timing_only;
  const HardwareRecord record = record_of(program.hardware);
  std::string text;
  add(text, ".version {}\n.hardware {}  # as .config and .isa describe it below\n",
      kAssemblyVersion, quote(record.name));
  add(text, ".dram bytes={} code={}\n", program.dram_bytes, program.code_address);
  if (!with_contents) text += ".timing_only\n";
  for (const auto& [name, address, size_bytes] : program.state) {
    add(text, ".state {} address={} bytes={}\n", quote(name), address, size_bytes);
  }
  for (const auto& [name, value] : program.settings) {
    add(text, ".setting {} {} bytes=\"{:02x}\"\n", quote(name), type_text(value.type()),
        fmt::join(std::span(reinterpret_cast<const uint8_t*>(value.data()), value.size_bytes()),
                  ""));
  }
  for (const auto& [name, min, max] : program.arguments) {
    add(text, ".argument {} min={} max={}\n", quote(name), min, max);
  }
  add_ports(text, program);
  add_code(text, program);
  add_quoted_lines(text, ".config", record.configuration_text);
  add_quoted_lines(text, ".isa", record.isa_text);
  for (const Segment& segment : program.constants) {
    add(text, "\n.constant {} {} address={}\n", quote(segment.name),
        type_text(segment.contents.type()), segment.address);
    if (with_recipes && segment.recipe) add_recipe(text, *segment.recipe);
    if (!with_contents) continue;
    const Tensor& tensor = segment.contents.get();
    add_bytes(text, ".bytes", {tensor.data(), static_cast<size_t>(tensor.size_bytes())});
  }
  if (with_recipes && !program.origin.empty())
    add_bytes(text += '\n', ".origin", std::as_bytes(std::span(program.origin)));
  return text;
}

std::string describe(const Program& program, int64_t instruction) {
  return fmt::format("layer '{}', instruction {} ({})",
                     program.layers.at(program.instruction_layers.at(instruction)).name,
                     instruction, program.hardware.spec(program.instructions.at(instruction)).name);
}

}  // namespace systola::isa
