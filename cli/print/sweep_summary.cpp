#include "cli/print/sweep_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "cli/print/terminal.h"
#include "core/text.h"
#include "explore/sweep/measures.h"
#include "explore/sweep/tables/worth.h"

namespace systola::cli {
namespace {

using explore::Outcome;
using explore::Status;
using explore::SweepPoint;
using explore::SweepResults;

std::string figure(double value) {
  return fmt::format("{:.4g}", value);
}

// The first row of each status stands for its kind.
void add_statuses(const SweepResults& results, Rows& table) {
  std::map<Status, int64_t> counts;
  std::map<Status, std::string> examples;
  for (size_t p = 0; p < results.points.size(); ++p) {
    for (size_t m = 0; m < results.models.size(); ++m) {
      const Outcome& outcome = results.points[p].outcomes[m];
      if (++counts[outcome.status] > 1 || outcome.reason.empty()) continue;
      examples[outcome.status] =
          fmt::format(", such as point {} with {}: {}", p, results.models[m].name, outcome.reason);
    }
  }
  for (const auto& [status, count] : counts) {
    table.push_back({std::string(name_of(status)), counted(count, "row") + examples[status]});
  }
}

void print_overview(const explore::SweepRun& run, double seconds) {
  const SweepResults& results = run.results;
  std::string points = counted(std::ssize(results.points), "point");
  if (results.grid_points > std::ssize(results.points)) {
    points += " sampled from " + with_commas(results.grid_points);
  }
  Rows table{{"sweep", points + ", " + counted(std::ssize(results.models), "model")},
             {"work", fmt::format("{} simulated, {} reused, {:.1f} s", with_commas(run.simulated),
                                  with_commas(run.reused), seconds)}};
  add_statuses(results, table);
  table.push_back(
      {"feasible",
       fmt::format(
           "{}, {} on the Pareto front",
           counted(std::ranges::count(results.points, true, &SweepPoint::feasible), "point"),
           with_commas(std::ranges::count(results.points, true, &SweepPoint::pareto)))});
  print_table(table, 2);
}

// A column to a winner, since there may be many parameters.
void print_winners(const SweepResults& results) {
  const std::string mean = results.models.size() > 1 ? ", geometric mean" : "";
  Rows table{{"winner"}, {"point"}};
  for (const explore::SweepParameter& parameter : results.parameters) {
    table.push_back({parameter.key});
  }
  const std::string basis = phase_text(results.phase) + mean;
  table.insert(table.end(), {{"area mm2"}, {"latency ms" + basis}, {"energy mJ" + basis}});
  for (const explore::Winner& winner : results.winners) {
    const SweepPoint& point = results.points[winner.point];
    std::vector<std::string> column{winner.title, std::to_string(winner.point)};
    for (const std::string& value : point.values) column.push_back(short_name(value));
    column.insert(column.end(), {figure(point.area->total_mm2()), figure(*point.latency_ms),
                                 figure(*point.energy_mj)});
    for (size_t i = 0; i < column.size(); ++i) table[i].push_back(column[i]);
  }
  print_table(table);
}

std::string limit(std::optional<double> value) {
  return value ? figure(*value) : "-";
}

void print_token_figures(const SweepResults& results, const SweepPoint& point) {
  Rows table{
      {"generating", "first token ms", "limit", "tokens a second", "limit", "mJ a token", "limit"}};
  for (size_t m = 0; m < results.models.size(); ++m) {
    const explore::SweepModel& model = results.models[m];
    if (model.tokens == 0) continue;
    std::vector<std::string>& row = table.emplace_back(1, short_name(model.name));
    for (const explore::Measure& measure : explore::kTokenMeasures) {
      row.insert(row.end(), {figure(measure.of(*point.outcomes[m].figures)),
                             limit(model.limits.*measure.limit)});
    }
  }
  print_table(table);
}

void print_point(const SweepResults& results, size_t index) {
  Rows table{{fmt::format("on point {}", index), "cycles", "latency ms", "limit", "energy mJ",
              "limit", "utilisation"}};
  for (size_t m = 0; m < results.models.size(); ++m) {
    const explore::SweepModel& model = results.models[m];
    const explore::Figures& figures = *results.points[index].outcomes[m].figures;
    table.push_back({short_name(model.name) + (model.host_ops.empty() ? "" : " (host estimated)"),
                     with_commas(figures.cycles), figure(figures.latency_ms),
                     limit(model.limits.latency_ms), figure(figures.energy.total_mj()),
                     limit(model.limits.energy_mj), percent(figures.utilization)});
  }
  print_table(table);
  if (results.generates()) print_token_figures(results, results.points[index]);
  std::map<std::string, std::vector<std::string>> names;
  for (const explore::SweepModel& model : results.models) {
    if (!model.precision.empty()) names[model.precision].push_back(printable(model.name));
  }
  for (const auto& [precision, models] : names) fmt::print("{}: {}\n", join(models), precision);
}

// The point whose worst figure is the least far over its limit.
void print_nearest_miss(const SweepResults& results) {
  std::optional<std::pair<double, size_t>> nearest;
  for (size_t p = 0; p < results.points.size(); ++p) {
    const SweepPoint& point = results.points[p];
    if (!point.latency_ms) continue;
    double worst = point.area->total_mm2() / results.area_limit_mm2.value_or(HUGE_VAL);
    for (size_t m = 0; m < results.models.size(); ++m) {
      for (const explore::Measure& measure : explore::kMeasures) {
        worst =
            std::max(worst, measure.share(*point.outcomes[m].figures, results.models[m].limits));
      }
    }
    if (!nearest || worst < nearest->first) nearest = {worst, p};
  }
  if (!nearest) return;
  const SweepPoint& point = results.points[nearest->second];
  std::vector<std::string> settings;
  for (size_t i = 0; i < point.values.size(); ++i) {
    settings.push_back(results.parameters[i].key + "=" + point.values[i]);
  }
  fmt::print("\nNo point meets every constraint. The nearest has {} mm2 and {}\n",
             figure(point.area->total_mm2()), printable(join(settings)));
  for (size_t m = 0; m < results.models.size(); ++m) {
    const std::string& reason = point.outcomes[m].reason;
    if (!reason.empty()) fmt::print("  {}\n", printable(results.models[m].name + ": " + reason));
  }
  fmt::print("\n");
  print_point(results, nearest->second);
}

// "a,b,c", or "a and 13 more".
std::string features_text(const std::string& features) {
  const size_t comma = features.find(',');
  if (short_name(features) == features || comma == features.npos) return short_name(features);
  return fmt::format("{} and {} more", short_name(features.substr(0, comma)),
                     std::ranges::count(features, ','));
}

void print_worths(const SweepResults& results) {
  const auto change = [](double ratio) { return fmt::format("{:+.1f}%", 100 * (ratio - 1)); };
  Rows table{{"switched off"}};
  for (const explore::SweepModel& model : results.models)
    table[0].push_back(short_name(model.name));
  table[0].insert(table[0].end(), {"code size", "energy", "area mm2"});
  for (const explore::Worth& worth : explore::feature_worths(results)) {
    std::vector<std::string> row{features_text(worth.features)};
    for (const auto& ratio : worth.cycles_ratios) row.push_back(ratio ? change(*ratio) : "-");
    row.insert(row.end(), {change(worth.code_ratio), change(worth.energy_ratio),
                           fmt::format("{:+.4f}", worth.area_change_mm2)});
    table.push_back(std::move(row));
  }
  if (table.size() == 1) return;
  fmt::print("\nEach model's cycles, and the means of the rest, against nothing switched off:\n");
  print_table(table);
}

void print_verified(const SweepResults& results) {
  Rows table{{"verified", "point", "SystemC cycles", "RTL cycles"}};
  for (size_t p = 0; p < results.points.size(); ++p) {
    for (size_t m = 0; m < results.models.size(); ++m) {
      const Outcome& outcome = results.points[p].outcomes[m];
      if (!outcome.rtl_cycles) continue;
      table.push_back({short_name(results.models[m].name), std::to_string(p),
                       with_commas(outcome.figures->cycles), with_commas(*outcome.rtl_cycles),
                       *outcome.rtl_cycles == outcome.figures->cycles ? "equal" : "DIFFERENT"});
    }
  }
  if (table.size() == 1) return;
  fmt::print("\n");
  print_table(table);
}

}  // namespace

void print_sweep_summary(const explore::SweepRun& run, const std::filesystem::path& folder,
                         double seconds) {
  const SweepResults& results = run.results;
  print_overview(run, seconds);
  if (results.winners.empty()) {
    print_nearest_miss(results);
  } else {
    fmt::print("\n");
    print_winners(results);
    fmt::print("\n");
    print_point(results, results.winners.front().point);
  }
  print_worths(results);
  print_verified(results);
  for (const std::string& note : {overclocking_note(results), interpolation_note(results)}) {
    if (!note.empty()) fmt::print("\n{}\n", printable(note));
  }
  const bool is_partial = std::ranges::any_of(results.points, [](const SweepPoint& point) {
    return std::ranges::count(point.outcomes, Status::pending, &Outcome::status) > 0;
  });
  fmt::print("\n{}Energy and area are estimates, for {}. See {} and results.csv beside it.\n",
             is_partial ? "Rows are pending, so the front may yet change.\n" : "",
             printable(results.technology), printable((folder / "report.html").string()));
}

}  // namespace systola::cli
