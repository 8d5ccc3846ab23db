#include "explore/sweep/space.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "core/text.h"
#include "isa/hardware_state.h"

namespace systola::explore {
namespace {

constexpr const char* kSparsityKey = "array.sparsity";

// The standard fixes the engine's numbers, but not what its distributions make of them.
int64_t draw_below(std::mt19937_64& engine, uint64_t bound) {
  const uint64_t uneven = -bound % bound;
  uint64_t number = engine();
  while (number < uneven) number = engine();
  return static_cast<int64_t>(number % bound);
}

std::string without_option_name(std::string_view message) {
  constexpr std::string_view kOption = "--set ";
  return std::string(message.substr(message.starts_with(kOption) ? kOption.size() : 0));
}

}  // namespace

std::vector<int64_t> chosen_positions(int64_t grid_points, const std::optional<Sampling>& sample) {
  if (!sample || sample->points >= grid_points) {
    std::vector<int64_t> all(grid_points);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  std::mt19937_64 engine(sample->seed);
  std::set<int64_t> drawn;
  while (std::ssize(drawn) < sample->points) drawn.insert(draw_below(engine, grid_points));
  return {drawn.begin(), drawn.end()};
}

std::vector<std::string> values_at(std::span<const SweepParameter> parameters, int64_t position) {
  std::map<std::string_view, int64_t> steps;
  for (auto parameter = parameters.rbegin(); parameter != parameters.rend(); ++parameter) {
    if (!parameter->tied_to.empty()) continue;
    steps[parameter->key] = position % std::ssize(parameter->values);
    position /= std::ssize(parameter->values);
  }
  std::vector<std::string> values;
  for (const SweepParameter& parameter : parameters) {
    const std::string& leader = parameter.tied_to.empty() ? parameter.key : parameter.tied_to;
    values.push_back(parameter.values[steps.at(leader)]);
  }
  return values;
}

Space::Space(const SweepFile& file, const std::function<void(const std::string&)>& notify)
    : isa_(file.isa) {
  for (const SweepParameter& parameter : file.parameters) keys_.push_back(parameter.key);
  for (const auto& base : file.bases) {
    bases_[base.first] = within(base.second.place.text(),
                                [&] { return isa::read_choices(base.second.target, *isa_); });
    std::ranges::for_each(bases_[base.first].notices, notify);
  }
  const auto disable = std::ranges::find(file.parameters, kDisableKey, &SweepParameter::key);
  if (disable == file.parameters.end()) return;
  // A wrong name is a slip of the pen, and no finding about hardware.
  for (const std::string& names : disable->values) {
    if (names == kNothingDisabled) continue;
    within(file.parameters_place.text(),
           [&] { hardware(bases_.begin()->first, std::array{"disable=" + names}); });
  }
}

bool Space::may_be_sparse() const {
  return std::ranges::count(keys_, std::string_view(kSparsityKey)) > 0 ||
         std::ranges::any_of(bases_, [](const auto& base) {
           const auto setting = base.second.settings.find(kSparsityKey);
           return setting != base.second.settings.end() && setting->second.value != 0;
         });
}

isa::Hardware Space::hardware(std::span<const std::string> values) const {
  std::string base = bases_.begin()->first;
  std::vector<std::string> settings;
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (keys_[i] == kBaseKey) {
      base = values[i];
    } else if (keys_[i] != kDisableKey || values[i] != kNothingDisabled) {
      settings.push_back(keys_[i] + "=" + values[i]);
    }
  }
  return hardware(base, settings);
}

isa::Hardware Space::hardware(const std::string& base,
                              std::span<const std::string> settings) const {
  isa::Choices choices = bases_.at(base);
  try {
    isa::apply_options(settings, *isa_, choices);
    return isa::make_hardware(settings.empty() ? base : base + " with " + join(settings), isa_,
                              std::move(choices));
  } catch (const InputError& error) {
    throw InputError(without_option_name(error.what()));
  }
}

std::vector<ConfigEntry> config_entries(const isa::Hardware& hardware) {
  const isa::Hardware::State& state = hardware.state();
  std::vector<ConfigEntry> entries;
  for (const isa::Parameter& parameter : state.description->parameters) {
    if (parameter.derived || state.choices.is_overridden(parameter.key)) continue;
    entries.push_back({parameter.key, state.choices.settings.at(parameter.key).text(parameter)});
  }
  std::vector<std::string> disabled;
  for (const auto& [name, place] : state.choices.disabled) disabled.push_back(name);
  entries.push_back({std::string(kDisableKey),
                     disabled.empty() ? std::string(kNothingDisabled) : join(disabled, ",")});
  return entries;
}

}  // namespace systola::explore
