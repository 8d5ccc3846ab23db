// Texts that repeat from point to point are stored once, by number.
#include <map>

#include "explore/report/page_data.h"
#include "explore/sweep/measures.h"
#include "explore/sweep/tables/page.h"

namespace systola::explore {
namespace {

using page::rounded;

class Texts {
 public:
  size_t number_of(const std::string& text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, all_.size());
    if (is_new) all_.push_back(text);
    return entry->second;
  }
  const std::vector<std::string>& all() const { return all_; }

 private:
  std::map<std::string, size_t> numbers_;
  std::vector<std::string> all_;
};

template <typename Number>
page::Json or_null(const std::optional<Number>& value) {
  return value ? page::Json(*value) : page::Json();
}

// On the latency and the energy of that phase.
Limits limits_of(const SweepModel& model, Phase phase) {
  const Limits& all = model.limits;
  if (model.tokens == 0 || phase == Phase::whole) return all;
  if (phase == Phase::first_token) return {all.time_to_first_token_ms};
  return {all.tokens_per_second ? std::optional(1000 / *all.tokens_per_second) : std::nullopt,
          all.energy_mj_per_token};
}

page::Json outcome_json(const Outcome& outcome, Phase phase, Texts& texts) {
  page::Json json{{"status", name_of(outcome.status)}};
  if (!outcome.reason.empty()) json["reason"] = texts.number_of(outcome.reason);
  if (outcome.pareto) json["pareto"] = true;
  if (outcome.rtl_cycles) json["rtl"] = *outcome.rtl_cycles;
  if (!outcome.figures) return json;
  const Figures& figures = *outcome.figures;
  json["cycles"] = figures.cycles;
  json["latency"] = rounded(figures.of(phase).latency_ms);
  json["utilization"] = rounded(figures.utilization);
  json["energy"] = page::energy_json(figures.of(phase).energy);
  for (const Measure& measure : kTokenMeasures) {
    if (figures.generation) json["tokens"].push_back(rounded(measure.of(figures)));
  }
  json["dram"] = figures.dram_read_bytes + figures.dram_write_bytes;
  for (const LayerFigures& layer : figures.layers) {
    json["layers"].push_back({texts.number_of(layer.name), texts.number_of(layer.kind), layer.macs,
                              layer.cycles, layer.dram_bytes, rounded(layer.utilization),
                              rounded(layer.energy_mj)});
  }
  return json;
}

page::Json point_json(const SweepPoint& point, Phase phase, Texts& texts) {
  page::Json json{
      {"values", point.values}, {"config", page::Json::array()}, {"outcomes", page::Json::array()}};
  for (const auto& [key, value] : point.config) {
    json["config"].push_back(texts.number_of(fmt::format("{}={}", key, value)));
  }
  for (const Outcome& outcome : point.outcomes) {
    json["outcomes"].push_back(outcome_json(outcome, phase, texts));
  }
  if (point.area) json["area"] = page::area_json(*point.area);
  if (point.latency_ms) json["latency"] = rounded(*point.latency_ms);
  if (point.energy_mj) json["energy"] = rounded(*point.energy_mj);
  if (point.feasible) json["feasible"] = true;
  if (point.pareto) json["pareto"] = true;
  return json;
}

}  // namespace

std::string sweep_report(const SweepResults& results) {
  page::Json data{{"name", results.name},
                  {"base", results.base},
                  {"technology", results.technology},
                  {"overclocking", overclocking_note(results)},
                  {"phase", phase_text(results.phase)},
                  {"interpolation", interpolation_note(results)},
                  {"areaLimit", or_null(results.area_limit_mm2)},
                  {"gridPoints", results.grid_points},
                  {"searched", results.searched}};
  for (const char* list : {"parameters", "models", "points", "winners"})
    data[list] = page::Json::array();
  for (const SweepParameter& parameter : results.parameters) {
    data["parameters"].push_back(
        {{"key", parameter.key}, {"values", parameter.values}, {"tiedTo", parameter.tied_to}});
  }
  for (const SweepModel& model : results.models) {
    const Limits limits = limits_of(model, results.phase);
    data["models"].push_back({{"name", model.name},
                              {"hostOps", model.host_ops},
                              {"precision", model.precision},
                              {"latencyLimit", or_null(limits.latency_ms)},
                              {"energyLimit", or_null(limits.energy_mj)}});
  }
  for (const Winner& winner : results.winners) {
    data["winners"].push_back({{"title", winner.title}, {"point", winner.point}});
  }
  Texts texts;
  for (const SweepPoint& point : results.points)
    data["points"].push_back(point_json(point, results.phase, texts));
  data["texts"] = texts.all();
  return page::assemble("sweep.html", std::move(data));
}

}  // namespace systola::explore
