// Decides which tensors are stored in 8 bits, and which share an encoding, from the shape of the
// graph alone.
#pragma once

#include <optional>
#include <vector>

#include "compiler/passes/pair_kernels.h"
#include "compiler/quantize/channel_scales.h"
#include "compiler/quantize/constants.h"

namespace systola::quantize {

// Tensors that only move or pick one another's elements, and so are stored alike.
struct StorageGroup {
  std::vector<graph::NodeId> members;
  // The members that are outputs, or that a node outside the group reads. Clipping commutes with
  // moving and with a maximum, so only their values need codes.
  std::vector<graph::NodeId> read;
  bool calibrated = false;           // 8 bits, over the calibrated range of `read`
  std::optional<Encoding> declared;  // the model quantises it so before any other use
  // The rest concern the first member, from which the others come.
  bool keeps_half = false;    // the lanes read a float16 copy, and only the array reads codes
  bool smoothed = false;      // its outlying channels are scaled down, and their weights up
  std::vector<Slice> slices;  // each has a scale of its own
};

struct StoragePlan {
  std::vector<StorageGroup> groups;
  // By node.
  std::vector<int> group_of;
  std::vector<bool> is_slice;  // among its group's slices
};

// Operands of the array are 8-bit. So are the activations of a CNN that only pools, residual sums
// and other producers of such operands read. All else stays float32.
StoragePlan plan_storage(const graph::Graph& graph, const std::vector<graph::Uses>& uses,
                         const passes::KernelPairs& pairs, const Constants& constants);

// exp(x - max(x)), which is at most 1.
bool is_softmax_numerator(const graph::Graph& graph, graph::NodeId id);

}  // namespace systola::quantize
