// The precision plan: calibrates a graph on samples, and widens the operands that remove most error
// for their cycles, until the outputs are close enough to float.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/quantize/scales/calibrate.h"
#include "core/progress.h"

namespace systola::precision {

constexpr double kDefaultMaxError = 0.03;

// Samples of one set of sizes. Each has a tensor for every input of the graph.
struct SampleSet {
  // The model at these sizes, if they are not the run's. Each holds its own weights, so it is asked
  // for whenever it is needed.
  std::function<graph::Graph()> graph;
  std::vector<std::vector<Tensor>> samples;
};

struct Goal {
  bool widens = true;
  double max_error = kDefaultMaxError;
  bool first_output_only = false;
};

struct Widening {
  std::string node;
  std::string formats;     // "data 16 bits by row"
  int64_t macs = 0;        // the model's, in this node
  int64_t extra_macs = 0;  // of the further passes
};

struct Report {
  Goal goal;
  int64_t samples = 0;
  double error = 0;         // of the worst output, on the samples
  double narrow_error = 0;  // the same with nothing widened
  std::vector<Widening> widened;
  bool has_kept_formats = false;

  bool is_within_bound() const { return error <= goal.max_error; }
};

struct Plan {
  quantize::Calibrated calibrated;
  std::optional<Report> report;
};

// `graph` is as `partition` and `quantize` take it. Without a goal, nothing is widened or measured.
// With `kept`, those are the formats, and only the ranges are new.
Plan plan(const graph::Graph& graph, const std::vector<SampleSet>& sets,
          const std::optional<Goal>& goal, const Progress& progress = {},
          const quantize::Formats* kept = nullptr);

}  // namespace systola::precision
