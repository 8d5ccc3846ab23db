#include "explore/sweep/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/io/files.h"
#include "core/text.h"
#include "explore/sweep/measures.h"
#include "explore/sweep/tables/json.h"
#include "isa/spec/literals.h"

namespace systola::explore {
namespace {

constexpr std::string_view kFile = "search.json";

Axis axis_of(const SweepParameter& parameter) {
  Axis axis{parameter.key, parameter.key != kBaseKey && parameter.key != kDisableKey,
            std::vector<size_t>(parameter.values.size())};
  std::iota(axis.order.begin(), axis.order.end(), 0);
  if (axis.is_numeric) {
    std::ranges::stable_sort(axis.order, {},
                             [&](size_t i) { return isa::parse_number(parameter.values[i]); });
  }
  return axis;
}

}  // namespace

Search::Search(OpenSweep& sweep, const runtime::Notify& notify) : sweep_(sweep) {
  if (sweep.file().sample) notify("a search chooses its own points, so 'sample' is not used");
  for (const SweepParameter& parameter : sweep.file().parameters) {
    if (parameter.tied_to.empty()) axes_.push_back(axis_of(parameter));
  }
  const std::filesystem::path path = sweep.folder() / kFile;
  if (!std::filesystem::exists(path)) return;
  const std::string text = read_file(path);
  int64_t dropped = 0;
  for (const auto& point : within(path.string(), [&] { return parse_search_json(text); })) {
    const std::optional<Steps> steps = find(point);
    if (!steps || !add(*steps)) ++dropped;
  }
  if (dropped == 0) return;
  notify(fmt::format("the space has changed, and no longer holds {} of the earlier search's points",
                     with_commas(dropped)));
}

std::vector<ConfigEntry> Search::settings(const Axis& axis, size_t step) const {
  std::vector<ConfigEntry> entries;
  for (const SweepParameter& parameter : sweep_.file().parameters) {
    if (parameter.key != axis.key && parameter.tied_to != axis.key) continue;
    entries.push_back({parameter.key, parameter.values[axis.order.at(step)]});
  }
  return entries;
}

std::optional<Steps> Search::find(std::span<const ConfigEntry> point) const {
  if (point.size() != sweep_.file().parameters.size()) return std::nullopt;
  const auto is_set = [&](const ConfigEntry& entry) {
    const auto own = std::ranges::find(point, entry.key, &ConfigEntry::key);
    return own != point.end() && own->value == entry.value;
  };
  Steps steps;
  for (const Axis& axis : axes_) {
    size_t step = 0;
    while (step < axis.order.size() && !std::ranges::all_of(settings(axis, step), is_set)) ++step;
    if (step == axis.order.size()) return std::nullopt;
    steps.push_back(step);
  }
  return steps;
}

bool Search::add(const Steps& steps) {
  if (!seen_.insert(steps).second) return false;
  std::map<std::string, std::string> chosen;
  for (size_t i = 0; i < axes_.size(); ++i) {
    for (const auto& [key, value] : settings(axes_[i], steps.at(i))) chosen[key] = value;
  }
  std::vector<std::string> values;
  for (const SweepParameter& parameter : sweep_.file().parameters) {
    values.push_back(chosen.at(parameter.key));
  }
  DescribedPoint described = sweep_.describe(std::move(values));
  const std::optional<sim::Area>& area = described.point.area;
  if (!area || area->total_mm2() > sweep_.file().area_limit_mm2.value_or(HUGE_VAL) ||
      !hardware_.insert(described.hardware_fingerprint).second) {
    return false;
  }
  sweep_.add(std::move(described));
  tried_.push_back(steps);
  return true;
}

void Search::save() const {
  write_file(sweep_.folder() / kFile, search_json(sweep_.results()));
}

std::vector<Trial> Search::trials(size_t first_point) {
  sweep_.collect(first_point);
  sweep_.rank();
  const SweepResults& results = sweep_.results();
  std::vector<Trial> trials;
  for (size_t p = first_point; p < tried_.size(); ++p) {
    const SweepPoint& point = results.points[p];
    Trial& trial = trials.emplace_back(Trial{tried_[p]});
    if (!point.latency_ms) continue;
    trial.costs = costs_of(point);
    for (size_t m = 0; m < results.models.size(); ++m) {
      for (const Measure& measure : kMeasures) {
        trial.excess += std::log(
            std::max(1.0, measure.share(*point.outcomes[m].figures, results.models[m].limits)));
      }
    }
  }
  return trials;
}

}  // namespace systola::explore
