// The graphs and the NPUs that several fuzz targets use.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/graph/graph.h"
#include "isa/hardware.h"

namespace systola::fuzz {

// Whether its tensors and windows are small enough to be computed.
bool is_small(const graph::Node& node);
// Of an ONNX model's bytes.
graph::Graph optimized_model(std::string_view model);
// A preset, and two of awkward sizes.
const std::vector<isa::Hardware>& fixed_hardware();

}  // namespace systola::fuzz
