// A compiled GPU program. Nothing here needs LLVM, so a small launcher can run one.
#pragma once

#include <string>
#include <vector>

#include "compiler/loops/plan.h"

namespace systola::gpu {

constexpr int kOldestArch = 75;
// A `Fail` stores its value in the second int64 of its launch's status, and 1 in the first.
constexpr int64_t kStatusBytes = 16;

// Each symbol of the plan is an entry of the PTX. Its parameters are the global addresses of the
// launch's arguments, and then that of its status, which starts as zeros. The grid is `tasks`
// blocks along x, and a block is `threads` along x. Shared memory is static, and 48 KiB at most.
// Every region, inputs and outputs too, starts at a multiple of 64 bytes.
struct Program {
  int arch = kOldestArch;  // 80 for sm_80
  std::string ptx;
  loops::Plan plan;
  std::vector<int32_t> threads;  // by launch; 0 for one that is external, which the host computes
};

}  // namespace systola::gpu
