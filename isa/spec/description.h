// The contents of an ISA file, before a configuration gives its formulas values.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "isa/hardware.h"
#include "isa/spec/document.h"
#include "isa/spec/lane_expression.h"
#include "isa/spec/members.h"
#include "isa/spec/syntax.h"

namespace systola::isa {

struct Parameter {
  std::string key;
  Place place;
  std::string description;
  std::optional<ParsedExpression> formula;  // its default, or its value if it is `derived`
  bool derived = false;

  double min = 0;
  double max = 0;
  std::vector<std::string> words;  // if any, what its values from 0 up are called
  bool or_device = false;          // a DRAM device may stand in their place, as the next value
  bool real = false;
  bool power_of_two = false;
  std::string follows_down;  // a key that it never exceeds
  bool run_time = false;
  std::optional<ParsedExpression> run_time_max;

  // As a file or `--set` gives it.
  std::string text_of(double value) const {
    return words.empty() ? fmt::format("{}", value) : words.at(static_cast<size_t>(value));
  }
};

// A part of the hardware that `disable` can remove. Formulas see its name as 1 or 0.
struct Mode {
  std::string name;
  Place place;
  std::string description;
};

struct Requirement {
  ParsedExpression holds;
  std::string message;
};

struct FieldType {
  ParsedExpression bits;
  std::optional<ParsedExpression> holds;
  bool is_signed = false;
  int64_t min = 0;                  // of an unsigned field
  std::vector<std::string> values;  // by code, if it is an enumeration
};

// One line of a list of fields: a field of some `type`, or a use of some `group`.
struct FieldEntry {
  std::string name;
  Place place;
  std::string description;
  std::string type;
  std::string group;
  int repeat = 0;
};

struct NamedFormula {
  std::string name;
  ParsedExpression formula;
};

// A group, or a layout without the header.
struct FieldList {
  std::string name;
  std::string description;
  std::string extends;  // an earlier layout, whose fields come first
  std::vector<FieldEntry> entries;
  std::vector<NamedFormula> terms;  // for the cycle formulas
};

// How the instructions of one Semantics are encoded and timed.
struct Behaviour {
  std::string name;
  Engine engine = Engine::load;
  Format format = Format::dma;
  std::string layout;
  ParsedExpression issue;
  ParsedExpression latency;
};

struct InstructionEntry {
  InstructionSpec spec;  // with an opcode of 0 until one is assigned
  Place place;
  std::string expression_text;
  std::optional<ParsedExpression> when;  // it exists only where this holds
};

struct Description {
  std::string text;  // the whole file, which ends in a line feed
  Place place;
  std::vector<Mode> modes;
  std::vector<Parameter> parameters;
  std::vector<Requirement> requirements;
  std::map<std::string, FieldType> types;
  std::vector<FieldList> groups;
  std::vector<FieldEntry> header;
  std::vector<FieldList> layouts;
  std::map<Semantics, Behaviour> behaviours;
  OperatorLatencies operators;
  std::vector<InstructionEntry> instructions;

  // Null if there is none.
  const Parameter* parameter(std::string_view key) const;
  const Mode* mode(std::string_view name) const;
  const FieldList* group(std::string_view name) const;
  const FieldList* layout(std::string_view name) const;
  // The fields that an entry stands for, under their full names.
  std::vector<FieldEntry> expand(const FieldEntry& entry) const;
};

std::shared_ptr<const Description> read_description(std::string text, const std::string& file_name);

// Refuses an ISA on which the compiler could not lower every operator of core/scalar/lanes.h. The
// ISA inside a program is not held to this, since it may be older than an operator.
void check_base_set(const Description& description);

// A vector instruction that a configuration adds.
InstructionEntry read_added_instruction(const Node& node, const Description& description);

std::string_view name_of(Reduction reduction);

}  // namespace systola::isa
