#include "runtime/generate/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/error.h"

namespace systola::runtime {
namespace {

int64_t best_token(std::span<const float> scores) {
  const auto best = std::ranges::max_element(scores);
  if (!std::isfinite(*best) || std::ranges::any_of(scores, [](float x) { return std::isnan(x); })) {
    refuse("the model's scores for the next token are not finite");
  }
  return best - scores.begin();
}

}  // namespace

Sampler::Sampler(const SamplingOptions& options)
    : temperature_(options.temperature.value_or(options.top_k ? 1 : 0)),
      top_k_(options.top_k),
      random_(options.seed) {
  if (!std::isfinite(temperature_) || temperature_ < 0) {
    refuse("--temperature is {}, but must be 0 or more", temperature_);
  }
  if (top_k_ && *top_k_ < 1) refuse("--top-k is {}, but must be at least 1", *top_k_);
}

int64_t Sampler::pick(std::span<const float> scores) {
  const int64_t best = best_token(scores);
  if (temperature_ == 0) return best;
  std::vector<int64_t> ids(scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  if (top_k_ && *top_k_ < std::ssize(ids)) {
    std::ranges::partial_sort(ids, ids.begin() + *top_k_, {},
                              [&](int64_t id) { return std::pair(-scores[id], id); });
    ids.resize(*top_k_);
  }
  std::vector<double> totals;
  double total = 0;
  for (const int64_t id : ids) {
    totals.push_back(total += std::exp((double{scores[id]} - scores[best]) / temperature_));
  }
  // The standard fixes this generator's sequence, but not its distributions'.
  const double drawn = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  const auto found = std::ranges::upper_bound(totals, drawn);
  return found == totals.end() ? best : ids[found - totals.begin()];
}

double surprise(std::span<const float> scores, int64_t token) {
  const double best = scores[best_token(scores)];
  double total = 0;
  for (const float score : scores) total += std::exp(score - best);
  return std::log(total) - (scores[token] - best);
}

}  // namespace systola::runtime
