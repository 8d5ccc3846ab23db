#include "explore/sweep/tables/json.h"

#include <limits>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/io/json_text.h"
#include "explore/sweep/measures.h"
#include "explore/sweep/tables/table.h"

namespace systola::explore {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr int kSearchVersion = 1;

// Each struct's keys are listed once, for writing and for reading.
void each_key(auto& energy, const auto& visit, std::type_identity<sim::Energy>) {
  for (const sim::EnergyPart& part : sim::kEnergyParts)
    visit(key_of(part).c_str(), energy.*part.mj);
}

void each_key(auto& layer, const auto& visit, std::type_identity<LayerFigures>) {
  visit("name", layer.name);
  visit("kind", layer.kind);
  visit("macs", layer.macs);
  visit("cycles", layer.cycles);
  visit("dram_bytes", layer.dram_bytes);
  visit("utilization", layer.utilization);
  visit("energy_mj", layer.energy_mj);
}

void each_key(auto& figures, const auto& visit, std::type_identity<Figures>) {
  visit("cycles", figures.cycles);
  visit("host_cycles", figures.host_cycles);
  visit("latency_ms", figures.latency_ms);
  visit("utilization", figures.utilization);
  visit("dram_read_bytes", figures.dram_read_bytes);
  visit("dram_write_bytes", figures.dram_write_bytes);
  visit("instructions", figures.instructions);
  visit("memory_bytes", figures.memory_bytes);
}

void each_key(auto& figures, const auto& visit, std::type_identity<PhaseFigures>) {
  visit("cycles", figures.cycles);
  visit("latency_ms", figures.latency_ms);
}

constexpr std::array kPhaseKeys{std::pair("first_token", &GenerationFigures::first_token),
                                std::pair("each_token", &GenerationFigures::each_token)};

template <class T>
Json json_of(const T& value) {
  Json json;
  each_key(
      value, [&](const char* key, const auto& member) { json[key] = member; },
      std::type_identity<T>());
  return json;
}

void read_figure(const Json& json, std::string& text) {
  json.get_to(text);
}

// The bounds are far above any run's figures, and keep their sums and products from overflowing.
void read_figure(const Json& json, int64_t& count) {
  if (!json.is_number_unsigned() || json.get<uint64_t>() >= uint64_t{1} << 62) refuse("no count");
  json.get_to(count);
}

void read_figure(const Json& json, double& amount) {
  json.get_to(amount);
  if (amount < 0 || amount > 1e100) refuse("no amount");
}

template <class T>
T read_as(const Json& json) {
  T value;
  each_key(
      value,
      [&](const char* key, auto& member) {
        // Results of the first release have no figures of the host, the control logic or the
        // memory.
        const std::string_view name = key;
        if (json.contains(key) ||
            (!name.starts_with("host_") && name != "control_mj" && name != "memory_bytes")) {
          read_figure(json.at(key), member);
        }
      },
      std::type_identity<T>());
  return value;
}

void add_if_known(Json& json, const char* key, const auto& value) {
  if (value) json[key] = *value;
}

void add_outcome(Json& json, const Outcome& outcome) {
  json["status"] = name_of(outcome.status);
  if (!outcome.reason.empty()) json["reason"] = outcome.reason;
  if (!outcome.figures) return;
  json.update(json_of(*outcome.figures));
  json["energy_mj"] = outcome.figures->energy.total_mj();
  json["energy"] = json_of(outcome.figures->energy);
  if (const auto& generation = outcome.figures->generation) {
    for (const Measure& measure : kTokenMeasures) json[measure.key] = measure.of(*outcome.figures);
    for (const auto& [key, phase] : kPhaseKeys) {
      json[key] = json_of((*generation).*phase);
      json[key]["energy"] = json_of(((*generation).*phase).energy);
    }
    json["interpolated_tokens"] = generation->interpolated_tokens;
  }
  Json& layers = json["layers"] = Json::array();
  for (const LayerFigures& layer : outcome.figures->layers) layers.push_back(json_of(layer));
}

Json value_json(const std::string& text) {
  const Cell cell = value_cell(text);
  if (const auto* integer = std::get_if<int64_t>(&cell)) return *integer;
  if (const auto* number = std::get_if<double>(&cell)) return *number;
  return text;
}

Json point_json(const SweepResults& results, size_t index) {
  const SweepPoint& point = results.points[index];
  Json json{{"point", index},
            {"parameters", Json::object()},
            {"feasible", point.feasible},
            {"pareto", point.pareto},
            {"overclocked", point.overclocked}};
  for (size_t i = 0; i < point.values.size(); ++i) {
    json["parameters"][results.parameters[i].key] = value_json(point.values[i]);
  }
  add_if_known(json, "latency_ms", point.latency_ms);
  add_if_known(json, "energy_mj", point.energy_mj);
  if (point.area) {
    json["area_mm2"] = point.area->total_mm2();
    for (const sim::AreaPart& part : sim::kAreaParts)
      json["area"][key_of(part)] = (*point.area).*part.mm2;
  }
  for (const ConfigEntry& entry : point.config) json["config"][entry.key] = value_json(entry.value);
  for (size_t i = 0; i < point.outcomes.size(); ++i) {
    Json row{{"model", results.models[i].name}, {"model_pareto", point.outcomes[i].pareto}};
    add_if_known(row, "rtl_cycles", point.outcomes[i].rtl_cycles);
    add_outcome(row, point.outcomes[i]);
    if (const auto& figures = point.outcomes[i].figures)
      row["code_bytes"] = point.code_bytes(*figures);
    json["results"].push_back(std::move(row));
  }
  return json;
}

Json heading_json(const SweepResults& results) {
  Json json{{"version", kVersion},
            {"name", results.name},
            {"base", results.base},
            {"technology", results.technology},
            {"grid_points", results.grid_points},
            {"searched", results.searched},
            {"constraints", Json::object()},
            {"parameters", Json::array()},
            {"models", Json::array()},
            {"winners", Json::array()}};
  add_if_known(json["constraints"], "area_mm2", results.area_limit_mm2);
  for (const SweepParameter& parameter : results.parameters) {
    Json entry{{"key", parameter.key}};
    for (const std::string& value : parameter.values) entry["values"].push_back(value_json(value));
    if (!parameter.tied_to.empty()) entry["tied_to"] = parameter.tied_to;
    json["parameters"].push_back(std::move(entry));
  }
  for (const SweepModel& model : results.models) {
    Json limits = Json::object();
    for (const Measure& measure : kMeasures) {
      add_if_known(limits, measure.key, model.limits.*measure.limit);
    }
    json["models"].push_back({{"name", model.name},
                              {"macs", model.macs},
                              {"host_ops", model.host_ops},
                              {"precision", model.precision},
                              {"constraints", limits}});
    if (model.tokens == 0) continue;
    json["models"].back().update(
        {{"prompt_length", model.prompt_length}, {"tokens", model.tokens}});
  }
  for (const Winner& winner : results.winners) {
    json["winners"].push_back({{"title", winner.title}, {"point", winner.point}});
  }
  return json;
}

}  // namespace

