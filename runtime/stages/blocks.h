// Takes the blocks of a model that has branches or loops to stages. Each block is optimised,
// calibrated and placed as a model of its own would be, on what it sees when the samples run.
#pragma once

#include <functional>
#include <optional>

#include "runtime/options.h"
#include "runtime/stages/stages.h"
#include "runtime/update/recorder.h"

namespace systola::runtime {

struct FlowSamples {
  // Frames of a stream are without their state. A set that has a graph is of other sizes.
  std::vector<precision::SampleSet> sets;
  std::function<graph::Flow(const std::vector<Tensor>& sample)> resized;
  std::optional<precision::Goal> goal;
};

// `samples` is called at most once, and only if scales are needed. Without it, they are
// placeholders.
PlacedGraph place_blocks(graph::Flow flow, const Options& options, Recorder& recorder,
                         const std::function<FlowSamples()>& samples);

}  // namespace systola::runtime
