#include "explore/sweep/tables/ranking.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/text.h"
#include "explore/sweep/measures.h"
#include "isa/spec/literals.h"

namespace systola::explore {
namespace {

// In the order of Objective, as are Costs.
constexpr std::array kTitles{"smallest", "fastest", "least energy", "balanced"};

void apply_limits(Outcome& outcome, const Limits& limits, double area_mm2,
                  std::optional<double> area_limit_mm2) {
  std::vector<std::string> broken;
  const auto check = [&](const char* name, double value, std::optional<double> limit,
                         bool is_least) {
    const auto holds = [&](double x) { return is_least ? x >= *limit : x <= *limit; };
    if (!limit || holds(value)) return;
    // As many digits as it takes to tell the two apart.
    int digits = 4;
    while (holds(isa::parse_number(fmt::format("{:.{}g}", value, digits)).value_or(value)))
      ++digits;
    broken.push_back(
        fmt::format("{} {:.{}g} {} {}", name, value, digits, is_least ? '<' : '>', *limit));
  };
  check("area_mm2", area_mm2, area_limit_mm2, false);
  for (const Measure& measure : kMeasures) {
    check(measure.key, measure.of(*outcome.figures), limits.*measure.limit, measure.is_least);
  }
  outcome.status = broken.empty() ? Status::ok : Status::over_limit;
  outcome.reason = join(broken, "; ");
}

void judge(SweepPoint& point, const SweepResults& results) {
  const double share = 1.0 / static_cast<double>(point.outcomes.size());
  double latency_ms = 1;
  double energy_mj = 1;
  bool complete = true;
  point.feasible = true;
  for (size_t m = 0; m < point.outcomes.size(); ++m) {
    Outcome& outcome = point.outcomes[m];
    if (outcome.figures) {
      apply_limits(outcome, results.models[m].limits, point.area->total_mm2(),
                   results.area_limit_mm2);
      const PhaseFigures ranked = outcome.figures->of(results.phase);
      latency_ms *= std::pow(ranked.latency_ms, share);
      energy_mj *= std::pow(ranked.energy.total_mj(), share);
    }
    complete = complete && outcome.figures;
    point.feasible = point.feasible && outcome.status == Status::ok;
  }
  point.latency_ms = complete ? std::optional(latency_ms) : std::nullopt;
  point.energy_mj = complete ? std::optional(energy_mj) : std::nullopt;
}

struct Candidates {
  std::vector<Costs> costs;
  std::vector<bool*> marks;

  void mark_front() const {
    const std::vector<bool> front = pareto_front(costs);
    for (size_t i = 0; i < marks.size(); ++i) *marks[i] = front[i];
  }
};

void mark_fronts(SweepResults& results) {
  Candidates overall;
  std::vector<Candidates> by_model(results.models.size());
  for (SweepPoint& point : results.points) {
    point.pareto = false;
    if (point.feasible) {
      overall.costs.push_back(costs_of(point));
      overall.marks.push_back(&point.pareto);
    }
    for (size_t m = 0; m < by_model.size(); ++m) {
      Outcome& outcome = point.outcomes[m];
      outcome.pareto = false;
      if (outcome.status != Status::ok) continue;
      const PhaseFigures ranked = outcome.figures->of(results.phase);
      by_model[m].costs.push_back(
          {point.area->total_mm2(), ranked.latency_ms, ranked.energy.total_mj()});
      by_model[m].marks.push_back(&outcome.pareto);
    }
  }
  overall.mark_front();
  for (const Candidates& candidates : by_model) candidates.mark_front();
}

// Ties go to the better balanced, and then to the earlier.
std::vector<size_t> front_by(const SweepResults& results, Objective objective) {
  std::vector<size_t> front;
  for (size_t i = 0; i < results.points.size(); ++i) {
    if (results.points[i].pareto) front.push_back(i);
  }
  std::ranges::stable_sort(front, {}, [&](size_t i) {
    const Costs costs = costs_of(results.points[i]);
    const double product = costs[0] * costs[1] * costs[2];
    return std::pair(
        objective == Objective::balanced ? product : costs[static_cast<size_t>(objective)],
        product);
  });
  return front;
}

}  // namespace

Costs costs_of(const SweepPoint& point) {
  return {point.area->total_mm2(), *point.latency_ms, *point.energy_mj};
}

// In sorted order only earlier points can beat a point, and of those only the staircase of the best
// second and third costs matters.
std::vector<bool> pareto_front(std::span<const Costs> costs) {
  std::vector<size_t> order(costs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return costs[i]; });
  std::vector<bool> front(costs.size());
  std::map<double, double> stairs;
  for (size_t n = 0; n < order.size(); ++n) {
    const Costs& own = costs[order[n]];
    if (n > 0 && own == costs[order[n - 1]]) {
      front[order[n]] = front[order[n - 1]];
      continue;
    }
    const auto above = stairs.upper_bound(own[1]);
    if (above != stairs.begin() && std::prev(above)->second <= own[2]) continue;
    front[order[n]] = true;
    auto step = std::next(stairs.insert_or_assign(own[1], own[2]).first);
    while (step != stairs.end() && step->second >= own[2]) step = stairs.erase(step);
  }
  return front;
}

void rank(SweepResults& results, Objective objective) {
  for (SweepPoint& point : results.points) judge(point, results);
  mark_fronts(results);
  results.winners.clear();
  for (size_t i = 0; i < kTitles.size(); ++i) {
    const auto measure = static_cast<Objective>(i);
    const std::vector<size_t> front = front_by(results, measure);
    if (front.empty()) return;
    results.winners.insert(measure == objective ? results.winners.begin() : results.winners.end(),
                           {kTitles[i], front.front()});
  }
}

std::vector<size_t> shortlist(const SweepResults& results, Objective objective) {
  std::vector<size_t> front = front_by(results, objective);
  std::ranges::stable_sort(front, {}, [&](size_t point) {
    return std::ranges::find(results.winners, point, &Winner::point) - results.winners.begin();
  });
  return front;
}

}  // namespace systola::explore