std::string record_text(const Record& record) {
  Json json{{"key", record.key}};
  add_outcome(json, record.outcome);
  return json_line(json) + "\n";
}

std::optional<Record> parse_record(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    Record record{json.at("key").get<std::string>()};
    Outcome& outcome = record.outcome;
    for (const Status status : {Status::ok, Status::infeasible, Status::failed}) {
      if (json.at("status").get<std::string>() == name_of(status)) outcome.status = status;
    }
    if (outcome.status == Status::pending) return std::nullopt;
    if (outcome.status != Status::ok) {
      json.at("reason").get_to(outcome.reason);
      return record;
    }
    outcome.figures = read_as<Figures>(json);
    if (outcome.figures->instructions > std::numeric_limits<int32_t>::max()) return std::nullopt;
    outcome.figures->energy = read_as<sim::Energy>(json.at("energy"));
    if (json.contains("interpolated_tokens")) {
      GenerationFigures& generation = outcome.figures->generation.emplace();
      for (const auto& [key, phase] : kPhaseKeys) {
        generation.*phase = read_as<PhaseFigures>(json.at(key));
        (generation.*phase).energy = read_as<sim::Energy>(json.at(key).at("energy"));
      }
      read_figure(json.at("interpolated_tokens"), generation.interpolated_tokens);
    }
    for (const Json& layer : json.at("layers")) {
      outcome.figures->layers.push_back(read_as<LayerFigures>(layer));
    }
    return record;
  } catch (const Json::exception&) {
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// A line to a point, so that no tree of them all is ever in memory.
std::string results_json(const SweepResults& results) {
  std::string text = "{\n";
  const Json heading = heading_json(results);
  for (const auto& item : heading.items()) {
    text += "  " + json_line(Json(item.key())) + ": " + json_line(item.value()) + ",\n";
  }
  text += "  \"points\": [";
  for (size_t i = 0; i < results.points.size(); ++i) {
    text += (i == 0 ? "\n    " : ",\n    ") + json_line(point_json(results, i));
  }
  return text + "\n  ]\n}\n";
}

std::optional<SweepHeading> parse_heading(std::istream& table) {
  const auto without_points = [](int depth, Json::parse_event_t event, const Json& key) {
    return depth != 1 || event != Json::parse_event_t::key || key != "points";
  };
  try {
    const Json json = Json::parse(table, without_points);
    SweepHeading heading{json.at("name").get<std::string>()};
    for (const Json& model : json.at("models")) heading.models.push_back(model.at("name"));
    for (const Json& parameter : json.at("parameters")) heading.keys.push_back(parameter.at("key"));
    return heading;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string search_json(const SweepResults& results) {
  Json json{{"version", kSearchVersion}, {"parameters", Json::array()}, {"points", Json::array()}};
  for (const SweepParameter& parameter : results.parameters)
    json["parameters"].push_back(parameter.key);
  for (const SweepPoint& point : results.points) json["points"].push_back(point.values);
  return json_line(json) + "\n";
}

std::vector<std::vector<ConfigEntry>> parse_search_json(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    if (const auto version = json.at("version").get<double>(); version != kSearchVersion) {
      refuse("its version is {}, and this program knows {}; use another folder", version,
             kSearchVersion);
    }
    const auto keys = json.at("parameters").get<std::vector<std::string>>();
    std::vector<std::vector<ConfigEntry>> points;
    for (const Json& values : json.at("points")) {
      std::vector<ConfigEntry>& point = points.emplace_back();
      for (size_t i = 0; i < keys.size(); ++i)
        point.push_back({keys[i], values.at(i).get<std::string>()});
    }
    return points;
  } catch (const Json::exception&) {
    refuse(
        "it is damaged; delete it, and the search starts again with the results that are stored");
  }
}

}  // namespace systola::explore
