// The CPU back end: from an optimised graph, float or quantised, to machine code and a plan.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/cpu/target.h"
#include "compiler/loops/plan.h"
#include "core/progress.h"
#include "core/tuning.h"

namespace systola::cpu {

// What every generated symbol is. It runs the tasks from `first` up to `last`, and gives 0, or 1
// after a `Fail`, whose value is then the int64 at the start of `scratch`.
using Kernel = int32_t (*)(void* const* arguments, int64_t first, int64_t last, void* scratch);

struct Program {
  Target target;
  std::vector<std::string>
      objects;  // position-independent object files, which need only libc and libm
  loops::Plan plan;
};

struct CompileOptions {
  Target target;
  bool float16 = false;  // stores the weights of products and gathers so
  // Above 1, that many threads generate code, each its own object.
  int jobs = 1;
  // Offered each primitive that depends on an input. One that it takes gets no code, and is fused
  // with nothing.
  std::function<bool(const loops::External&)> is_external;
  // Sees the loop IR ("loops") and the LLVM IR ("ll").
  std::function<void(std::string_view stage, std::string_view ending, const std::string& text)>
      observer;
  std::function<void(const std::string&)> warn;  // may be empty
  tuning::Guide guide;                           // no choice changes a bit of the results
  // Is given the fingerprint of the loops. If it has their code already, none is generated.
  std::function<bool(uint64_t)> has_code;
};

// The program keeps nothing of the graph alive. No result depends on how tasks are given to
// threads.
Program compile(const graph::Graph& graph, const CompileOptions& options);

// The rewrites of an optimised or a quantised graph that only the CPU gains by.
graph::Graph for_cpu(const graph::Graph& graph);

}  // namespace systola::cpu
