// Branches and loops that the data decides. The host takes each decision, between blocks.
#pragma once

#include "compiler/onnx/context.h"

namespace systola::onnx_import {

// The node's If, and its Loop.
Nodes branch_at_run_time(Context& c, const Subgraph& then_branch, const Subgraph& else_branch);
Nodes loop_at_run_time(Context& c, const Subgraph& body);

}  // namespace systola::onnx_import
