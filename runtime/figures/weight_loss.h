// `--weights int4`, and what it loses.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "compiler/precision/plan.h"

namespace systola::runtime {

struct Options;

struct WeightLoss {
  int64_t weights = 0;  // that were rounded
  // Both as ‖rounded − float‖ ÷ ‖float‖: of those weights, if they were read, and of the worst
  // output on the samples, if there were any.
  std::optional<double> weight_error;
  std::optional<double> output_error;
};

// Rounds an optimised graph's weights, and tells the user the loss. A set without a graph of its
// own is for this one.
WeightLoss round_weights(graph::Graph& graph, std::span<const precision::SampleSet> sets,
                         const Options& options);

// One line.
std::string weight_loss_text(const WeightLoss& loss);

}  // namespace systola::runtime
