#include "isa/config/choices.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>

#include "core/io/files.h"
#include "core/io/text_file.h"
#include "core/text.h"
#include "isa/config/inline_config.h"
#include "isa/config/scalesim_config.h"
#include "isa/spec/literals.h"

namespace systola::isa {
namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 1;

fs::path preset_path(const std::string& name) {
  return data_directory() / "configs" / (name + ".yaml");
}

const Parameter& settable(const std::string& key, const Place& place, const Description& isa) {
  const Parameter* parameter = isa.parameter(key);
  if (parameter != nullptr && !parameter->derived) return *parameter;

  if (isa.mode(key) != nullptr) {
    refuse_at(place, "'{}' is a mode, which is on unless `disable` names it", key);
  }
  std::vector<std::string> keys;
  std::vector<std::string> relatives;
  for (const Parameter& known : isa.parameters) {
    if (known.derived) continue;
    keys.push_back(known.key);
    if (known.key.starts_with(key + ".") || known.key.ends_with("." + key)) {
      relatives.push_back("'" + known.key + "'");
    }
  }
  keys.insert(keys.end(), {"base", "disable", "instructions", "version"});
  if (std::ranges::count(keys, key) != 0) refuse_at(place, "only a file can give '{}'", key);
  const std::string hint =
      relatives.empty() ? suggestion(key, keys) : "; did you mean " + join(relatives, " or ") + "?";
  refuse_at(place, "unknown key {}{}", excerpt(key),
            hint.empty() ? "; the keys are " + join(keys) : hint);
}

// A path starts from `folder`.
Setting& set(const std::string& key, const Node& node, const fs::path& folder,
             const Description& isa, Choices& choices) {
  const Place& place = node.place;
  const Parameter& parameter = settable(key, place, isa);
  if (parameter.or_device && std::ranges::count(parameter.words, trimmed(node.scalar)) == 0) {
    return choices.settings[key] = {
               parameter.max, place, choices.layers, false,
               std::make_shared<const DramDevice>(read_dram_device(node, folder.string()))};
  }
  const std::string& text = node.text();
  if (const std::vector<std::string>& words = parameter.words; !words.empty()) {
    const auto word = std::ranges::find(words, trimmed(text));
    if (word == words.end()) {
      refuse_at(place, "{} must be one of {}, not {}", key, join(words), excerpt(text));
    }
    return choices.settings[key] = {static_cast<double>(word - words.begin()), place,
                                    choices.layers};
  }
  const auto value = parse_number(trimmed(text));
  if (!value) refuse_at(place, "{} must be a plain number, not {}", key, excerpt(text));
  check_value(parameter, *value, place);
  return choices.settings[key] = {*value, place, choices.layers};
}

// Keys nest or are written with dots: `array: {rows: 8}` is `array.rows: 8`.
void read_setting(const Node& node, const std::string& key, const Description& isa,
                  Choices& choices) {
  const bool is_section = std::ranges::any_of(
      isa.parameters, [&](const Parameter& known) { return known.key.starts_with(key + "."); });
  if (is_section ||
      (isa.parameter(key) == nullptr && node.kind == Node::Kind::map && !node.children.empty())) {
    for (const Node& child : node.entries()) {
      read_setting(child, key + "." + child.key, isa, choices);
    }
    return;
  }
  settable(key, node.place, isa);
  const auto earlier = choices.settings.find(key);
  if (earlier != choices.settings.end() && earlier->second.layer == choices.layers) {
    refuse_at(node.place, "the key '{}' is given twice", key);
  }
  set(key, node, fs::path(node.place.file).parent_path(), isa, choices);
}

void read_layer(const Node& root, const Description& isa, Choices& choices) {
  ++choices.layers;
  for (const Node& node : root.entries()) {
    if (node.key == "disable") {
      for (const Node& name : node.items()) choices.disabled[name.text()] = name.place;
    } else if (node.key == "instructions") {
      for (const Node& item : node.items()) {
        choices.added.push_back(read_added_instruction(item, isa));
      }
    } else if (node.key != "base" && node.key != "version") {
      read_setting(node, node.key, isa, choices);
    }
  }
  choices.refuse_overridden();
}

// `referrer` is the `base` key that names the file, if one does.
fs::path locate(const std::string& name, const Node* referrer) {
  const std::vector<std::string> presets = preset_names();
  if (std::ranges::count(presets, name) != 0) return preset_path(name);
  fs::path path =
      referrer != nullptr ? fs::path(referrer->place.file).parent_path() / name : fs::path(name);
  std::error_code error;
  if (!name.empty() && fs::exists(path, error)) return path;
  refuse("{}{} is neither a file nor a preset ({}){}",
         referrer != nullptr ? referrer->place.text() + ": the base " : "the configuration ",
         excerpt(name), join(presets), suggestion(name, presets));
}

Node parse_file(const fs::path& path, std::vector<std::string>& notices) {
  const std::string text = read_text_file(path, kMostSettingsBytes);
  return is_scalesim_config(text) ? translate_scalesim_config(text, path.string(), notices)
                                  : parse_document(text, path.string());
}

bool same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  return fs::equivalent(a, b, error);
}

