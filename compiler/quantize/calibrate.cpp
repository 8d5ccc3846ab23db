#include "compiler/quantize/calibrate.h"

#include "compiler/graph/interpreter.h"

namespace systola::quantize {

std::vector<Range> calibrate(const graph::Graph& graph,
                             const std::vector<std::vector<Tensor>>& samples,
                             const Progress& progress) {
  std::vector<Range> ranges(graph.size());
  graph::Interpreter interpreter(graph);
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    interpreter.run(samples[i],
                    [&](graph::NodeId id, const Tensor& value) { ranges[id].include(value); });
    if (progress) progress("calibrating", i + 1, std::ssize(samples));
  }
  return ranges;
}

}  // namespace systola::quantize
