#include "explore/sweep/tables/table.h"

#include "explore/sweep/measures.h"
#include "explore/sweep/sweep_file.h"
#include "isa/spec/literals.h"

namespace systola::explore {

Cell value_cell(const std::string& text) {
  if (const auto integer = isa::parse_integer(text)) return *integer;
  if (const auto number = isa::parse_number(text)) return *number;
  return text;
}

std::vector<Column> table_row(const SweepResults& results, size_t point, size_t model) {
  const SweepPoint& own = results.points[point];
  const Outcome& outcome = own.outcomes[model];
  const Figures no_figures;
  const Figures& figures = outcome.figures ? *outcome.figures : no_figures;
  const sim::Area area = own.area.value_or(sim::Area{});
  const auto figure = [&](auto value) { return outcome.figures ? Cell(value) : Cell(); };
  const auto mm2 = [&](double value) { return own.area ? Cell(value) : Cell(); };
  std::string status(name_of(outcome.status));
  if (!outcome.reason.empty()) status += ": " + outcome.reason;

  std::vector<Column> row{{"model", results.models[model].name}};
  for (size_t i = 0; i < own.values.size(); ++i) {
    const std::string& key = results.parameters[i].key;
    row.push_back({key, key == kBaseKey ? Cell(own.values[i]) : value_cell(own.values[i])});
  }
  row.insert(row.end(), {{"status", status},
                         {"cycles", figure(figures.cycles)},
                         {"utilization", figure(figures.utilization)},
                         {"energy_mj", figure(figures.energy.total_mj())},
                         {"area_mm2", mm2(area.total_mm2())},
                         {"pareto", own.pareto},
                         {"point", static_cast<int64_t>(point)},
                         {"latency_ms", figure(figures.latency_ms)},
                         {"feasible", own.feasible},
                         {"model_pareto", outcome.pareto},
                         {"rtl_cycles", outcome.rtl_cycles ? Cell(*outcome.rtl_cycles) : Cell()},
                         {"host_ops", std::ssize(results.models[model].host_ops)},
                         {"instructions", figure(figures.instructions)},
                         {"dram_read_bytes", figure(figures.dram_read_bytes)},
                         {"dram_write_bytes", figure(figures.dram_write_bytes)}});
  for (const sim::EnergyPart& part : sim::kEnergyParts) {
    // Columns keep their places, so those that came later are at the end.
    if (part.mj == &sim::Energy::host_mj || part.mj == &sim::Energy::control_mj) continue;
    row.push_back({key_of(part), figure(figures.energy.*part.mj)});
  }
  for (const sim::AreaPart& part : sim::kAreaParts) {
    row.push_back({key_of(part), mm2(area.*part.mm2)});
  }
  row.push_back({"code_bytes", figure(own.code_bytes(figures))});
  row.push_back({"host_cycles", figure(figures.host_cycles)});
  row.push_back({"host_mj", figure(figures.energy.host_mj)});
  row.push_back({"control_mj", figure(figures.energy.control_mj)});
  row.push_back({"overclocked", own.overclocked});
  if (results.generates()) {
    for (const Measure& measure : kTokenMeasures) {
      row.push_back({measure.key, figures.generation ? Cell(measure.of(figures)) : Cell()});
    }
    row.push_back({"interpolated_tokens",
                   figures.generation ? Cell(figures.generation->interpolated_tokens) : Cell()});
  }
  row.push_back({"memory_bytes", figures.memory_bytes > 0 ? Cell(figures.memory_bytes) : Cell()});
  return row;
}

}  // namespace systola::explore
