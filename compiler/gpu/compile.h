// The GPU back end: from an optimised graph, float or quantised, to one module of kernels and a
// plan.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "compiler/gpu/program.h"

namespace systola::gpu {

struct CompileOptions {
  Target target;
  // Stores weights as float16, and has any tensor cores multiply float16 operands into float32
  // sums.
  bool float16 = false;
  bool no_host = false;  // refuses a primitive that has no kernel
  int jobs = 1;
  // Sees the loop IR, the LLVM IR and the module.
  std::function<void(std::string_view stage, std::string_view ending, const std::string& text)>
      observer;
  std::function<void(const std::string&)> warn;  // may be empty
  // Is given the fingerprint of the loops. If it has their code already, none is generated.
  std::function<bool(uint64_t)> has_code;
};

// The program keeps nothing of the graph alive.
Program compile(const graph::Graph& graph, const CompileOptions& options);

}  // namespace systola::gpu
