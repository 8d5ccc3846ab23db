// A quantised graph's scales, zero points and other scalars, in an order that its structure alone
// decides. The back end traces each into the program, so that it can be changed there.
#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/graph/graph.h"

namespace systola::npu {

// A zero point, and which of the numbers it is.
struct Traced {
  int32_t value = 0;
  int32_t number = -1;

  // For a field of an instruction, until `take_relocations` parts the two again.
  int64_t tagged() const { return tag(value, number); }
  static int64_t tag(int64_t bits, int32_t number) {
    return number < 0 ? bits : int64_t{number + 1} << 32 | static_cast<uint32_t>(bits);
  }
};

// Whether the choice of instructions may rest on a literal of just this value.
bool is_special(double literal);

class Numbers {
 public:
  // The graph must outlive it.
  explicit Numbers(const graph::Graph& graph);

  // Of a Map, a product or a Reduce; and the value of a Pad.
  Traced input_zero_point(graph::NodeId id, size_t input) const;
  Traced output_zero_point(graph::NodeId id) const;
  int32_t padding(graph::NodeId id) const { return firsts_[id]; }
  // Of a part of a Map's expression that reads no input; or -1.
  int32_t of(const Expr& part) const;

  const std::vector<float>& values() const { return values_; }
  graph::NodeId node_of(int32_t number) const;

 private:
  void add_constants(const Expr& expr);
  Traced traced(size_t number, graph::NodeId tensor) const;

  const graph::Graph& graph_;
  std::vector<float> values_;
  std::vector<int32_t> firsts_;  // by node: its output's zero point, its inputs', its constants
  std::unordered_map<const void*, int32_t> by_identity_;
};

}  // namespace systola::npu
