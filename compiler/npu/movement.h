// The nodes that only move elements, as copies within DRAM.
#pragma once

#include "compiler/npu/placement.h"

namespace systola::npu {

// For a Concat, a Pad or a Gather. A Concat whose parts are all in place has no pieces.
CopyKernel copies_for(const graph::Graph& graph, graph::NodeId id, Placement& placement);

}  // namespace systola::npu
