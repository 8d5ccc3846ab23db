#include "isa/spec/description.h"

#include <algorithm>

#include "core/scalar/lanes.h"
#include "core/text.h"
#include "isa/semantics/semantics.h"
#include "isa/spec/literals.h"
#include "isa/spec/migration.h"

namespace systola::isa {
namespace {

constexpr int kVersion = 2;
constexpr int kMaxOpcode = 65535;
constexpr size_t kMaxInstructions = 1024;
constexpr int kMaxOperatorCycles = 1000;
constexpr double kLargestExactInteger = 0x1p53;

const KnownSemantics& semantics_named(const std::string& name, const Place& place) {
  std::vector<std::string> names;
  for (const KnownSemantics& known : kSemantics) {
    if (known.name == name) return known;
    names.emplace_back(known.name);
  }
  refuse_at(place, "unknown semantics {}; there are {}", excerpt(name), join(names));
}

const FieldList* find_list(const std::vector<FieldList>& lists, std::string_view name) {
  const auto found = std::ranges::find(lists, name, &FieldList::name);
  return found == lists.end() ? nullptr : &*found;
}

const std::string& list_name(const Node& node, const std::vector<FieldList>& lists) {
  if (find_list(lists, node.text()) == nullptr) {
    std::vector<std::string> names;
    for (const FieldList& list : lists) names.push_back(list.name);
    refuse_at(node.place, "{} is not defined above{}", excerpt(node.text()),
              suggestion(node.text(), names));
  }
  return node.text();
}

ParsedExpression expression(const Node& node) {
  return parse_expression(node.text(), node.place);
}

std::optional<ParsedExpression> optional_expression(const Node& map, std::string_view key) {
  const Node* node = map.find(key);
  return node != nullptr ? std::optional(expression(*node)) : std::nullopt;
}

int integer_in(const Node& node, int low, int high) {
  const int64_t value = node.integer();
  if (value < low || value > high) {
    refuse_at(node.place, "{} must be from {} to {}, not {}", node.key, low, high, value);
  }
  return static_cast<int>(value);
}

const std::string& identifier(const Node& node) {
  if (!is_identifier(node.text())) {
    refuse_at(node.place, "{} is not a name of letters, digits and underscores",
              excerpt(node.text()));
  }
  return node.text();
}

Parameter read_parameter(const Node& node) {
  Parameter parameter{node.key, node.place, node.text_at("description")};
  if (node.find("value") != nullptr) {
    node.allow_keys({"value", "description"});
    parameter.formula = expression(node.at("value"));
    parameter.derived = true;
    return parameter;
  }
  if (const Node* words = node.find("words")) {
    node.allow_keys({"words", "or_device", "default", "run_time", "description"});
    for (const Node& word : words->items()) parameter.words.push_back(word.text());
    if (parameter.words.empty()) refuse_at(words->place, "there are no words");
    parameter.or_device = node.flag_at("or_device");
    parameter.run_time = node.flag_at("run_time");
    parameter.max = static_cast<double>(parameter.words.size() - (parameter.or_device ? 0 : 1));
    parameter.formula = optional_expression(node, "default");
    return parameter;
  }
  node.allow_keys({"range", "words", "default", "real", "power_of_two", "follows_down", "run_time",
                   "run_time_max", "description"});
  const std::vector<Node>& range = node.at("range").items();
  if (range.size() != 2 || range[0].number() < 0 || range[0].number() > range[1].number() ||
      range[1].number() > kLargestExactInteger) {
    refuse_at(node.at("range").place, "a range is [least, greatest], between 0 and 2^53");
  }
  parameter.min = range[0].number();
  parameter.max = range[1].number();
  parameter.formula = optional_expression(node, "default");
  parameter.real = node.flag_at("real");
  parameter.power_of_two = node.flag_at("power_of_two");
  parameter.follows_down = node.text_at("follows_down");
  parameter.run_time = node.flag_at("run_time");
  parameter.run_time_max = optional_expression(node, "run_time_max");
  return parameter;
}

FieldType read_type(const Node& node) {
  node.allow_keys({"bits", "holds", "signed", "min", "values"});
  FieldType type{expression(node.at("bits")), optional_expression(node, "holds"),
                 node.flag_at("signed")};
  if (const Node* min = node.find("min")) type.min = integer_in(*min, 0, 1);
  if (const Node* values = node.find("values")) {
    for (const Node& value : values->items()) type.values.push_back(value.text());
  }
  return type;
}

FieldEntry read_field(const Node& node, const Description& isa) {
  FieldEntry entry{node.key, node.place};
  if (node.kind == Node::Kind::map) {
    node.allow_keys({"group", "repeat", "description"});
    entry.description = node.text_at("description");
    entry.group = list_name(node.at("group"), isa.groups);
    if (const Node* repeat = node.find("repeat")) entry.repeat = integer_in(*repeat, 1, kMaxSlots);
    return entry;
  }
  if (node.items().size() != 2) refuse_at(node.place, "a field is [type, prose]");
  entry.type = node.children[0].text();
  entry.description = node.children[1].text();
  if (!isa.types.contains(entry.type)) {
    std::vector<std::string> names;
    for (const auto& [name, type] : isa.types) names.push_back(name);
    refuse_at(node.place, "unknown type {}{}", excerpt(entry.type), suggestion(entry.type, names));
  }
  return entry;
}

std::vector<FieldEntry> read_fields(const Node& node, const Description& isa) {
  std::vector<FieldEntry> entries;
  for (const Node& field : node.entries()) entries.push_back(read_field(field, isa));
  if (entries.empty()) refuse_at(node.place, "there are no fields here");
  return entries;
}

FieldList read_group(const Node& node, const Description& isa) {
  node.allow_keys({"description", "fields"});
  FieldList group{node.key, node.text_at("description"), "", read_fields(node.at("fields"), isa)};
  for (const FieldEntry& entry : group.entries) {
    if (entry.type.empty()) refuse_at(entry.place, "a group cannot hold another");
  }
  return group;
}

FieldList read_layout(const Node& node, const Description& isa) {
  node.allow_keys({"description", "extends", "fields", "terms"});
  FieldList layout{node.key, node.text_at("description"), "", read_fields(node.at("fields"), isa)};
  if (const Node* extends = node.find("extends")) layout.extends = list_name(*extends, isa.layouts);
  if (const Node* terms = node.find("terms")) {
    for (const Node& term : terms->entries()) layout.terms.push_back({term.key, expression(term)});
  }
  return layout;
}

void read_behaviour(const Node& node, Description& isa) {
  node.allow_keys({"engine", "layout", "issue", "latency"});
  const KnownSemantics& known = semantics_named(node.key, node.place);
  if (node.at("engine").text() != name_of(known.engine)) {
    refuse_at(node.at("engine").place, "only the {} engine can do {}", name_of(known.engine),
              known.name);
  }
  isa.behaviours[known.semantics] = {node.key,
                                     known.engine,
                                     known.format,
                                     list_name(node.at("layout"), isa.layouts),
                                     expression(node.at("issue")),
                                     expression(node.at("latency"))};
}

void read_operator(const Node& node, Description& isa) {
  const auto op = scalar_op_named(node.key);
  if (!op || !is_lane_op(*op)) {
    refuse_at(node.place, "the lanes have no operator {}", excerpt(node.key));
  }
  isa.operators[*op] = integer_in(node, 1, kMaxOperatorCycles);
}

Reduction read_reduction(const Node& node) {
  for (const Reduction reduction : {Reduction::none, Reduction::sum, Reduction::max}) {
    if (node.text() == name_of(reduction)) return reduction;
  }
  refuse_at(node.place, "reduce is none, sum or max, not {}", excerpt(node.text()));
}

void read_vector_semantics(const Node& node, const Description& isa, InstructionEntry& entry) {
  InstructionSpec& spec = entry.spec;
  const Node& operands = node.at("operands");
  if (operands.items().empty() || std::ssize(operands.items()) > kMaxOperands) {
    refuse_at(operands.place, "an instruction has from 1 to {} operands", kMaxOperands);
  }
  for (const Node& operand : operands.items()) {
    if (std::ranges::count(spec.operands, identifier(operand)) != 0) {
      refuse_at(operand.place, "the operand '{}' is given twice", operand.text());
    }
    spec.operands.push_back(operand.text());
  }
  const ParsedExpression written = expression(node.at("expr"));
  entry.expression_text = written.text;
  std::vector<InstructionSpec> earlier;
  for (const InstructionEntry& known : isa.instructions) earlier.push_back(known.spec);
  spec.expr = lane_expression(written, spec.operands, isa.operators, earlier);
  spec.uses_tables = std::ranges::any_of(
      flatten(spec.expr), [](const ExprStep& step) { return is_table_op(step.expr.op()); });
  if (const Node* reduce = node.find("reduce")) spec.reduction = read_reduction(*reduce);
}

InstructionEntry read_instruction(const Node& node, const Description& isa) {
  InstructionEntry entry{.place = node.place};
  InstructionSpec& spec = entry.spec;
  const Node* semantics = node.find("semantics");
  if (semantics != nullptr) {
    node.allow_keys({"name", "opcode", "semantics", "optional", "when", "description"});
  } else {
    node.allow_keys({"name", "opcode", "operands", "expr", "reduce", "optional", "description"});
  }
  const KnownSemantics& known =
      semantics_named(semantics != nullptr ? semantics->text() : "vector", node.place);
  if (!isa.behaviours.contains(known.semantics)) {
    refuse_at(node.place, "the ISA's semantics lack '{}'", known.name);
  }
  spec.name = identifier(node.at("name"));
  spec.engine = known.engine;
  spec.semantics = known.semantics;
  spec.description = trimmed(node.text_at("description"));
  spec.optional = node.flag_at("optional");
  entry.when = optional_expression(node, "when");
  if (const Node* opcode = node.find("opcode")) spec.opcode = integer_in(*opcode, 1, kMaxOpcode);
  if (spec.semantics == Semantics::vector) read_vector_semantics(node, isa, entry);
  return entry;
}

bool has_mandatory(const Description& isa, const auto& matches) {
  return std::ranges::any_of(isa.instructions, [&](const InstructionEntry& entry) {
    return !entry.spec.optional && !entry.when && matches(entry.spec);
  });
}

void require_vector(const Description& isa, std::string_view name, const Expr& expr,
                    Reduction reduction) {
  const auto matches = [&](const InstructionSpec& spec) {
    return spec.expr && spec.reduction == reduction && same_structure(spec.expr, expr);
  };
  if (!has_mandatory(isa, matches)) {
    refuse_at(isa.place, "the base set lacks a mandatory vector instruction for {}", name);
  }
}

}  // namespace

std::string_view name_of(Reduction reduction) {
  if (reduction == Reduction::none) return "none";
  return reduction == Reduction::sum ? "sum" : "max";
}

const Parameter* Description::parameter(std::string_view key) const {
  const auto found = std::ranges::find(parameters, key, &Parameter::key);
  return found == parameters.end() ? nullptr : &*found;
}

const Mode* Description::mode(std::string_view name) const {
  const auto found = std::ranges::find(modes, name, &Mode::name);
  return found == modes.end() ? nullptr : &*found;
}

const FieldList* Description::group(std::string_view name) const {
  return find_list(groups, name);
}

const FieldList* Description::layout(std::string_view name) const {
  return find_list(layouts, name);
}

std::vector<FieldEntry> Description::expand(const FieldEntry& entry) const {
  if (!entry.type.empty()) return {entry};
  std::vector<FieldEntry> fields;
  for (int copy = 0; copy < std::max(entry.repeat, 1); ++copy) {
    for (FieldEntry field : group(entry.group)->entries) {
      field.name =
          entry.repeat > 0 ? field.name + std::to_string(copy) : entry.name + "." + field.name;
      fields.push_back(std::move(field));
    }
  }
  return fields;
}

std::shared_ptr<const Description> read_description(std::string text,
                                                    const std::string& file_name) {
  if (!text.ends_with('\n')) text += '\n';
  // Nearly every NPU that a process sets up has the same ISA, whose text is long.
  thread_local std::shared_ptr<const Description> latest;
  if (latest && latest->text == text && latest->place.file == file_name) return latest;
  const Node root = parse_document(text, file_name);
  const bool is_version_1 = root.at("version").text() == "1";
  if (!is_version_1) root.check_version(kVersion);
  root.allow_keys({"version", "modes", "parameters", "requirements", "types", "groups", "header",
                   "layouts", "semantics", "operators", "instructions"});

  Description isa{std::move(text), root.at("instructions").place};
  if (const Node* modes = root.find("modes")) {
    for (const Node& node : modes->entries()) {
      isa.modes.push_back({node.key, node.place, std::string(trimmed(node.text()))});
    }
  }
  for (const Node& node : root.at("parameters").entries()) {
    if (isa.mode(node.key) != nullptr) refuse_at(node.place, "'{}' is already a mode", node.key);
    isa.parameters.push_back(read_parameter(node));
  }
  for (const Node& node : root.at("requirements").items()) {
    node.allow_keys({"holds", "message"});
    isa.requirements.push_back({expression(node.at("holds")), node.at("message").text()});
  }
  for (const Node& node : root.at("types").entries()) isa.types[node.key] = read_type(node);
  for (const Node& node : root.at("groups").entries()) isa.groups.push_back(read_group(node, isa));
  isa.header = read_fields(root.at("header"), isa);
  if (isa.header.front().name != "opcode" || isa.header.front().type.empty()) {
    refuse_at(isa.header.front().place, "the header must start with the opcode");
  }
  for (const Node& node : root.at("layouts").entries()) {
    isa.layouts.push_back(read_layout(node, isa));
  }
  for (const Node& node : root.at("semantics").entries()) read_behaviour(node, isa);
  for (const Node& node : root.at("operators").entries()) read_operator(node, isa);
  for (const Node& node : root.at("instructions").items()) {
    if (isa.instructions.size() == kMaxInstructions) {
      refuse_at(node.place, "an ISA has at most {} instructions", kMaxInstructions);
    }
    isa.instructions.push_back(read_instruction(node, isa));
  }
  if (isa.instructions.empty()) refuse_at(isa.place, "there are no instructions");
  if (is_version_1) migrate_from_version_1(isa);
  latest = std::make_shared<const Description>(std::move(isa));
  return latest;
}

void check_base_set(const Description& description) {
  for (const char* name : {"load", "gather", "store", "matmul"}) {
    const Semantics needed = semantics_named(name, description.place).semantics;
    if (!has_mandatory(description, [&](const auto& spec) { return spec.semantics == needed; })) {
      refuse_at(description.place, "the base set lacks a mandatory instruction for {}", name);
    }
  }
  require_vector(description, "a move", Expr::input(0), Reduction::none);
  require_vector(description, "a sum", Expr::input(0), Reduction::sum);
  require_vector(description, "a maximum", Expr::input(0), Reduction::max);
  for (int i = 0; i < kScalarOpCount; ++i) {
    const auto op = static_cast<ScalarOp>(i);
    if (!is_lane_op(op)) continue;
    std::vector<Expr> inputs;
    for (int k = 0; k < arity(op); ++k) inputs.push_back(Expr::input(k));
    require_vector(description, name_of(op), Expr::apply(op, inputs), Reduction::none);
  }
}

InstructionEntry read_added_instruction(const Node& node, const Description& description) {
  // YAML has made keys of what follows an unquoted comma.
  for (const Node& entry : node.entries()) {
    if (entry.key.find(')') == std::string::npos) continue;
    refuse_at(entry.place, "inside {{...}}, an expression that holds a comma needs quotes");
  }
  node.allow_keys({"name", "opcode", "operands", "expr", "reduce", "description"});
  InstructionEntry entry = read_instruction(node, description);
  entry.spec.optional = true;
  return entry;
}

}  // namespace systola::isa
