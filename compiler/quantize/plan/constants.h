// The part of a graph that depends on no input, which in a quantised model includes the
// dequantisation of its weights.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/quantize/scales/encoding.h"

namespace systola::quantize {

// A constant as the model itself quantised it, with a scale and a zero point for each position of
// its last axis.
struct CodedConstant {
  LazyTensor codes;
  LazyTensor scales;       // float32
  LazyTensor zero_points;  // in the codes' type
};

// A matrix of 4-bit codes, [depth][channels], in groups along its depth. The last may be short.
struct NibbleConstant {
  LazyTensor codes;
  LazyTensor scales;       // float32, [groups][channels]
  LazyTensor zero_points;  // likewise, in the codes' type
  int64_t group = 1;
  bool is_per_channel = false;  // all of a channel's groups are alike
};

class Constants {
 public:
  explicit Constants(const graph::Graph& graph);

  bool has(graph::NodeId id) const { return values_[id].has_value(); }
  const LazyTensor& value(graph::NodeId id) const { return *values_[id]; }
  // Absent unless the node is, through any Views, a dequantisation along at most its last axis.
  std::optional<CodedConstant> coded(graph::NodeId id) const;
  // Likewise, of a MatMul's weights that are one matrix of such codes.
  std::optional<NibbleConstant> nibbles(graph::NodeId id) const;
  // Of a marked Map with 8-bit codes and one constant, positive scale and zero point.
  std::optional<Encoding> encoding(const graph::Node& node) const;
  // The same with 16-bit codes.
  std::optional<Encoding> wide_encoding(const graph::Node& node) const;

 private:
  std::optional<Encoding> any_encoding(const graph::Node& node, int64_t code_bytes) const;

  const graph::Graph& graph_;
  std::vector<std::optional<LazyTensor>> values_;
};

LazyTensor lazy_cast(const LazyTensor& tensor, DType to);
LazyTensor lazy_view(const LazyTensor& tensor, const Layout& layout);

}  // namespace systola::quantize
