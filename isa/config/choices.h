// What a user chose: the keys of a configuration file, of its bases and of `--set` options, each
// checked by itself against the ISA's parameters.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "isa/config/dram_device.h"
#include "isa/spec/description.h"

namespace systola::isa {

struct Setting {
  double value = 0;
  Place place;
  int layer = 0;          // a file is one above its base, and the options are above all files
  bool followed = false;  // nobody set it: it is what a default once gave
  std::shared_ptr<const DramDevice> device;  // that a key with `or_device` names

  // As `--set` gives it.
  std::string text(const Parameter& parameter) const {
    return device ? device->name : parameter.text_of(value);
  }
  // As a file does that needs no other.
  std::string yaml(const Parameter& parameter) const {
    return device ? dram_device_yaml(*device) : parameter.text_of(value);
  }
};

constexpr const char* kDeviceKey = "dram.device";

struct Choices {
  std::map<std::string, Setting> settings;
  std::map<std::string, Place> disabled;
  std::vector<InstructionEntry> added;
  int layers = 0;
  std::vector<std::string> notices;  // for the user: how a SCALE-Sim file was read

  // Whether a DRAM device takes the place of this key.
  bool is_overridden(std::string_view key) const;
  // Refuses such a key in the latest layer, where it would do nothing.
  void refuse_overridden() const;
};

// In alphabetical order.
std::vector<std::string> preset_names();

// `config` is a preset's name or a file.
Choices read_choices(const std::string& config, const Description& description);
// Adds one layer of "KEY=VALUE", or "disable=NAME,NAME".
void apply_options(std::span<const std::string> options, const Description& description,
                   Choices& choices);

// The form in which a program carries its choices: YAML that needs no other file.
std::string choices_text(const Choices& choices, const Description& description);
Choices parse_choices(std::string_view text, const std::string& file_name,
                      const Description& description);

// Refuses a value outside the parameter's range.
void check_value(const Parameter& parameter, double value, const Place& place);

}  // namespace systola::isa
