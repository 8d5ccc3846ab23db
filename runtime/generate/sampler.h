// Picks the next token from its scores.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <span>

namespace systola::runtime {

// With neither of the first two, the best token is taken. `top_k` alone has a temperature of 1.
struct SamplingOptions {
  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  uint64_t seed = 0;
};

class Sampler {
 public:
  // Refuses a negative temperature, or a `top_k` below 1.
  explicit Sampler(const SamplingOptions& options);

  // Of equal scores the lower id counts as the better. Refuses NaN.
  int64_t pick(std::span<const float> scores);

 private:
  double temperature_;
  std::optional<int64_t> top_k_;
  std::mt19937_64 random_;
};

// The negative logarithm of the token's probability.
double surprise(std::span<const float> scores, int64_t token);

}  // namespace systola::runtime
