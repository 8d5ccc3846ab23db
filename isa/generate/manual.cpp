#include "isa/generate/manual.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "core/text.h"
#include "isa/hardware_state.h"

namespace systola::isa {
namespace {

using State = Hardware::State;
using Cells = std::vector<std::string>;

std::string code(std::string_view text) {
  return fmt::format("`{}`", text);
}

std::string row(Cells cells) {
  for (std::string& cell : cells) {
    std::ranges::replace_if(cell, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
    for (size_t at = 0; (at = cell.find('|', at)) != cell.npos; at += 2) cell.insert(at, "\\");
  }
  return "| " + join(cells, " | ") + " |\n";
}

std::string table_head(const Cells& titles) {
  return "\n" + row(titles) + row(Cells(titles.size(), "---"));
}

std::string engine_title(Engine engine) {
  std::string title(name_of(engine));
  for (char& c : title) c = static_cast<char>(std::toupper(c));
  return title;
}

std::string parameter_notes(const Parameter& parameter) {
  std::string notes = parameter.description;
  if (parameter.power_of_two) notes += " A power of two.";
  if (!parameter.follows_down.empty()) notes += " At most " + code(parameter.follows_down) + ".";
  if (parameter.run_time) notes += " May change after compiling";
  if (parameter.run_time_max) notes += ", up to " + code(parameter.run_time_max->text);
  return parameter.run_time ? notes + "." : notes;
}

std::string parameters_section(const State& state) {
  std::string keys = table_head({"Key", "Here", "Range", "Unless set", "Meaning"});
  std::string derived = table_head({"Name", "Here", "Formula", "Meaning"});
  for (const Parameter& parameter : state.description->parameters) {
    const std::string value = state.parameters.values.at(parameter.key).text(parameter);
    const std::string formula = parameter.formula ? code(parameter.formula->text) : "the base's";
    if (parameter.derived) {
      derived += row({code(parameter.key), value, formula, parameter.description});
    } else if (!parameter.words.empty()) {
      const std::string devices =
          parameter.or_device ? ", " + join(dram_device_names()) + ", or a file" : "";
      keys += row({code(parameter.key), value, join(parameter.words) + devices, formula,
                   parameter_notes(parameter)});
    } else {
      keys +=
          row({code(parameter.key), value, fmt::format("{} to {}", parameter.min, parameter.max),
               formula, parameter_notes(parameter)});
    }
  }
  std::string text = "\n## Parameters\n" + keys + "\nThese follow from the keys:\n" + derived +
                     "\nA configuration is refused unless all of these hold:\n\n";
  for (const Requirement& requirement : state.description->requirements) {
    text += "- " + code(requirement.holds.text) + "\n";
  }
  return text;
}

std::string modes_section(const State& state) {
  if (state.description->modes.empty()) return "";
  std::string text = "\n## Modes\n\nEach is 1 in a formula, or 0 if `disable` names it.\n" +
                     table_head({"Mode", "Here", "Meaning"});
  for (const Mode& mode : state.description->modes) {
    text += row({code(mode.name), state.choices.disabled.contains(mode.name) ? "off" : "on",
                 mode.description});
  }
  return text;
}

std::string opcode_text(const InstructionSpec& spec) {
  return fmt::format("{:#04x}", spec.opcode);
}

std::string instructions_section(const Hardware& hardware) {
  const State& state = hardware.state();
  std::string fixed = table_head({"Name", "Opcode", "Engine", "Layout", "Optional", "Does"});
  std::string vector = table_head(
      {"Name", "Opcode", "Operands", "Expression", "Reduces by", "Latency", "Optional", "Notes"});
  for (const auto& [spec, place, expression, when] : state.description->instructions) {
    if (spec.semantics == Semantics::vector || state.choices.disabled.contains(spec.name)) continue;
    fixed +=
        row({code(spec.name), opcode_text(spec), engine_title(spec.engine),
             code(state.parameters.layouts.at(spec.semantics).name), spec.optional ? "yes" : "",
             spec.description + (when ? " It exists only where " + code(when->text) + "." : "")});
  }
  for (const InstructionSpec& spec : state.instructions) {
    if (spec.semantics != Semantics::vector) continue;
    const Operation& operation = *state.find(spec.opcode);
    const std::string optional = spec.optional ? "yes" : "";
    const Timing timing = hardware.timing({.opcode = spec.opcode, .fields = Vector{}});
    vector += row({code(spec.name), opcode_text(spec), join(spec.operands),
                   code(operation.expression_text),
                   spec.reduction == Reduction::none ? "" : std::string(name_of(spec.reduction)),
                   std::to_string(timing.latency_cycles), optional, spec.description});
  }
  return "\n## Transfer and matrix instructions\n" + fixed +
         "\n## Vector instructions\n\nAll have the `vector` layout. A configuration can "
         "[add more](custom-instructions.md).\n" +
         vector;
}

std::string timing_section(const Description& isa) {
  std::string text =
      "\n## Cycles\n\n[The timing rules](hardware.md) say how `issue` and `latency` are "
      "counted.\n" +
      table_head({"Instruction", "Issue", "Latency"});
  for (const auto& [semantics, behaviour] : isa.behaviours) {
    text += row({semantics == Semantics::vector ? "any vector one" : code(behaviour.name),
                 code(behaviour.issue.text), code(behaviour.latency.text)});
  }
  text += table_head({"Layout", "Term", "Stands for"});
  for (const FieldList& layout : isa.layouts) {
    for (const NamedFormula& term : layout.terms) {
      text += row({code(layout.name), code(term.name), code(term.formula.text)});
    }
  }
  text +=
      "\n`channel_operands` and `row_operands` count the operands of those sources, and `reduces` "
      "is 1 or 0.\n`expression_cycles` is the longest path through the expression's operators:\n" +
      table_head({"Cycles", "Operators"});
  std::map<int64_t, Cells> by_latency;
  for (const auto& [op, cycles] : isa.operators) by_latency[cycles].push_back(code(name_of(op)));
  for (const auto& [cycles, names] : by_latency) text += row({std::to_string(cycles), join(names)});
  return text;
}

std::string values_text(const Field& field) {
  if (field.names.empty()) return fmt::format("{} to {}", field.min, field.max);
  Cells codes;
  for (const std::string& name : field.names) {
    codes.push_back(fmt::format("{} {}", codes.size(), name));
  }
  return join(codes);
}

std::string field_row(const Description& isa, const Field& field, const std::string& prose) {
  return row({code(field.name), std::to_string(field.offset_bits), std::to_string(field.width_bits),
              code(isa.types.at(field.type).bits.text), values_text(field), prose});
}

std::string fields_table(const Description& isa, const std::vector<FieldEntry>& entries,
                         const FieldLayout& layout) {
  std::string text = table_head({"Field", "First bit", "Bits", "Width", "Values", "Meaning"});
  std::string groups;
  for (const FieldEntry& entry : entries) {
    for (const FieldEntry& field : isa.expand(entry)) {
      text += field_row(isa, *layout.find(field.name), field.description);
    }
    if (entry.group.empty()) continue;
    groups += fmt::format("- {0} (see [{1}](#{1})): {2}\n", code(entry.name), entry.group,
                          entry.description);
  }
  return groups.empty() ? text : text + "\n" + groups;
}

std::string encoding_section(const State& state) {
  const Description& isa = *state.description;
  const FieldLayouts& layouts = state.parameters.layouts;
  std::string text = fmt::format(
      "\n## Encoding\n\nAn instruction takes `instruction_bytes`, here {}: the smallest power of "
      "two "
      "that holds the widest layout.\nFields are packed upwards from bit 0 of byte 0, negative "
      "numbers are two's complement, and spare bits are 0.\nEvery layout starts with this "
      "header:\n",
      state.parameters.config.instruction_bytes);
  text += fields_table(isa, isa.header, layouts.begin()->second);
  for (const FieldList& list : isa.layouts) {
    const auto used = std::ranges::find_if(
        layouts, [&](const auto& entry) { return entry.second.name == list.name; });
    if (used == layouts.end()) continue;
    text += fmt::format("\n### {}\n\n{}\n", code(list.name), list.description);
    if (!list.extends.empty()) text += "\nThe fields of " + code(list.extends) + " come first.\n";
    text += fields_table(isa, list.entries, used->second);
  }
  text += "\n## Groups of fields\n";
  for (const FieldList& group : isa.groups) {
    text += fmt::format("\n### {}\n\n{}\n", code(group.name), group.description);
  }
  return text;
}

}  // namespace

std::string manual(const Hardware& hardware) {
  const State& state = hardware.state();
  return fmt::format(
             "# The instruction set\n\nGenerated from `isa/npu.yaml`, with the values of `{}`. "
             "After changing that file, run\n`SYSTOLA_REGENERATE=manual build/bin/isa_tests`. See "
             "also [configurations](configuration.md) and\n[assembly and program "
             "files](programs.md).\n",
             state.name) +
         parameters_section(state) + modes_section(state) + instructions_section(hardware) +
         timing_section(*state.description) + encoding_section(state);
}

}  // namespace systola::isa
