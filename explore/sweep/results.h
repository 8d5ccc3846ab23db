// What a sweep found, as plain values: the input of its table, its JSON and its report.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"
#include "simulator/cost/cost.h"

namespace systola::explore {

// A column of the table. Values are text, since `disable` takes names; the others are numbers.
struct SweepParameter {
  std::string key;
  std::vector<std::string> values;
  std::string tied_to;  // the parameter with which it moves, or empty
};

// Those of a model hold for one inference of it, or for one whole generation.
struct Limits {
  std::optional<double> latency_ms;
  std::optional<double> energy_mj;
  std::optional<double> time_to_first_token_ms;
  std::optional<double> tokens_per_second;
  std::optional<double> energy_mj_per_token;
};

// The part of a generation by whose time and energy the points are ranked.
enum class Phase : uint8_t { whole, first_token, each_token };

struct SweepModel {
  std::string name;
  int64_t macs = 0;
  std::vector<std::string> host_ops;
  Limits limits;
  std::string precision;      // one line, or nothing if the model has its own formats
  int64_t prompt_length = 0;  // 0 unless it generates
  int64_t tokens = 0;
};

struct LayerFigures {
  std::string name;
  std::string kind;
  int64_t macs = 0;
  int64_t cycles = 0;
  int64_t dram_bytes = 0;  // read and written
  double utilization = 0;
  double energy_mj = 0;
};

struct PhaseFigures {
  int64_t cycles = 0;
  double latency_ms = 0;
  sim::Energy energy;
};

struct GenerationFigures {
  PhaseFigures first_token;
  PhaseFigures each_token;  // the mean of the further ones
  int64_t interpolated_tokens = 0;
};

struct Figures {
  int64_t cycles = 0;
  int64_t host_cycles = 0;  // an estimate, which the latency and the energy include
  double latency_ms = 0;
  double utilization = 0;
  sim::Energy energy;
  int64_t dram_read_bytes = 0;
  int64_t dram_write_bytes = 0;
  int64_t instructions = 0;
  std::vector<LayerFigures> layers;  // a large sweep keeps them only for its best points
  std::optional<GenerationFigures> generation;
  int64_t memory_bytes = 0;  // of DRAM; 0 if an earlier release gave the figures

  // A model that generates nothing has only the whole.
  PhaseFigures of(Phase phase) const {
    if (!generation || phase == Phase::whole) return {cycles, latency_ms, energy};
    return phase == Phase::first_token ? generation->first_token : generation->each_token;
  }
};

enum class Status : uint8_t {
  ok,
  over_limit,  // it has figures, and breaks a constraint
  invalid,     // there is no such hardware
  infeasible,  // the model cannot be compiled for it
  failed,      // the worker died or met a fault of ours; the next run tries again
  pending,     // not run yet, or in another shard
};

// One model on one point: a row of the table.
struct Outcome {
  Status status = Status::pending;
  std::string reason;              // empty if `ok` or `pending`
  std::optional<Figures> figures;  // if `ok` or `over_limit`
  std::optional<int64_t> rtl_cycles;
  bool pareto = false;  // on the front of this model alone, among the rows that are `ok`
};

struct ConfigEntry {
  std::string key;
  std::string value;
};

struct SweepPoint {
  std::vector<std::string> values;  // one for each parameter
  std::vector<ConfigEntry> config;  // every key, and `disable`; empty if invalid
  std::optional<sim::Area> area;    // unless invalid
  int64_t instruction_bytes = 0;    // likewise
  bool overclocked = false;
  std::vector<Outcome> outcomes;  // one for each model

  // Geometric means of the sweep's phase over the models, if each has figures.
  std::optional<double> latency_ms;
  std::optional<double> energy_mj;
  bool feasible = false;  // every outcome is `ok`
  bool pareto = false;    // feasible, and on the front of the two means and the area

  int64_t code_bytes(const Figures& figures) const {
    return figures.instructions * instruction_bytes;
  }
};

// A feasible point that is best by one measure, as "smallest", "fastest", "least energy" or
// "balanced" (the least product of latency, energy and area).
struct Winner {
  std::string title;
  size_t point = 0;
};

struct SweepResults {
  std::string name;  // of the sweep file
  std::string base;
  std::string technology;
  std::string overclocking;  // what an overclocked point assumes
  std::vector<SweepParameter> parameters;
  std::vector<SweepModel> models;
  std::optional<double> area_limit_mm2;
  int64_t grid_points = 0;  // more than `points` if they are a sample
  bool searched = false;    // a search chose the points, and they are in the order of its choice
  std::vector<SweepPoint> points;  // in the grid's order; users know a point by its index
  std::vector<Winner> winners;     // the sweep's objective first; empty if no point is feasible
  Phase phase = Phase::whole;

  bool generates() const { return std::ranges::any_of(models, &SweepModel::tokens); }
};

// A sentence, or nothing if no point is overclocked.
inline std::string overclocking_note(const SweepResults& results) {
  const int64_t count = std::ranges::count(results.points, true, &SweepPoint::overclocked);
  if (count == 0) return {};
  return "Overclocked: the times of " + counted(count, "point") + " assume " +
         results.overclocking + ".";
}

// A sentence, or nothing if every token was simulated.
inline std::string interpolation_note(const SweepResults& results) {
  for (const SweepPoint& point : results.points) {
    for (const Outcome& row : point.outcomes) {
      if (row.figures && row.figures->generation &&
          row.figures->generation->interpolated_tokens > 0) {
        return "Some tokens are interpolated between simulated ones; results.csv counts them.";
      }
    }
  }
  return {};
}

// Follows "latency" or "energy".
inline std::string phase_text(Phase phase) {
  return std::array{"", " to the first token", " a token"}[static_cast<size_t>(phase)];
}

// A part's name in the table and the JSON.
inline std::string key_of(const sim::EnergyPart& part) {
  return std::string(part.name) + "_mj";
}
inline std::string key_of(const sim::AreaPart& part) {
  return std::string(part.name) + "_mm2";
}

inline std::string_view name_of(Status status) {
  constexpr std::string_view kNames[] = {"ok",         "over limit", "invalid",
                                         "infeasible", "failed",     "pending"};
  return kNames[static_cast<size_t>(status)];
}

}  // namespace systola::explore
