// How an operand of a product stands for its values.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

#include "compiler/graph/graph.h"

namespace systola::quantize {

// A product is a sum of passes over the array, one for each piece of its data, piece of its weights
// and part of its depth. A format says how an operand falls into pieces, and how they are scaled.
struct OperandFormat {
  // Which values share a scale. A line is what one sum runs along: a row of the data, or an output
  // channel of constant weights. A column is that of weights that vary.
  enum class Scales : uint8_t { tensor, line, column };

  int bits = 8;
  Scales scales = Scales::tensor;
  bool at_run_time = false;  // the lanes find the scales

  // Each is one byte.
  int pieces() const { return bits / 8; }
  OperandFormat with_bits(int wanted) const { return {wanted, scales, at_run_time}; }
  bool is_by_row() const { return at_run_time && scales == Scales::line; }
  // Whether the values along this axis share a scale.
  bool shares_along(int axis, int rank) const {
    return scales == Scales::tensor || (scales == Scales::line) == (axis == rank - 1);
  }
  // "16 bits by row"
  std::string text() const;
  auto operator<=>(const OperandFormat&) const = default;
};

constexpr OperandFormat kByTensor;
constexpr OperandFormat kByRow{8, OperandFormat::Scales::line, true};
constexpr OperandFormat kByChannel{8, OperandFormat::Scales::line};
// Of operands that drift.
constexpr OperandFormat kByLiveTensor{8, OperandFormat::Scales::tensor, true};
constexpr OperandFormat kByColumn{8, OperandFormat::Scales::column, true};
// Only the lanes read it.
constexpr OperandFormat kFloat{32};

// An input of a node: what a format is chosen for.
struct Read {
  // In place of an input: `reader` is an input of the graph, all of which the driver reads.
  static constexpr int kByDriver = -1;

  graph::NodeId reader = 0;
  int input = 0;

  graph::NodeId tensor(const graph::Graph& graph) const {
    return input == kByDriver ? reader : graph[reader].inputs[input];
  }
  auto operator<=>(const Read&) const = default;
};

using Formats = std::map<Read, OperandFormat>;

}  // namespace systola::quantize
