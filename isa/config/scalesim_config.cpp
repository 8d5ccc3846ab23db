#include "isa/config/scalesim_config.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/text.h"
#include "isa/config/scalesim_text.h"
#include "isa/spec/literals.h"

namespace systola::isa {
namespace {

constexpr int64_t kLargestValue = int64_t{1} << 40;
constexpr int64_t kWidestBusBytes = 1024;

// What a key asks for when it is true.
struct Feature {
  const char* key;
  const char* instead;
};

constexpr auto kFeatures = std::to_array<Feature>({
    {"IfmapCustomLayout", "the compiler lays out the inputs"},
    {"FilterCustomLayout", "the compiler lays out the filters"},
});

// SCALE-Sim's keys that have nothing to set here.
constexpr auto kIdleKeys = std::to_array<std::string_view>({"IfmapOffset",
                                                            "FilterOffset",
                                                            "OfmapOffset",
                                                            "Bandwidth",
                                                            "MemoryBanks",
                                                            "OnChipMemoryBanks",
                                                            "OnChipMemoryBankPorts",
                                                            "ReadRequestBuffer",
                                                            "WriteRequestBuffer",
                                                            "IfmapSRAMBankBandwidth",
                                                            "IfmapSRAMBankNum",
                                                            "IfmapSRAMBankPort",
                                                            "FilterSRAMBankBandwidth",
                                                            "FilterSRAMBankNum",
                                                            "FilterSRAMBankPort",
                                                            "SparseRep",
                                                            "OptimizedMapping",
                                                            "BlockSize",
                                                            "RandomNumberGeneratorSeed",
                                                            "TopologyCsvLoc",
                                                            "TimeLinearModel",
                                                            "run_name"});

struct Entry {
  std::string key;
  std::string value;
  Place place;
  bool used = false;
};

std::string_view without_remark(std::string_view line) {
  return trimmed(line.substr(0, line.find_first_of("#;")));
}

bool is_section(std::string_view line) {
  return line.starts_with('[') && line.ends_with(']') && line.find(',') == std::string_view::npos;
}

std::string_view unquoted(std::string_view value) {
  const bool quoted = value.size() > 1 && value.front() == value.back() &&
                      (value.front() == '"' || value.front() == '\'');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

// No key occurs in two of SCALE-Sim's sections, so sections are not told apart.
std::vector<Entry> read_entries(std::string_view text, const std::string& file_name) {
  std::vector<Entry> entries;
  Place place{file_name};
  for (const std::string& whole : plain_lines(text)) {
    ++place.line;
    const std::string_view line = without_remark(whole);
    if (line.empty() || is_section(line)) continue;
    const size_t sign = line.find_first_of(":=");
    if (sign == std::string_view::npos || sign == 0) {
      refuse_at(place, "{} is neither [section] nor 'key: value'", excerpt(line));
    }
    entries.push_back({std::string(trimmed(line.substr(0, sign))),
                       std::string(unquoted(trimmed(line.substr(sign + 1)))), place});
  }
  return entries;
}

int64_t count_of(const Entry& entry, std::string_view text) {
  const std::optional<int64_t> value = parse_integer(trimmed(text));
  if (!value || *value < 1 || *value > kLargestValue) {
    refuse_at(entry.place, "{} must be a positive whole number, not {}", entry.key, excerpt(text));
  }
  return *value;
}

int64_t count_of(const Entry& entry) {
  return count_of(entry, entry.value);
}

// Gives the value in lower case.
std::string one_of(const Entry& entry, const std::vector<std::string>& choices) {
  std::string value = lower_case(entry.value);
  if (std::ranges::count(choices, value, lower_case) == 0) {
    refuse_at(entry.place, "{} must be one of {}, not {}", entry.key, join(choices),
              excerpt(entry.value));
  }
  return value;
}

class Translator {
 public:
  Translator(std::string_view text, const std::string& file_name)
      : entries_(read_entries(text, file_name)), root_{Node::Kind::map, {file_name}} {}

  Node run(std::vector<std::string>& notices) {
    const Entry& height = require("ArrayHeight");
    const Entry& width = require("ArrayWidth");
    set("array.rows", count_of(height), height.place, height.key);
    set("array.cols", count_of(width), width.place, width.key);
    map_sram();
    map_dram(count_of(height), count_of(width));
    set("vector.lanes", count_of(width), width.place, "one for each column");
    map_modes();
    notices.push_back(fmt::format("{} is SCALE-Sim's, and is read as {}; other keys are edge16's",
                                  root_.place.file, join(mapping_)));
    name_features(notices);
    name_unused_keys(notices);
    return std::move(root_);
  }

 private:
  // Null if absent.
  const Entry* find(std::string_view key) {
    const Entry* found = nullptr;
    for (Entry& entry : entries_) {
      if (lower_case(entry.key) != lower_case(key)) continue;
      if (found != nullptr) {
        refuse_at(entry.place, "{} is already given on line {}", key, found->place.line);
      }
      entry.used = true;
      found = &entry;
    }
    return found;
  }

  const Entry& require(std::string_view key) {
    const Entry* entry = find(key);
    if (entry == nullptr) refuse_at(root_.place, "this SCALE-Sim configuration has no {}", key);
    return *entry;
  }

  // SCALE-Sim 1 spells these without their unit.
  const Entry& require_sram(const std::string& key) {
    const Entry* old = find(key + "kB") == nullptr ? find(key) : nullptr;
    return old != nullptr ? *old : require(key + "kB");
  }

  void set(const std::string& key, const auto& value, const Place& place, std::string_view origin) {
    root_.children.push_back({Node::Kind::scalar, place, key, fmt::format("{}", value)});
    mapping_.push_back(fmt::format("{}={} ({})", key, value, origin));
  }

  void map_sram() {
    const Entry& inputs = require_sram("IfmapSramSz");
    const Entry& filters = require_sram("FilterSramSz");
    const Entry& outputs = require_sram("OfmapSramSz");
    set("scratchpad.kib", count_of(inputs) + count_of(filters), inputs.place,
        inputs.key + " + " + filters.key);
    set("accumulator.kib", count_of(outputs), outputs.place, outputs.key);
  }

  void map_dram(int64_t rows, int64_t cols) {
    const Entry* mode = find("InterfaceBandwidth");
    if (mode != nullptr && one_of(*mode, {"USER", "CALC"}) == "user") {
      const Entry& given = require("Bandwidth");
      const int64_t outputs = count_of(given, given.value.substr(0, given.value.find(',')));
      // Before version 3, each of the three ports had `Bandwidth`.
      int64_t bytes = outputs;
      std::vector<std::string> keys;
      for (const char* key : {"IfmapSRAMBankBandwidth", "FilterSRAMBankBandwidth"}) {
        const Entry* own = find(key);
        bytes += own != nullptr ? count_of(*own) : outputs;
        keys.push_back((own != nullptr ? *own : given).key);
      }
      set("dram.bytes_per_cycle", std::min(bytes, kWidestBusBytes), given.place,
          fmt::format("{} + {}{}: inputs, filters and outputs share one bus here",
                      join(keys, " + "), given.key,
                      bytes > kWidestBusBytes ? ", cut to the widest bus" : ""));
    } else {
      // A row each of inputs, weights and outputs in every cycle.
      const auto bytes = std::bit_ceil(static_cast<uint64_t>(rows + 2 * cols));
      set("dram.bytes_per_cycle", static_cast<int64_t>(bytes),
          mode != nullptr ? mode->place : root_.place, "CALC: as much as the array can use");
    }
    set("dram.latency", 0, root_.place, "the file has none");
  }

  // Null unless the key is there and true.
  const Entry* find_true(std::string_view key) {
    const std::vector<std::string> spellings{"true", "false", "yes", "no", "on", "off", "1", "0"};
    const Entry* entry = find(key);
    if (entry == nullptr) return nullptr;
    const auto index = std::ranges::find(spellings, one_of(*entry, spellings)) - spellings.begin();
    return index % 2 == 0 ? entry : nullptr;
  }

  void map_modes() {
    if (const Entry* dataflow = find("Dataflow")) {
      const std::string kind = one_of(*dataflow, {"ws", "os", "is"});
      if (kind != "ws")
        set("array.dataflow", kind == "os" ? "output" : "input", dataflow->place, dataflow->key);
    }
    if (const Entry* sparse = find_true("SparsitySupport"))
      set("array.sparsity", "2:4", sparse->place, sparse->key);
    if (const Entry* trace = find_true("UseRamulatorTrace")) {
      refuse_at(trace->place,
                "{} is true, but Ramulator's trace is not read; make it false, and choose a DRAM "
                "with --set dram.device=ddr4-3200",
                trace->key);
    }
  }

  void name_features(std::vector<std::string>& notices) {
    for (const auto& [key, instead] : kFeatures) {
      if (const Entry* entry = find_true(key)) {
        notices.push_back(fmt::format("{}: {} = {} is not modelled: {}", entry->place.text(),
                                      entry->key, entry->value, instead));
      }
    }
  }

  void name_unused_keys(std::vector<std::string>& notices) const {
    std::vector<std::string> idle;
    for (const Entry& entry : entries_) {
      if (entry.used) continue;
      if (std::ranges::count(kIdleKeys, lower_case(entry.key), lower_case) != 0) {
        idle.push_back(entry.key);
      } else {
        notices.push_back(fmt::format("{}: the key {} is unknown, and has no effect",
                                      entry.place.text(), excerpt(entry.key)));
      }
    }
    if (idle.empty()) return;
    notices.push_back(fmt::format("{}: these have no effect: {}", root_.place.file, join(idle)));
  }

  std::vector<Entry> entries_;
  Node root_;
  std::vector<std::string> mapping_;
};

}  // namespace

bool is_scalesim_config(std::string_view text) {
  for (const std::string& whole : plain_lines(text)) {
    const std::string_view line = without_remark(whole);
    if (!line.empty()) return is_section(line);
  }
  return false;
}

Node translate_scalesim_config(std::string_view text, const std::string& file_name,
                               std::vector<std::string>& notices) {
  return Translator(text, file_name).run(notices);
}

}  // namespace systola::isa
