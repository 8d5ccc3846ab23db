// The GPU back end: from an optimised graph, float or quantised, to PTX and a plan.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "compiler/gpu/program.h"

namespace systola::gpu {

struct CompileOptions {
  int arch = kOldestArch;
  // Stores weights as float16, and has the tensor cores multiply float16 operands into float32
  // sums.
  bool float16 = false;
  bool no_host = false;  // refuses a primitive that has no kernel
  int jobs = 1;
  // Sees the loop IR, the LLVM IR and the PTX.
  std::function<void(std::string_view stage, std::string_view ending, const std::string& text)>
      observer;
  std::function<void(const std::string&)> warn;  // may be empty
};

// "sm_80" or "80". Refuses what is older than `kOldestArch`, or unknown.
int arch_named(const std::string& name);

// The program keeps nothing of the graph alive.
Program compile(const graph::Graph& graph, const CompileOptions& options);

}  // namespace systola::gpu
