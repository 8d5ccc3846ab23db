// Computes, while a graph is being built, the values that decide shapes and attributes.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "compiler/onnx/file/file.h"

namespace systola::onnx_import {

class KnownValues {
 public:
  // Both must outlive this. The graph may grow.
  KnownValues(const graph::Graph& graph, const ImportOptions& options)
      : graph_(graph), options_(options) {}

  // Says that a Constant node stands for a tensor in an external file.
  void note_external(graph::NodeId node, const StoredTensor& tensor);
  // Whether the value depends on an input.
  bool varies(graph::NodeId node);
  // True if the value depends on no input and on no external file.
  bool is_at_hand(graph::NodeId node);
  // Also reads external files and the options' values where it must.
  Tensor value(graph::NodeId node);
  // Whether the value depends only on inputs that are settings: one number, or a few integers.
  bool is_settled_by_settings(graph::NodeId node, bool or_lengths = false) const;
  // Says that an Input is none of the model's, but comes from a branch or a loop.
  void note_variable(graph::NodeId node) { variables_.insert(node); }

  // Says that a node is a length that is found at run time, from 0 to `bound`.
  void note_length(graph::NodeId node, int64_t bound) { bounds_[node] = bound; }
  // The integers behind such sizes that the network computes: a few, from a product of the data.
  std::vector<graph::NodeId> computed_sizes(graph::NodeId node) const;
  // The greatest of them on the options' values, which stay inputs.
  int64_t sampled_size(graph::NodeId node) const;
  struct Sizes {
    Dims most;
    std::vector<bool> are_found;  // at run time
  };
  // Of integers that may depend on such lengths, if they grow with them.
  Sizes sizes(graph::NodeId node);

  // Turns every input whose value was used into a constant.
  void freeze_inputs(graph::Graph& graph) const;

 private:
  // The node and those that it needs, as far as they have no value yet and lie behind no length.
  std::set<graph::NodeId> uncomputed(graph::NodeId node) const;
  bool comes_from_product(graph::NodeId node) const;
  Tensor compute(graph::NodeId id);
  Tensor given_value(graph::NodeId input) const;

  const graph::Graph& graph_;
  const ImportOptions& options_;
  std::map<graph::NodeId, Tensor> values_;
  int64_t computed_elements_ = 0;
  std::map<graph::NodeId, StoredTensor> external_;
  std::map<graph::NodeId, int64_t> bounds_;
  std::set<graph::NodeId> variables_;
  // For the graph's first nodes.
  std::vector<bool> varies_;
  std::vector<bool> at_hand_;
};

}  // namespace systola::onnx_import
