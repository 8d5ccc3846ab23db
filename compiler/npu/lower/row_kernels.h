// Softmaxes, norms and their like: runs of Maps and reductions along the last axis. Each becomes
// one kernel that keeps whole rows on chip through all its passes. So do Maps of the same tensor.
#pragma once

#include <vector>

#include "compiler/npu/lower/placement.h"
#include "compiler/passes/analysis/pair_kernels.h"

namespace systola::npu {

struct RowGroup {
  std::vector<graph::NodeId> members;  // in order
  Dims shape;                          // each member has it, or has one value for each of its rows
};

// No other kernel stands between a group's members, so it can run where its last one is.
std::vector<RowGroup> find_row_groups(const graph::Graph& graph, const passes::KernelPairs& pairs,
                                      int64_t longest_row);

VectorKernel row_kernel(const graph::Graph& graph, const std::vector<graph::Uses>& uses,
                        const RowGroup& group, Placement& placement);

}  // namespace systola::npu
