// The NPU back end: from a quantised graph to a checked program.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/graph/length_outputs.h"
#include "core/progress.h"
#include "core/tuning.h"
#include "isa/program/program.h"

namespace systola::npu {

// A user's choice for a Conv or a MatMul: a tile's outputs, and perhaps the input channels that one
// instruction takes. Sizes beyond the layer's own are cut down to them.
struct TileChoice {
  int64_t y = 1;
  int64_t x = 1;
  int64_t channels = 1;
  std::optional<int64_t> depth;
};

struct CompileOptions {
  // Without it every node is a kernel of its own, with its result in DRAM. The results are the
  // same.
  bool fusion = true;
  std::map<std::string, TileChoice> tiles;  // by layer
  // Tuned schedules, which give way to `tiles`. They may make the program slower: only a
  // simulation can tell.
  tuning::Guide tuning;
  // Sees the kernels with their tilings, and the memory map, as text. May be empty.
  std::function<void(std::string_view stage, const std::string& text)> observer;
  Progress progress;
  // One of several, among which the host hands a stream's state on.
  bool is_stage = false;
  // Lengths of outputs that the host knows before the start, each with the outputs that it cuts.
  // The program takes each that saves work as an argument, which has the first output's name.
  std::vector<std::vector<graph::LengthOutput>> lengths;
};

// Reads no weights: the program's constants are lazy. Refuses hardware that is too small for the
// graph, naming the layer.
isa::Program compile(const graph::Graph& graph, const isa::Hardware& hardware,
                     const CompileOptions& options = {});

}  // namespace systola::npu
