#include "runtime/update/probe.h"

#include <algorithm>
#include <cmath>

#include "runtime/backend.h"

namespace systola::runtime {

std::vector<float> moments_of(const std::vector<precision::SampleSet>& sets) {
  std::vector<float> moments;
  for (size_t i = 0; i < sets.front().samples.front().size(); ++i) {
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (const precision::SampleSet& set : sets) {
      for (const Sample& sample : set.samples) {
        const Tensor floats = sample[i].cast(DType::f32);
        for (const double x : floats.values<float>()) {
          if (!std::isfinite(x)) continue;
          ++count;
          sum += x;
          squares += x * x;
        }
      }
    }
    const double mean = sum / std::max(count, 1.0);
    const double variance = std::max(squares / std::max(count, 1.0) - mean * mean, 0.0);
    moments.insert(moments.end(),
                   {static_cast<float>(mean), static_cast<float>(std::sqrt(variance))});
  }
  return moments;
}

Probe run_probe(const graph::Graph& graph, const quantize::Calibrated& calibrated,
                std::vector<float> moments) {
  Probe probe{std::move(moments)};
  Sample noise = random_sample(outline_of(graph).inputs);
  if (probe.moments.size() != 2 * noise.size()) return probe;
  for (size_t i = 0; i < noise.size(); ++i) {
    if (!is_float(noise[i].dtype())) continue;
    Tensor floats = noise[i].cast(DType::f32);
    for (float& x : floats.values<float>()) x = probe.moments[2 * i] + x * probe.moments[2 * i + 1];
    noise[i] = floats.cast(noise[i].dtype());
  }
  try {
    auto seen = precision::plan(graph, {{.samples = {noise}}}, std::nullopt).calibrated.ranges;
    for (const auto& [read, range] : calibrated.ranges)
      probe.bounds.insert(probe.bounds.end(), {seen[read].low, seen[read].high});
  } catch (const InputError&) {
    probe.bounds.clear();  // noise may be no valid index
  }
  return probe;
}

quantize::Calibrated rescaled(quantize::Calibrated earlier, const Probe& before, const Probe& now) {
  // Noise is not the data, so a range that has changed gets room to spare.
  constexpr float kHeadroom = 1.25F;
  size_t next = 0;
  for (auto& [read, range] : earlier.ranges) {
    const quantize::Bounds was{before.bounds[next], before.bounds[next + 1]};
    const quantize::Bounds is{now.bounds[next], now.bounds[next + 1]};
    next += 2;
    if (was.low == is.low && was.high == is.high) continue;
    // Noise has rarer extremes than the data, or commoner ones.
    const float ratio = was.magnitude() > 0 ? range.magnitude() / was.magnitude() : 1;
    const float growth = was.magnitude() > 0 ? is.magnitude() / was.magnitude() : 1;
    range = {{kHeadroom * std::min(range.low * growth, is.low * ratio),
              kHeadroom * std::max(range.high * growth, is.high * ratio)}};
  }
  return earlier;
}

}  // namespace systola::runtime
