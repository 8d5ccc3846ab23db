#include "explore/sweep/parameter_list.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/text.h"
#include "explore/sweep/sweep_file.h"
#include "isa/config/dram_device.h"
#include "isa/spec/literals.h"

namespace systola::explore {
namespace {

using isa::excerpt;
using isa::Node;
using isa::refuse_at;

// Twelve digits undo the rounding in a range such as 0.1, 0.2, 0.3.
std::string number_text(double number) {
  return fmt::format("{:.12g}", number);
}

std::vector<std::string> read_range(const Node& node) {
  node.allow_keys({"from", "to", "step", "times"});
  const double from = node.at("from").number();
  const double to = node.at("to").number();
  const Node* step = node.find("step");
  const Node* times = node.find("times");
  if (step != nullptr && times != nullptr)
    refuse_at(node.place, "give 'step' or 'times', not both");
  const double by = times != nullptr ? times->number() : step != nullptr ? step->number() : 1;
  if (to < from) refuse_at(node.place, "'to' is below 'from'");
  if (times != nullptr && (by <= 1 || from <= 0)) {
    refuse_at(times->place, "'times' must be above 1, and 'from' above 0");
  }
  if (by <= 0) refuse_at(node.place, "'step' must be above 0");
  std::vector<std::string> values;
  for (int64_t i = 0; i <= kMostPoints; ++i) {
    const auto steps = static_cast<double>(i);
    const double value = times != nullptr ? from * std::pow(by, steps) : from + by * steps;
    if (value - to > 1e-12 * std::abs(to)) return values;
    values.push_back(number_text(value));
  }
  refuse_at(node.place, "this range has more than {} values", with_commas(kMostPoints));
}

class Reader {
 public:
  explicit Reader(const isa::Description& isa) : isa_(isa) {
    for (const isa::Parameter& parameter : isa.parameters) {
      if (!parameter.derived) keys_.push_back(parameter.key);
    }
    keys_.insert(keys_.end(), {std::string(kBaseKey), std::string(kDisableKey)});
  }

  std::vector<SweepParameter> read(const Node& node) {
    for (const Node& entry : node.entries()) read_entry(entry, entry.key);
    for (size_t i = 0; i < parameters_.size(); ++i) {
      if (!parameters_[i].tied_to.empty()) tie(parameters_[i], places_[i]);
    }
    return std::move(parameters_);
  }

 private:
  // Keys nest or take dots, as in a configuration.
  void read_entry(const Node& node, const std::string& key) {
    const auto is_inside = [&](const std::string& known) { return known.starts_with(key + "."); };
    if (node.kind == Node::Kind::map && std::ranges::any_of(keys_, is_inside)) {
      for (const Node& child : node.children) read_entry(child, key + "." + child.key);
      return;
    }
    check_key(key, node.place);
    if (std::ranges::count(parameters_, key, &SweepParameter::key) != 0) {
      refuse_at(node.place, "the key '{}' is given twice", key);
    }
    parameters_.push_back(read_parameter(node, key));
    places_.push_back(node.place);
  }

  void check_key(const std::string& key, const isa::Place& place) const {
    if (std::ranges::count(keys_, key) != 0) return;
    if (key == "instructions") {
      refuse_at(place, "to sweep added instructions, put them in files and list those as 'base'");
    }
    std::vector<std::string> relatives;
    for (const std::string& known : keys_) {
      if (known.starts_with(key + ".") || known.ends_with("." + key)) {
        relatives.push_back("'" + known + "'");
      }
    }
    const std::string hint = relatives.empty() ? suggestion(key, keys_)
                                               : "; did you mean " + join(relatives, " or ") + "?";
    refuse_at(place, "unknown key {}{}", excerpt(key),
              hint.empty() ? "; the keys are " + join(keys_) : hint);
  }

