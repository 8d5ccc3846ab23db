#include "runtime/figures/weight_loss.h"

#include <cmath>

#include "compiler/graph/interpreter.h"
#include "compiler/passes/rewrites/round_weights.h"
#include "compiler/precision/output_error.h"
#include "core/text.h"
#include "runtime/options.h"

namespace systola::runtime {

WeightLoss round_weights(graph::Graph& graph, std::span<const precision::SampleSet> sets,
                         const Options& options) {
  passes::RoundedWeights rounded = passes::round_weights(graph);
  WeightLoss loss{rounded.count};
  if (loss.weights == 0) {
    options.notify(
        fmt::format("--weights int4 changes nothing: no MatMul has float weights that are "
                    "at least {} deep",
                    passes::kWeightGroup));
    return loss;
  }
  precision::OutputError error;
  for (const precision::SampleSet& set : sets) {
    const graph::Graph real = set.graph ? set.graph() : graph;
    const graph::Graph own = set.graph ? passes::round_weights(real).graph : rounded.graph;
    graph::Interpreter wanted(real);
    graph::Interpreter got(own);
    for (const std::vector<Tensor>& sample : set.samples) {
      error.include(got.run(sample), wanted.run(sample));
    }
  }
  if (!sets.empty()) loss.output_error = error.worst();
  graph = std::move(rounded.graph);
  if (options.needs_weights()) {
    std::array<double, 2> sums{};
    for (const LazyTensor& squares : rounded.squares) {
      for (int i = 0; i < 2; ++i) sums.at(i) += squares.get().number(i);
    }
    loss.weight_error = sums[1] > 0 ? std::sqrt(sums[0] / sums[1]) : 0;
    options.notify(weight_loss_text(loss));
  }
  return loss;
}

std::string weight_loss_text(const WeightLoss& loss) {
  std::string text = fmt::format("{} weights are rounded to 4 bits", with_commas(loss.weights));
  if (loss.weight_error) text += fmt::format(", with an error of {:.3f}", *loss.weight_error);
  if (loss.output_error) {
    text += fmt::format("; the outputs' error on the samples is {:.3f}", *loss.output_error);
  }
  return text;
}

}  // namespace systola::runtime
