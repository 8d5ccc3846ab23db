#include "isa/config/parameters.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/text.h"

namespace systola::isa {
namespace {

constexpr const char* kInstructionBytes = "instruction_bytes";

// `max` is what the simulators can hold, should an edited ISA file widen a range.
struct ConfigMember {
  const char* name;
  int64_t Config::* member;
  int64_t min;
  int64_t max;
};

constexpr int64_t kMany = int64_t{1} << 20;
constexpr auto kConfigMembers = std::to_array<ConfigMember>({
    {"array.rows", &Config::rows, 1, 256},
    {"array.cols", &Config::cols, 1, 256},
    {"vector.lanes", &Config::lanes, 1, 256},
    {"scratchpad_bytes", &Config::scratchpad_bytes, 1, kMany << 10},
    {"scratchpad.banks", &Config::scratchpad_banks, 1, 1024},
    {"line_bytes", &Config::line_bytes, 1, kMany},
    {"bank_bytes", &Config::bank_bytes, 1, kMany << 10},
    {"accumulator.banks", &Config::accumulator_banks, 1, 1024},
    {"accumulator_bank_rows", &Config::accumulator_bank_rows, 1, kMany << 6},
    {"dram_bytes", &Config::dram_bytes, 1, kMany << 20},
    {"dram.bus_bytes", &Config::bus_bytes, 1, kMany},
    {"burst_bytes", &Config::burst_bytes, 1, kMany},
    {kInstructionBytes, &Config::instruction_bytes, 1, kMany},
    {"fetch.depth", &Config::fetch_depth, 1, kMany},
    {"queue.depth", &Config::queue_depth, 1, kMany},
    {"dma.depth", &Config::dma_depth, 1, kMany},
    {"bandwidth", &Config::dram_bytes_per_cycle, 1, kMany},
    {"dram.max_bursts", &Config::dram_max_bursts, 1, kMany},
});

int64_t checked(const char* name, int64_t value, int64_t min, int64_t max, const Place& place) {
  if (value >= min && value <= max) return value;
  refuse_at(place, "the ISA lets {} be {}, but the tools take from {} to {}", name, value, min,
            max);
}

// An earlier ISA file lacks these.
void add_system(const Parameters& parameters, const Place& place, Config& config) {
  const auto value = [&](const char* name, int64_t otherwise, int64_t min, int64_t max) {
    if (!parameters.values.contains(name)) return otherwise;
    return checked(name, parameters.lookup(name, place).evaluate(), min, max, place);
  };
  config.cores = value("cores", 1, 1, kMostCores);
  config.dataflow = static_cast<Dataflow>(value("array.dataflow", 0, 0, 2));
  config.sparse_factor = value("sparse_factor", 1, 1, kSparseGroup);
  config.dram_channels = value("dram.channels", 1, 1, 1024);
  config.dram_latency_cycles =
      value("latency_cycles", value("dram.latency", 0, 0, kMany), 0, kMany << 4);
  if (parameters.values.contains(kDeviceKey))
    config.dram_device = parameters.values.at(kDeviceKey).device;
}

Config make_config(const Parameters& parameters, const Place& place) {
  Config config;
  for (const ConfigMember& entry : kConfigMembers) {
    config.*entry.member = checked(entry.name, parameters.lookup(entry.name, place).evaluate(),
                                   entry.min, entry.max, place);
  }
  add_system(parameters, place, config);
  for (const auto& [key, member] : {std::pair("clock_mhz", &config.clock_mhz),
                                    {"host.macs_per_cycle", &config.host.macs_per_cycle},
                                    {"host.elements_per_cycle", &config.host.elements_per_cycle},
                                    {"host.bytes_per_cycle", &config.host.bytes_per_cycle},
                                    {"host.handover_cycles", &config.host.handover_cycles},
                                    {"host.pj_per_cycle", &config.host.pj_per_cycle}}) {
    if (parameters.values.contains(key)) *member = parameters.values.at(key).value;
  }

  const auto value_or_one = [&](const char* name) {
    return parameters.values.contains(name) ? parameters.lookup(name, place).evaluate() : 1;
  };
  config.shadow_weights = value_or_one("shadow_weights") != 0;
  config.fused_residual = value_or_one("fused_residual") != 0;
  config.data_alignment_bytes = value_or_one("data_alignment_bytes");
  config.weight_group = value_or_one("array.weight_group");
  config.depthwise_taps_y = value_or_one("depthwise.taps_y");
  config.depthwise_taps_x = value_or_one("depthwise.taps_x");
  config.depthwise_width = value_or_one("depthwise.width");
  config.affine_cycles = value_or_one("affine_cycles");
  config.table_lanes = parameters.values.contains("vector.table_lanes")
                           ? value_or_one("vector.table_lanes")
                           : config.lanes;

  const auto is_power_of_two = [](int64_t n) {
    return std::has_single_bit(static_cast<uint64_t>(n));
  };
  const bool consistent =
      config.clock_mhz > 0 && config.lanes <= config.cols && config.table_lanes >= 1 &&
      config.table_lanes <= config.lanes && config.affine_cycles >= 0 && config.weight_group >= 1 &&
      std::lcm(config.rows, config.weight_group) == std::max(config.rows, config.weight_group) &&
      std::min({config.depthwise_taps_y, config.depthwise_taps_x, config.depthwise_width}) >= 1 &&
      std::max(config.depthwise_taps_y, config.depthwise_taps_x) <= 7 &&
      config.scratchpad_bytes == config.scratchpad_banks * config.bank_bytes &&
      is_power_of_two(config.bus_bytes) && is_power_of_two(config.burst_bytes) &&
      config.burst_bytes >= config.bus_bytes && config.burst_bytes >= config.instruction_bytes &&
      config.dram_bytes_per_cycle <= config.cores * config.bus_bytes &&
      is_power_of_two(config.sparse_factor) && is_power_of_two(config.data_alignment_bytes) &&
      std::gcd(config.rows, std::min(config.rows, config.cols)) % config.data_alignment_bytes == 0;
  if (!consistent)
    refuse_at(place, "the ISA's clock, lanes, banks, bursts and alignment contradict each other");
  return config;
}

class Resolver {
 public:
  Resolver(const Description& description, const Choices& choices)
      : isa_(description), choices_(choices) {}

