// The state of a quantisation in progress: what stands in the new graph for each old node.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph/builder.h"
#include "compiler/quantize/formula.h"
#include "compiler/quantize/quantize.h"
#include "compiler/quantize/storage_plan.h"

namespace systola::quantize {

// A node of the new graph. Without an encoding it holds the values themselves.
struct Stored {
  graph::NodeId node = 0;
  std::optional<Encoding> encoding;
};

// Methods take the ids of old nodes.
class Quantizer {
 public:
  Quantizer(const graph::Graph& graph, const Calibration& calibration);

  const graph::Graph& old;
  const std::vector<graph::Uses> uses;
  const passes::KernelPairs pairs;
  const Constants constants;
  graph::Builder builder;
  std::vector<std::string> warnings;
  std::map<graph::NodeId, ProductChoice> products;

  void define(graph::NodeId id, const Stored& stored) { values_[id].stored = stored; }
  // Leaves the formula to be computed within its readers.
  void defer(graph::NodeId id, Formula formula) { values_[id].formula = std::move(formula); }
  // Computes the formula now, into the form that the storage plan gives the node.
  void store(graph::NodeId id, const Formula& formula, bool by_driver = false);

  Formula formula(graph::NodeId id) const;
  // In whatever form it has.
  Stored stored(graph::NodeId id);
  // In this form, converted if need be.
  graph::NodeId stored_as(graph::NodeId id, const std::optional<Encoding>& encoding);
  // In 8 bits.
  Stored codes(graph::NodeId id);

  std::optional<Encoding> planned_encoding(graph::NodeId id);
  // The encoding of a View that has a scale of its own.
  std::optional<Encoding> slice_encoding(graph::NodeId id);
  // What each channel of the node's codes was divided by. Empty unless it was smoothed.
  std::vector<float> smoothing_factors(graph::NodeId id);
  Range range(graph::NodeId id);
  Choices choices();

 private:
  struct Value {
    std::optional<Stored> stored;
    std::optional<Formula> formula;
  };

  const StorageGroup& group(graph::NodeId id) const { return plan_.groups[plan_.group_of[id]]; }
  // What one code is worth in each channel, unless that is the encoding's scale in all.
  std::optional<LazyTensor> channel_steps(graph::NodeId id);
  void store_refined(graph::NodeId id, Formula formula, const Encoding& encoding);
  graph::NodeId add_map(const Formula& formula, const TensorType& type, int32_t zero_point,
                        bool by_driver = false);
  graph::NodeId compute(graph::NodeId id, Formula formula, const std::optional<Encoding>& encoding,
                        bool by_driver);

  const Calibration& calibration_;
  const StoragePlan plan_;
  std::vector<Value> values_;
  std::vector<Range> ranges_;
  std::vector<std::optional<Encoding>> calibrated_;  // by storage group
};

// Defines a Conv or a MatMul.
void quantize_product(Quantizer& quantizer, graph::NodeId id);

}  // namespace systola::quantize
