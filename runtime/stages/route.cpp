#include "runtime/stages/route.h"

#include <algorithm>
#include <utility>

namespace systola::runtime {
namespace {

using graph::Jump;

// Loops may lie within one another.
constexpr int64_t kMostVisits = 1 << 22;

bool goes_back(const Jump& jump, size_t stage) {
  return std::cmp_less_equal(jump.target, stage);
}

}  // namespace

void walk(Jumps jumps, const std::function<void(size_t)>& visit,
          const std::function<bool(const Jump&)>& holds) {
  Dims turns(jumps.size());
  int64_t visits = 0;
  for (size_t s = 0; s < jumps.size();) {
    if (++visits > kMostVisits) refuse("the model's loops run more than {} stages", kMostVisits);
    visit(s);
    const std::optional<Jump>& jump = jumps[s];
    const bool is_loop = jump && goes_back(*jump, s);
    if (!jump || is_loop != (!jump->condition.empty() && holds(*jump))) {
      turns[s++] = 0;
      continue;
    }
    const int64_t limit = jump->most_turns.value_or(Jump::kDefaultTurns);
    if (is_loop && ++turns[s] >= limit) {
      refuse("node '{}' has not ended after {} turns; compile the model with a greater --dim {}=N",
             jump->node, limit, Jump::kDimension);
    }
    s = jump->target;
  }
}

Route longest_route(Jumps jumps, std::span<const double> costs) {
  std::vector<double> repeated(costs.begin(), costs.end());
  for (size_t s = 0; s < jumps.size(); ++s) {
    const std::optional<Jump>& jump = jumps[s];
    if (!jump || !goes_back(*jump, s)) continue;
    if (!jump->most_turns) {
      refuse("the data decides the turns of node '{}'; give the most that it takes with --dim {}=N",
             jump->node, Jump::kDimension);
    }
    for (size_t inner = jump->target; inner <= s; ++inner)
      repeated[inner] *= static_cast<double>(*jump->most_turns);
  }
  std::vector<double> from_here(jumps.size() + 1);
  for (size_t s = jumps.size(); s-- > 0;) {
    double rest = from_here[s + 1];
    if (const std::optional<Jump>& jump = jumps[s]; jump && !goes_back(*jump, s))
      rest = std::max(jump->condition.empty() ? 0 : rest, from_here[jump->target]);
    from_here[s] = repeated[s] + rest;
  }
  Route route;
  Dims turns(jumps.size());
  walk(
      jumps, [&](size_t stage) { route.push_back({stage}); },
      [&](const Jump& jump) {
        const size_t s = route.back().stage;
        if (!goes_back(jump, s)) return from_here[s + 1] >= from_here[jump.target];
        turns[s] = (turns[s] + 1) % *jump.most_turns;
        return turns[s] != 0;
      });
  return route;
}

}  // namespace systola::runtime