  Parameters resolve() {
    for (const Mode& mode : isa_.modes) {
      result_.values[mode.name] = {choices_.disabled.contains(mode.name) ? 0.0 : 1.0, mode.place,
                                   -1, true};
    }
    for (const Parameter& parameter : isa_.parameters) {
      if (parameter.key == kInstructionBytes) {
        refuse_at(parameter.place, "{} follows from the layouts", kInstructionBytes);
      }
      Setting setting = value_of(parameter);
      if (!parameter.follows_down.empty()) follow_down(parameter, setting);
      if (!parameter.derived) check_value(parameter, setting.value, setting.place);
      result_.values[parameter.key] = setting;
      if (parameter.key == "dram.channels") add_device_values(setting);
    }
    lay_out_once();
    for (const Requirement& requirement : isa_.requirements) {
      const Setting verdict = follow(requirement.holds);
      if (verdict.value == 0) refuse_at(verdict.place, "{}", interpolate(requirement));
    }
    result_.config = make_config(result_, {isa_.place.file});
    return std::move(result_);
  }

 private:
  void add_device_values(const Setting& channels) {
    result_.lookup(kDeviceKey, channels.place);
    const Setting& chosen = result_.values.at(kDeviceKey);
    Setting bandwidth{0, chosen.place, chosen.layer, true};
    Setting latency = bandwidth;
    if (const auto clock = result_.values.find("clock_mhz");
        chosen.device && clock != result_.values.end()) {
      const double mhz = clock->second.value;
      // Rounding must not widen the bus for a whole number.
      bandwidth.value =
          std::ceil(channels.value * chosen.device->peak_bytes_per_cycle(mhz) * (1 - 1e-9));
      latency.value = std::ceil(chosen.device->latency_ns() * mhz / 1000);
    }
    result_.values["device_bandwidth"] = bandwidth;
    result_.values["device_latency"] = latency;
  }

  void lay_out_once() {
    if (result_.values.contains(kInstructionBytes)) return;
    result_.layouts = lay_out(isa_, std::bind_front(&Parameters::lookup, &result_));
    result_.values[kInstructionBytes] = {static_cast<double>(instruction_bytes(result_.layouts)),
                                         isa_.place, -1, true};
  }

  Setting follow(const ParsedExpression& expression) {
    Setting setting{0, expression.place, -1, true};
    const auto scope = [&](const std::string& name, const Place& place) {
      if (name == kInstructionBytes) lay_out_once();
      Formula formula = result_.lookup(name, place);
      const Setting& used = result_.values.at(name);
      if (used.layer > setting.layer) setting = {0, used.place, used.layer, true};
      return formula;
    };
    const int64_t value = Formula::compile(expression, scope).evaluate();
    constexpr int64_t kLargestExact = int64_t{1} << 53;
    if (value < -kLargestExact || value > kLargestExact) {
      refuse_at(expression.place, "{} is too large for a parameter", value);
    }
    setting.value = static_cast<double>(value);
    return setting;
  }

  Setting value_of(const Parameter& parameter) {
    const auto chosen = choices_.settings.find(parameter.key);
    if (chosen != choices_.settings.end()) return chosen->second;
    if (!parameter.formula) refuse_at(parameter.place, "nothing sets {}", parameter.key);
    return follow(*parameter.formula);
  }

  // A later choice of the limit pulls the value down; choosing a value above it is a mistake.
  void follow_down(const Parameter& parameter, Setting& setting) const {
    result_.lookup(parameter.follows_down, parameter.place);
    const Setting& limit = result_.values.at(parameter.follows_down);
    if (setting.value <= limit.value) return;
    if (!setting.followed && setting.layer >= limit.layer) {
      refuse_at(setting.place, "{} is {}, but cannot exceed {}, which is {}", parameter.key,
                setting.value, parameter.follows_down, limit.value);
    }
    setting = {limit.value, limit.place, limit.layer, true};
  }

  std::string interpolate(const Requirement& requirement) const {
    std::string message = requirement.message;
    for (const auto& [name, setting] : result_.values) {
      const std::string marker = "{" + name + "}";
      for (size_t at = message.find(marker); at != std::string::npos; at = message.find(marker)) {
        message.replace(at, marker.size(), fmt::format("{}", setting.value));
      }
    }
    return message;
  }

  const Description& isa_;
  const Choices& choices_;
  Parameters result_;
};

}  // namespace

Formula Parameters::lookup(const std::string& name, const Place& place) const {
  const auto found = values.find(name);
  if (found == values.end()) {
    std::vector<std::string> names;
    for (const auto& [known, setting] : values) names.push_back(known);
    refuse_at(place, "'{}' is not defined before it is used{}", name, suggestion(name, names));
  }
  const double value = found->second.value;
  if (value != std::floor(value)) refuse_at(place, "{} is not a whole number", name);
  return Formula::constant(static_cast<int64_t>(value));
}

Parameters resolve_parameters(const Description& description, const Choices& choices) {
  return Resolver(description, choices).resolve();
}

}  // namespace systola::isa
