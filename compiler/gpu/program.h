// A compiled GPU program.
#pragma once

#include <string>
#include <vector>

#include "compiler/gpu/target.h"
#include "compiler/loops/plan.h"

namespace systola::gpu {

// A `Fail` stores its value in the second int64 of its launch's status, and 1 in the first.
constexpr int64_t kStatusBytes = 16;

// Each symbol of the plan is a kernel of the module. Its parameters are the global addresses of the
// launch's arguments, and then that of its status, which starts as zeros. In OpenCL each is two: a
// buffer, and an offset in bytes. The grid is `tasks` blocks along x, and a block is `threads`
// along x. Shared memory is static. Every region, inputs and outputs too, starts at a multiple of
// 64 bytes.
struct Program {
  Target target;
  std::string module;  // PTX, OpenCL C, or AMD's code object
  loops::Plan plan;
  std::vector<int32_t> threads;  // by launch; 0 for one that is external, which the host computes
};

}  // namespace systola::gpu
