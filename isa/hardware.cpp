#include "isa/hardware.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>

#include "core/io/files.h"
#include "core/text.h"
#include "isa/config/inline_config.h"
#include "isa/derived.h"
#include "isa/hardware_state.h"
#include "isa/spec/literals.h"
#include "isa/timing.h"

namespace systola::isa {
namespace {

// The cycle formulas also see these two counts, in slots that no member has.
constexpr int kChannelOperandsSlot = kMaxSlots - 2;
constexpr int kRowOperandsSlot = kMaxSlots - 1;

// The ISA's instructions and then the added ones, each with an opcode of its own.
std::vector<InstructionEntry> number_instructions(const Hardware::State& state) {
  std::vector<InstructionEntry> entries = state.description->instructions;
  entries.insert(entries.end(), state.choices.added.begin(), state.choices.added.end());
  std::map<std::string, const InstructionEntry*> names;
  std::map<int, const InstructionEntry*> opcodes;
  for (const InstructionEntry& entry : entries) {
    const InstructionSpec& spec = entry.spec;
    // The C header has the names in capitals.
    std::string capitals = spec.name;
    for (char& c : capitals) c = static_cast<char>(std::toupper(c));
    if (const auto [other, fresh] = names.emplace(capitals, &entry); !fresh) {
      const std::string& name = other->second->spec.name;
      refuse_at(entry.place, "there is already an instruction '{}', at {}{}", name,
                other->second->place.text(),
                name == spec.name ? "" : "; names must differ in more than case");
    }
    if (state.description->mode(spec.name) != nullptr) {
      refuse_at(entry.place, "'{}' is the name of a mode", spec.name);
    }
    if (spec.opcode == 0) continue;
    if (const auto [other, fresh] = opcodes.emplace(spec.opcode, &entry); !fresh) {
      refuse_at(entry.place, "the opcode {:#04x} of '{}' collides with that of '{}', at {}",
                spec.opcode, spec.name, other->second->spec.name, other->second->place.text());
    }
  }
  const Field& field = state.parameters.layouts.begin()->second.fields.front();
  // The upper half of the opcodes is for users, so that theirs stay put as the ISA grows.
  int next = static_cast<int>(std::min<int64_t>(field.max, 255) / 2 + 1);
  for (InstructionEntry& entry : entries) {
    if (entry.spec.opcode == 0) {
      while (opcodes.contains(next)) ++next;
      entry.spec.opcode = next++;
    }
    if (entry.spec.opcode > field.max) {
      refuse_at(entry.place, "the opcode {} of '{}' does not fit in {} bits", entry.spec.opcode,
                entry.spec.name, field.width_bits);
    }
  }
  return entries;
}

void remove_disabled(const Hardware::State& state, std::vector<InstructionEntry>& entries) {
  std::vector<std::string> optional;
  for (const Mode& mode : state.description->modes) optional.push_back(mode.name);
  for (const InstructionEntry& entry : entries) {
    if (entry.spec.optional) optional.push_back(entry.spec.name);
  }
  for (const auto& disabled : state.choices.disabled) {
    const std::string& name = disabled.first;
    if (state.description->mode(name) != nullptr) continue;
    const auto entry =
        std::ranges::find_if(entries, [&](const auto& known) { return known.spec.name == name; });
    if (entry == entries.end()) {
      refuse_at(disabled.second, "there is no instruction or mode {} to disable{}", excerpt(name),
                suggestion(name, optional));
    }
    if (!entry->spec.optional) {
      refuse_at(disabled.second, "'{}' is mandatory; the optional instructions and modes are {}",
                name, join(optional));
    }
    entries.erase(entry);
  }
}

int64_t lanes_of(const Config& config, const InstructionSpec& spec) {
  return spec.uses_tables ? config.table_lanes : config.lanes;
}

Operation make_operation(const Hardware::State& state, const InstructionSpec& spec) {
  const Description& isa = *state.description;
  Operation operation{&spec, &state.parameters.layouts.at(spec.semantics)};
  std::map<std::string, Formula> known;
  if (spec.semantics == Semantics::vector) {
    SYSTOLA_ASSERT(std::ssize(members(Format::vector)) <= kChannelOperandsSlot);
    operation.expression_cycles = critical_path_cycles(spec.expr, isa.operators);
    // Compiling formulas is most of the work of making an NPU, and many instructions have the same.
    for (const Operation& other : state.operations) {
      if (other.spec != nullptr && other.spec->semantics == spec.semantics &&
          other.spec->reduction == spec.reduction && other.spec->uses_tables == spec.uses_tables &&
          other.expression_cycles == operation.expression_cycles) {
        operation.issue = other.issue;
        operation.latency = other.latency;
        return operation;
      }
    }
    known = {{"channel_operands", Formula::variable(kChannelOperandsSlot)},
             {"row_operands", Formula::variable(kRowOperandsSlot)},
             {"expression_cycles", Formula::constant(operation.expression_cycles)},
             {"lanes", Formula::constant(lanes_of(state.parameters.config, spec))},
             {"reduces", Formula::constant(spec.reduction == Reduction::none ? 0 : 1)}};
  }
  const Formula::Scope scope = [&](const std::string& name, const Place& place) {
    if (const auto term = known.find(name); term != known.end()) return term->second;
    if (const Field* field = operation.layout->find(name)) return Formula::variable(field->slot);
    return state.parameters.lookup(name, place);
  };
  const Behaviour& behaviour = isa.behaviours.at(spec.semantics);
  for (const NamedFormula& term : isa.layout(behaviour.layout)->terms) {
    known.insert_or_assign(term.name, Formula::compile(term.formula, scope));
  }
  operation.issue = Formula::compile(behaviour.issue, scope);
  operation.latency = Formula::compile(behaviour.latency, scope);
  return operation;
}

int64_t value_in(const Hardware::State& state, const ParsedExpression& formula) {
  return Formula::compile(formula, std::bind_front(&Parameters::lookup, &state.parameters))
      .evaluate();
}

void add_instructions(Hardware::State& state) {
  std::vector<InstructionEntry> entries = number_instructions(state);
  state.choices.added.assign(entries.end() - std::ssize(state.choices.added), entries.end());
  remove_disabled(state, entries);
  std::erase_if(entries, [&](const InstructionEntry& entry) {
    return entry.when && value_in(state, *entry.when) == 0;
  });
  state.instructions.reserve(entries.size());
  for (const InstructionEntry& entry : entries) {
    const InstructionSpec& spec = state.instructions.emplace_back(entry.spec);
    if (spec.opcode >= std::ssize(state.operations)) state.operations.resize(spec.opcode + 1);
    state.operations[spec.opcode] = make_operation(state, spec);
    state.operations[spec.opcode].expression_text = entry.expression_text;
  }
}

std::string name_with(const std::string& name, std::span<const std::string> settings) {
  if (settings.empty()) return name;
  return name + (name.find(" with ") == std::string::npos ? " with " : ", ") + join(settings);
}

void check_run_setting(const Hardware::State& state, const std::string& key,
                       const Setting& setting) {
  const double present = state.choices.settings.at(key).value;
  if (setting.value == present) return;
  const Parameter& parameter = *state.description->parameter(key);
  if (!parameter.run_time) {
    refuse_at(setting.place,
              "the program was compiled for {}={}, which is hardware; compile the model again", key,
              parameter.text_of(present));
  }
  if (!parameter.run_time_max) return;
  const int64_t limit = value_in(state, *parameter.run_time_max);
  if (setting.value > static_cast<double>(limit)) {
    refuse_at(
        setting.place,
        "{} cannot exceed {}, which is all that the program's dram.bus_bytes carries; compile "
        "the model again",
        key, limit);
  }
}

}  // namespace

Hardware make_hardware(std::string name, std::shared_ptr<const Description> description,
                       Choices choices) {
  auto state = std::make_shared<Hardware::State>();
  state->name = std::move(name);
  state->parameters = resolve_parameters(*description, choices);
  for (const Parameter& parameter : description->parameters) {
    if (parameter.derived) continue;
    choices.settings[parameter.key] = state->parameters.values.at(parameter.key);
  }
  state->description = std::move(description);
  state->choices = std::move(choices);
  add_instructions(*state);
  state->accesses = access_patterns(state->parameters.config);
  return Hardware(std::move(state));
}

HardwareRecord record_of(const Hardware& hardware) {
  const Hardware::State& state = hardware.state();
  return {state.name, state.description->text, choices_text(state.choices, *state.description)};
}

Hardware restore_hardware(const HardwareRecord& record, const std::string& file_name) {
  // Each stage of a program carries the same record, and they can then share one Hardware.
  thread_local std::array<std::string, 4> latest_key;
  thread_local std::optional<Hardware> latest;
  const std::array key{file_name, record.name, record.isa_text, record.configuration_text};
  if (latest && key == latest_key) return *latest;
  auto description = read_description(record.isa_text, file_name + " (its ISA)");
  Choices choices =
      parse_choices(record.configuration_text, file_name + " (its configuration)", *description);
  latest = make_hardware(record.name, std::move(description), std::move(choices));
  latest_key = key;
  return *latest;
}

const Operation& Hardware::State::operation(const Instruction& instruction) const {
  const Operation* found = find(instruction.opcode);
  if (found == nullptr) refuse("{} has no opcode {:#04x}", name, instruction.opcode);
  if (found->layout->format != format_of(instruction)) {
    refuse("{} is given the fields of another engine", found->spec->name);
  }
  return *found;
}

Hardware Hardware::load(const std::string& config, std::span<const std::string> settings) {
  const std::filesystem::path path = data_directory() / "isa" / "npu.yaml";
  auto description = read_description(read_file(path), path.string());
  check_base_set(*description);
  Choices choices = read_choices(config, *description);
  apply_options(settings, *description, choices);
  const std::string name = is_inline_config(config)
                               ? inline_config_name(config)
                               : std::filesystem::path(config).filename().string();
  return make_hardware(name_with(name, settings), std::move(description), std::move(choices));
}

Hardware Hardware::with(std::span<const std::string> settings) const {
  const Description& description = *state().description;
  Choices choices = state_->choices;
  std::erase_if(choices.settings, [&](const auto& entry) {
    return entry.second.followed && description.parameter(entry.first)->formula;
  });
  apply_options(settings, description, choices);
  return make_hardware(name_with(name(), settings), state_->description, std::move(choices));
}

Hardware Hardware::with_run_settings(std::span<const std::string> settings) const {
  if (settings.empty()) return *this;
  const Description& description = *state().description;
  Choices changes{.layers = state_->choices.layers};
  apply_options(settings, description, changes);
  for (const auto& [name, place] : changes.disabled) {
    if (!state_->choices.disabled.contains(name)) {
      refuse_at(place, "a program's instructions and modes are fixed; compile the model again");
    }
  }
  // Followers that are hardware keep their values; the others follow again.
  Choices choices = state_->choices;
  choices.layers = changes.layers;
  std::erase_if(choices.settings, [&](const auto& entry) {
    const Parameter& parameter = *description.parameter(entry.first);
    return entry.second.followed && parameter.run_time && parameter.formula;
  });
  for (const auto& [key, setting] : changes.settings) {
    check_run_setting(*state_, key, setting);
    if (description.parameter(key)->run_time) choices.settings[key] = setting;
  }
  choices.refuse_overridden();
  return make_hardware(name_with(name(), settings), state_->description, std::move(choices));
}

const Hardware::State& Hardware::state() const {
  SYSTOLA_ASSERT(state_ != nullptr);
  return *state_;
}

const Config& Hardware::config() const {
  return state().parameters.config;
}

const std::string& Hardware::name() const {
  return state().name;
}

const std::vector<InstructionSpec>& Hardware::instructions() const {
  return state().instructions;
}

const InstructionSpec* Hardware::find(std::string_view name) const {
  const auto found = std::ranges::find(instructions(), name, &InstructionSpec::name);
  return found == instructions().end() ? nullptr : &*found;
}

const InstructionSpec* Hardware::find(Semantics semantics) const {
  const auto found = std::ranges::find(instructions(), semantics, &InstructionSpec::semantics);
  return found == instructions().end() ? nullptr : &*found;
}

const InstructionSpec& Hardware::spec(const Instruction& instruction) const {
  return *state().operation(instruction).spec;
}

int64_t Hardware::field_max(Engine engine, std::string_view field) const {
  constexpr int64_t kNone = std::numeric_limits<int64_t>::max();
  int64_t least = kNone;
  for (const auto& [semantics, layout] : state().parameters.layouts) {
    if (layout.engine != engine) continue;
    for (const Field& known : layout.fields) {
      const std::string_view name = known.name;
      const size_t dot = name.find('.');
      if (name == field || name.substr(0, dot) == field || name.substr(dot + 1) == field) {
        least = std::min(least, known.max);
      }
    }
  }
  if (least == kNone) refuse("the ISA gives the {} engine no field '{}'", name_of(engine), field);
  return least;
}

bool Hardware::can_stop() const {
  const FieldLayout& layout = state().parameters.layouts.at(Semantics::vector);
  return layout.find("stop_on_nan") != nullptr && layout.find("stop_on_overflow") != nullptr;
}

bool Hardware::has_arguments() const {
  return state().parameters.layouts.begin()->second.find("sets1") != nullptr;
}

int64_t Hardware::tile_channels(Semantics semantics) const {
  return state().access_pattern(semantics).tile_channels;
}

int64_t Hardware::lanes(const InstructionSpec& spec) const {
  return lanes_of(config(), spec);
}

Timing Hardware::timing(const Instruction& instruction) const {
  const Operation& operation = state().operation(instruction);
  if (instruction.is_skipped) return {.issue_cycles = kSkipCycles};
  Slots slots = to_slots(instruction);
  if (const auto* vector = std::get_if<Vector>(&instruction.fields)) {
    slots[kChannelOperandsSlot] = count_operands(*operation.spec, *vector, Source::channel);
    slots[kRowOperandsSlot] = count_operands(*operation.spec, *vector, Source::row);
  }
  return {operation.issue.evaluate(slots), operation.latency.evaluate(slots)};
}

}  // namespace systola::isa