  SweepParameter read_parameter(const Node& node, const std::string& key) const {
    const bool is_number =
        key != kBaseKey && key != kDisableKey && isa_.parameter(key)->words.empty();
    if (node.kind == Node::Kind::map && (node.find("with") || node.find("values") || !is_number)) {
      node.allow_keys({"with", "values"});
      return {key, read_values(node.at("values"), key), node.at("with").text()};
    }
    if (is_number && node.kind == Node::Kind::scalar &&
        std::isalpha(static_cast<unsigned char>(node.scalar[0])) != 0) {
      return {key, {}, node.scalar};
    }
    return {key, node.kind == Node::Kind::map ? read_range(node) : read_values(node, key)};
  }

  std::vector<std::string> read_values(const Node& node, const std::string& key) const {
    if (node.kind == Node::Kind::scalar) return {read_value(node, key)};
    std::vector<std::string> values;
    for (const Node& item : node.items()) values.push_back(read_value(item, key));
    if (values.empty()) refuse_at(node.place, "{} has no values", key);
    return values;
  }

  std::string read_value(const Node& node, const std::string& key) const {
    if (key == kDisableKey) return read_disabled(node);
    if (key == kBaseKey) return node.text();
    if (const std::vector<std::string>& words = isa_.parameter(key)->words; !words.empty()) {
      if (std::ranges::count(words, node.text()) > 0) return node.text();
      if (isa_.parameter(key)->or_device) return read_device(node);
      refuse_at(node.place, "{} takes {}, not {}", key, join(words), excerpt(node.text()));
    }
    const std::optional<double> number = isa::parse_number(isa::trimmed(node.text()));
    if (!number) {
      refuse_at(node.place, "{} takes plain numbers, as in [8, 16], not {}", key,
                excerpt(node.text()));
    }
    return number_text(*number);
  }

  // A name, or else a path that holds from the working folder.
  static std::string read_device(const Node& node) {
    const std::filesystem::path folder = std::filesystem::path(node.place.file).parent_path();
    isa::read_dram_device(node, folder.string());
    const bool is_named = std::ranges::count(isa::dram_device_names(), node.text()) > 0;
    return is_named ? node.text() : (folder / node.text()).string();
  }

  std::string read_disabled(const Node& node) const {
    if (node.kind == Node::Kind::scalar) return node.scalar;
    std::vector<std::string> names;
    for (const Node& item : node.items()) names.push_back(item.text());
    return names.empty() ? std::string(kNothingDisabled) : join(names, ",");
  }

  void tie(SweepParameter& parameter, const isa::Place& place) const {
    const auto leader = std::ranges::find(parameters_, parameter.tied_to, &SweepParameter::key);
    if (leader == parameters_.end()) {
      std::vector<std::string> swept;
      for (const SweepParameter& other : parameters_) {
        if (other.tied_to.empty()) swept.push_back(other.key);
      }
      refuse_at(place, "{} is tied to {}, which is not among the parameters{}", parameter.key,
                excerpt(parameter.tied_to), suggestion(parameter.tied_to, swept));
    }
    if (!leader->tied_to.empty()) {
      refuse_at(place, "{} is tied to {}, which is itself tied; name one that has its own values",
                parameter.key, leader->key);
    }
    if (parameter.values.empty()) {
      if (isa_.parameter(leader->key) == nullptr) {
        refuse_at(place, "{} cannot equal {}, which is not a number", parameter.key, leader->key);
      }
      parameter.values = leader->values;
    }
    if (parameter.values.size() != leader->values.size()) {
      refuse_at(place, "{} has {} values, but moves with {}, which has {}", parameter.key,
                parameter.values.size(), leader->key, leader->values.size());
    }
  }

  const isa::Description& isa_;
  std::vector<std::string> keys_;
  std::vector<SweepParameter> parameters_;
  std::vector<isa::Place> places_;
};

}  // namespace

std::vector<SweepParameter> read_parameter_list(const Node& node, const isa::Description& isa) {
  return Reader(isa).read(node);
}

}  // namespace systola::explore
