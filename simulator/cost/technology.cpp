#include "simulator/cost/technology.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "core/io/files.h"
#include "core/io/json_text.h"
#include "core/io/text_file.h"
#include "core/text.h"
#include "isa/spec/document.h"
#include "isa/spec/literals.h"

namespace systola::sim {
namespace {

namespace fs = std::filesystem;
using State = Technology::State;
using Values = std::map<std::string, double>;

constexpr int kFileVersion = 1;
// Raise it with any change to the estimates, so that sweeps drop the results that they have saved.
constexpr int kModelVersion = 3;
// Far from any real figure, and near enough to 1 that every estimate is finite.
constexpr double kLeast = 1e-9;
constexpr double kGreatest = 1e9;

struct Entry {
  const char* key;
  double State::* member;
  bool may_be_zero = true;  // which leaves a cost out
  bool is_required = true;
};

constexpr std::array kEntries{
    Entry{"int8_multiply_pj", &State::int8_multiply_pj},
    Entry{"int32_add_pj", &State::int32_add_pj},
    Entry{"float32_multiply_pj", &State::float32_multiply_pj},
    Entry{"float32_add_pj", &State::float32_add_pj},
    Entry{"float32_compare_pj", &State::float32_compare_pj},
    Entry{"float32_convert_pj", &State::float32_convert_pj},
    Entry{"float32_table_pj", &State::float32_table_pj},
    Entry{"register_bit_pj", &State::register_bit_pj},
    // Other sizes are found from the ratios of these.
    Entry{"sram_8kib_pj", &State::sram_8kib_pj, false},
    Entry{"sram_32kib_pj", &State::sram_32kib_pj, false},
    Entry{"sram_1mib_pj", &State::sram_1mib_pj, false},
    Entry{"dram_bit_pj", &State::dram_bit_pj},
    Entry{"leakage_mw_per_mm2", &State::leakage_mw_per_mm2},
    Entry{"register_bit_um2", &State::register_bit_um2},
    Entry{"gate_um2", &State::gate_um2},
    Entry{"sram_bit_um2", &State::sram_bit_um2},
    Entry{"lane_bit_pj", &State::lane_bit_pj, true, false},
    Entry{"control_bit_pj", &State::control_bit_pj, true, false},
    Entry{"max_clock_mhz", &State::max_clock_mhz, true, false},
    Entry{"sram_access_ns", &State::sram_access_ns, false, false},
};

fs::path tables_folder() {
  return data_directory() / "configs" / "technology";
}

// A file is looked for from `folder`.
fs::path locate(const std::string& table, const fs::path& folder) {
  const std::vector<std::string> names = yaml_names_in(tables_folder());
  if (std::ranges::count(names, table) != 0) return tables_folder() / (table + ".yaml");
  std::error_code error;
  if (!table.empty() && fs::exists(folder / table, error)) return folder / table;
  refuse("the technology {} is neither a file nor one of {}{}", isa::excerpt(table), join(names),
         suggestion(table, names));
}

const Entry& entry_of(const isa::Node& node) {
  std::vector<std::string> keys{"version", "base"};
  for (const Entry& entry : kEntries) {
    if (node.key == entry.key) return entry;
    keys.emplace_back(entry.key);
  }
  const std::string hint = suggestion(node.key, keys);
  refuse_at(node.place, "unknown key {}{}", isa::excerpt(node.key),
            hint.empty() ? "; the keys are " + join(keys) : hint);
}

// `key: 1.5`, or `key: {value: 1.5, source: text}`.
double read_value(const isa::Node& node) {
  const Entry& entry = entry_of(node);
  const bool has_source = node.kind == isa::Node::Kind::map;
  if (has_source) {
    node.allow_keys({"value", "source"});
    node.text_at("source");
  }
  const isa::Node& number = has_source ? node.at("value") : node;
  const double value = number.number();
  if (value == 0 && entry.may_be_zero) return 0;
  if (value < kLeast || value > kGreatest) {
    refuse_at(number.place, "{} must be {}from {:g} to {:g}, not {}", node.key,
              entry.may_be_zero ? "0, or " : "", kLeast, kGreatest, value);
  }
  return value;
}

// A file's entries come before those of its bases.
Values read_values(const fs::path& file) {
  Values values;
  std::vector<fs::path> paths{file};
  for (size_t i = 0; i < paths.size(); ++i) {
    const isa::Node root =
        isa::parse_document(read_text_file(paths[i], kMostSettingsBytes), paths[i].string());
    root.check_version(kFileVersion);
    for (const isa::Node& node : root.entries()) {
      if (node.key != "version" && node.key != "base") values.emplace(node.key, read_value(node));
    }
    const isa::Node* base = root.find("base");
    if (base == nullptr) break;
    const std::string& name = base->text();
    const fs::path next =
        within(base->place.text(), [&] { return locate(name, paths[i].parent_path()); });
    for (const fs::path& seen : paths) {
      std::error_code error;
      if (fs::equivalent(seen, next, error)) {
        refuse_at(base->place, "the base {} leads back to this file", isa::excerpt(name));
      }
    }
    paths.push_back(next);
  }
  return values;
}

}  // namespace

Technology Technology::load(const std::string& table) {
  const fs::path file = locate(table, {});
  const Values values = read_values(file);
  State state{.name = table};
  std::vector<std::string> missing;
  for (const Entry& entry : kEntries) {
    const auto found = values.find(entry.key);
    if (found != values.end()) {
      state.*entry.member = found->second;
    } else if (entry.is_required) {
      missing.emplace_back(entry.key);
    }
  }
  // Filling these in unasked would mix two processes in one table.
  if (!missing.empty()) {
    refuse("{}: it lacks {}; add them, or take them from another table with 'base: 45nm'",
           file.string(), join(missing));
  }
  Technology technology;
  technology.state_ = std::make_shared<const State>(std::move(state));
  return technology;
}

std::string Technology::State::text(
    const std::function<std::string(double State::*)>& source_of) const {
  std::string text = fmt::format("version: {}\n", kFileVersion);
  for (const Entry& entry : kEntries) {
    text += fmt::format("{}: {{value: {:.6g}, source: {}}}\n", entry.key, this->*entry.member,
                        json_line(nlohmann::json(source_of(entry.member))));
  }
  return text;
}

void Technology::State::write(ByteWriter& out) const {
  out.text(name);
  for (const Entry& entry : kEntries) out.put(this->*entry.member);
}

Technology Technology::State::read(ByteReader& in) {
  State state{.name = std::string(in.text())};
  for (const Entry& entry : kEntries) state.*entry.member = in.get<double>();
  Technology technology;
  technology.state_ = std::make_shared<const State>(std::move(state));
  return technology;
}

Technology Technology::standard() {
  return load("45nm");
}

const std::string& Technology::name() const {
  return state_->name;
}

double Technology::max_clock_mhz() const {
  return state_->max_clock_mhz;
}

bool Technology::is_exceeded_by(const isa::Config& config) const {
  return max_clock_mhz() > 0 && config.clock_mhz > max_clock_mhz();
}

std::string Technology::overclocking_text() const {
  return fmt::format("a clock above the {:.4g} MHz that {} allows", max_clock_mhz(), name());
}

std::string Technology::fingerprint() const {
  std::string text = std::to_string(kModelVersion);
  for (const Entry& entry : kEntries) text += fmt::format(" {}", state().*entry.member);
  return fmt::format("{:016x}", systola::fingerprint(text));
}

}  // namespace systola::sim
