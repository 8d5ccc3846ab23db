// What a model gives the lanes to compute, for users who write vector instructions.
#pragma once

#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "isa/hardware.h"

namespace systola::runtime {

// A Map of the quantised graph, as an instruction would have to write it.
struct LaneExpression {
  std::string node;  // the last of the model's nodes in it
  Expr expr;
  // x0, x1, ... are the Map's inputs, and s0, s1, ... the constants that no `expr:` could state:
  // those that are not finite, or depend on scales.
  std::vector<std::string> operands;
  std::vector<TensorType> tensors;
  Expr original;                                    // with all its constants
  bool is_integer = false;                          // as its result is stored
  isa::Reduction reduction = isa::Reduction::none;  // of its only reader
};

std::vector<LaneExpression> lane_expressions(const graph::Graph& quantized);
// Each different one once, as a configuration's `instructions`.
std::string lane_expressions_yaml(const std::vector<LaneExpression>& expressions);

}  // namespace systola::runtime
