// The refusal that says which nodes the NPU cannot compute, so that they can go to the host.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "compiler/graph/graph.h"

namespace systola::quantize {

struct UnsupportedNodes : InputError {
  UnsupportedNodes(const std::string& message, std::vector<graph::NodeId> refused)
      : InputError(message), nodes(std::move(refused)) {}

  std::vector<graph::NodeId> nodes;
};

}  // namespace systola::quantize
