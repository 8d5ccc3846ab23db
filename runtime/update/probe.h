// A stand-in for calibration samples, which a program must not keep: seeded noise with their mean
// and spread. How its activations change with the weights shows how the samples' would.
#pragma once

#include <vector>

#include "compiler/precision/plan.h"

namespace systola::runtime {

struct Probe {
  std::vector<float> moments;  // the mean and the standard deviation of each input
  // The lowest and the highest value in each of the calibration's ranges. Empty if the model
  // takes no noise.
  std::vector<float> bounds;
};

std::vector<float> moments_of(const std::vector<precision::SampleSet>& sets);
Probe run_probe(const graph::Graph& graph, const quantize::Calibrated& calibrated,
                std::vector<float> moments);
// Both probes are of one graph, with the earlier weights and with new ones.
quantize::Calibrated rescaled(quantize::Calibrated earlier, const Probe& before, const Probe& now);

}  // namespace systola::runtime
