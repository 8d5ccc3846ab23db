// What the shape of a graph alone says about its quantisation: which tensors are stored alike, and
// which formats each operand can take. It reads no weights.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/passes/analysis/pair_kernels.h"
#include "compiler/quantize/plan/constants.h"
#include "compiler/quantize/plan/format.h"

namespace systola::quantize {

// Tensors that only move or pick one another's elements.
struct StorageGroup {
  std::vector<graph::NodeId> members;
  std::vector<Read> reads;  // by nodes outside it
  bool has_output = false;
  std::optional<Encoding> declared;  // the model quantises it so before any other use
};

// The formats that a read can take, the cheapest first.
using Ladder = std::vector<OperandFormat>;

// The graph must outlive it.
struct Structure {
  explicit Structure(const graph::Graph& source);

  // Whether the array takes it, as data or as weights.
  bool is_operand(const Read& read) const;
  // Whether it is a product's constant weights, which are rounded by output channel.
  bool is_weights(const Read& read) const;
  // The model's own codes for such weights, if the array can take them in one or two pieces.
  std::optional<CodedConstant> own_weights(const Read& read) const;
  // Likewise, if they are a MatMul's and have 4 bits. These come before `own_weights`.
  std::optional<NibbleConstant> own_nibbles(const Read& read) const;
  // Whether any scale depends on values that only samples can give.
  bool needs_samples() const;
  OperandFormat format_of(const Read& read, const Formats& chosen) const;

  const graph::Graph& graph;
  const std::vector<graph::Uses> uses;
  const passes::KernelPairs pairs;
  const Constants constants;
  const std::vector<bool> delicate;
  const std::vector<bool> drifting;
  // By node: the 8-bit or 16-bit codes that the model itself has for its values.
  std::vector<std::optional<Encoding>> own;
  std::vector<StorageGroup> groups;
  // Of the reads that calibration decides. Operands of the array are 8-bit unless they are widened.
  // So are the activations of a CNN that only pools, residual sums and other producers of such
  // operands read. All else stays float32.
  std::map<Read, Ladder> ladders;
};

}  // namespace systola::quantize
