// The figures of a row that a sweep file can bound, under their keys there and in the tables.
#pragma once

#include <array>
#include <span>

#include "explore/sweep/results.h"

namespace systola::explore {

struct Measure {
  const char* key;
  std::optional<double> Limits::* limit;
  double (*of)(const Figures&);
  bool is_least = false;  // its limit is a lower bound

  // Above 1 if the limit is broken, and 0 if there is none.
  double share(const Figures& figures, const Limits& limits) const {
    const std::optional<double>& bound = limits.*limit;
    return !bound ? 0 : is_least ? *bound / of(figures) : of(figures) / *bound;
  }
};

inline constexpr std::array<Measure, 5> kMeasures{{
    {"latency_ms", &Limits::latency_ms, [](const Figures& f) { return f.latency_ms; }},
    {"energy_mj", &Limits::energy_mj, [](const Figures& f) { return f.energy.total_mj(); }},
    {"time_to_first_token_ms", &Limits::time_to_first_token_ms,
     [](const Figures& f) { return f.of(Phase::first_token).latency_ms; }},
    {"tokens_per_second", &Limits::tokens_per_second,
     [](const Figures& f) { return 1000 / f.of(Phase::each_token).latency_ms; }, true},
    {"energy_mj_per_token", &Limits::energy_mj_per_token,
     [](const Figures& f) { return f.of(Phase::each_token).energy.total_mj(); }},
}};
// Only a model that generates has these.
inline constexpr std::span kTokenMeasures = std::span(kMeasures).subspan<2>();

}  // namespace systola::explore
