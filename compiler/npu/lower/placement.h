// Where each tensor of a graph lies in DRAM, and for how long.
#pragma once

#include <optional>
#include <vector>

#include "compiler/npu/kernel.h"

namespace systola::npu {

// Whether it makes int8 weights of 4-bit ones, which is no kernel.
bool is_expansion(const graph::Node& node);
// Whether this is the quantisation of an input, which the driver does.
bool is_driver_work(const graph::Graph& graph, graph::NodeId id);

// By node: what recipes call a constant. Empty for any other.
std::vector<std::string> source_names(const graph::Graph& graph);

class Placement {
 public:
  Placement(const graph::Graph& graph, const std::vector<graph::Uses>& uses, KernelList& list);

  // Where a node's value is or will be. Its buffer stays alive up to the kernel now being built.
  Operand of(graph::NodeId id);
  void keep_alive(const Operand& operand);
  // Lets a View read its input's buffer, if one layout can do that.
  bool alias(graph::NodeId view);
  // Whether a part of a Concat is computed straight into its place there.
  bool is_in_place(graph::NodeId part) const { return concat_offsets_[part].has_value(); }

  // A dense place for a node that already has one. The caller copies the value there.
  Operand move_to_new_buffer(graph::NodeId id);
  Operand new_buffer(std::string name, const TensorType& type);
  Operand new_constant(std::string name, LazyTensor value);
  // Filled with a Pad's value.
  Operand new_padding(graph::NodeId pad, const Dims& shape);
  const Numbers& numbers() const { return *list_.numbers; }
  Operand new_packed(std::string name, int source, const isa::PackingStep& step);
  // The place of a Cache, with `spare` positions after its last. With `as_read`, its axes are in
  // the order in which its reader transposes them.
  Operand new_state(graph::NodeId cache, int64_t spare, bool as_read);

 private:
  Operand allocate(graph::NodeId id);
  Operand expanded(graph::NodeId id);
  Dims preferred_strides(graph::NodeId id) const;

  const graph::Graph& graph_;
  const std::vector<graph::Uses>& uses_;
  KernelList& list_;
  std::vector<std::optional<Operand>> places_;
  std::vector<std::optional<int64_t>> concat_offsets_;
  std::vector<std::string> source_names_;  // by node, and each its own
};

}  // namespace systola::npu
