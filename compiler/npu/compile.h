// The NPU back end: from a quantised graph to a checked program.
#pragma once

#include <functional>
#include <string_view>

#include "compiler/graph/graph.h"
#include "core/progress.h"
#include "isa/program.h"

namespace systola::npu {

struct CompileOptions {
  // Sees the kernels with their tilings, and the memory map, as text. May be empty.
  std::function<void(std::string_view stage, const std::string& text)> observer;
  Progress progress;
};

// Reads no weights: the program's constants are lazy. Refuses hardware that is too small for the
// graph, naming the layer.
isa::Program compile(const graph::Graph& graph, const isa::Hardware& hardware,
                     const CompileOptions& options = {});

}  // namespace systola::npu