std::string instruction_yaml(const InstructionEntry& entry) {
  const InstructionSpec& spec = entry.spec;
  std::vector<std::string> operands;
  for (const std::string& operand : spec.operands) operands.push_back(quote(operand));
  return fmt::format(
      "  - {{name: {}, opcode: {}, operands: [{}], expr: {}, reduce: {}, description: {}}}\n",
      quote(spec.name), spec.opcode, join(operands), quote(entry.expression_text),
      name_of(spec.reduction), quote(spec.description));
}

}  // namespace

bool Choices::is_overridden(std::string_view key) const {
  const auto chosen = settings.find(kDeviceKey);
  return (key == "dram.bytes_per_cycle" || key == "dram.latency") && chosen != settings.end() &&
         chosen->second.device;
}

void Choices::refuse_overridden() const {
  for (const auto& [key, setting] : settings) {
    if (setting.layer != layers || !is_overridden(key)) continue;
    refuse_at(setting.place,
              "{} is for a flat memory, and {} has its own; change dram.channels, or a copy of the "
              "device's file",
              key, excerpt(settings.at(kDeviceKey).device->name));
  }
}

std::vector<std::string> preset_names() {
  return yaml_names_in(data_directory() / "configs");
}

void check_value(const Parameter& parameter, double value, const Place& place) {
  if (value < parameter.min || value > parameter.max) {
    refuse_at(place, "{} must be from {} to {}, not {}", parameter.key, parameter.min,
              parameter.max, value);
  }
  if (!parameter.real && value != std::floor(value)) {
    refuse_at(place, "{} must be a whole number, not {}", parameter.key, value);
  }
  if (parameter.power_of_two && !std::has_single_bit(static_cast<uint64_t>(value))) {
    refuse_at(place, "{} must be a power of two, not {}", parameter.key, value);
  }
}

Choices read_choices(const std::string& config, const Description& description) {
  const fs::path default_preset = preset_path(kDefaultPreset);
  std::vector<fs::path> paths = {is_inline_config(config) ? fs::path() : locate(config, nullptr)};
  std::vector<Node> files;
  Choices choices;
  while (files.size() < paths.size()) {
    const fs::path path = paths.back();
    const Node& root = files.emplace_back(path.empty() ? parse_inline_config(config)
                                                       : parse_file(path, choices.notices));
    if (root.kind == Node::Kind::null) refuse("{}: the configuration is empty", path.string());
    root.check_version(kVersion);
    if (const Node* base = root.find("base")) {
      const fs::path next = locate(base->text(), base);
      if (std::ranges::any_of(paths, [&](const fs::path& seen) { return same_file(seen, next); })) {
        refuse_at(base->place, "the base {} leads back to this file", excerpt(base->text()));
      }
      paths.push_back(next);
    } else if (std::ranges::none_of(
                   paths, [&](const fs::path& seen) { return same_file(seen, default_preset); })) {
      paths.push_back(default_preset);
    }
  }
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    read_layer(*file, description, choices);
  }
  return choices;
}

void apply_options(std::span<const std::string> options, const Description& description,
                   Choices& choices) {
  ++choices.layers;
  for (const std::string& option : options) {
    const Place place{"--set " + option};
    const size_t equals = option.find('=');
    if (equals == std::string::npos) refuse_at(place, "write KEY=VALUE, as in array.rows=8");
    const std::string key(trimmed(std::string_view(option).substr(0, equals)));
    std::string_view value = std::string_view(option).substr(equals + 1);
    if (key != "disable") {
      set(key, {Node::Kind::scalar, place, key, std::string(value)}, {}, description, choices);
      continue;
    }
    while (!value.empty()) {
      const std::string_view name = value.substr(0, value.find(','));
      // The whole option beside each name would take the square of its length.
      choices.disabled[std::string(trimmed(name))] = {"--set disable=" + std::string(name)};
      value.remove_prefix(std::min(name.size() + 1, value.size()));
    }
  }
  choices.refuse_overridden();
}

std::string choices_text(const Choices& choices, const Description& description) {
  std::string chosen;
  std::string followed;
  for (const auto& [key, setting] : choices.settings) {
    (setting.followed ? followed : chosen) +=
        fmt::format("  {}: {}\n", key, setting.yaml(*description.parameter(key)));
  }
  std::vector<std::string> disabled;
  for (const auto& [name, place] : choices.disabled) disabled.push_back(quote(name));
  std::string added;
  for (const InstructionEntry& entry : choices.added) added += instruction_yaml(entry);
  return fmt::format("set:\n{}followed:\n{}disable: [{}]\ninstructions:\n{}", chosen, followed,
                     join(disabled), added);
}

Choices parse_choices(std::string_view text, const std::string& file_name,
                      const Description& description) {
  const Node root = parse_document(text, file_name);
  root.allow_keys({"set", "followed", "disable", "instructions"});
  Choices choices;
  for (const Node& node : root.at("followed").entries()) {
    set(node.key, node, {}, description, choices).followed = true;
  }
  for (const Node& node : root.at("set").entries()) {
    set(node.key, node, {}, description, choices);
  }
  for (const Node& name : root.at("disable").items()) choices.disabled[name.text()] = name.place;
  for (const Node& item : root.at("instructions").items()) {
    choices.added.push_back(read_added_instruction(item, description));
  }
  return choices;
}

}  // namespace systola::isa
