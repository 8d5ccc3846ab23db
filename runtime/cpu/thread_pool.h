// Threads that share the tasks of one launch, and wait for the next without sleeping at once.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "compiler/cpu/compile.h"

namespace systola::runtime {

struct CpuCall {
  cpu::Kernel kernel = nullptr;
  void* const* arguments = nullptr;
};

class ThreadPool {
 public:
  // The caller of `run` is one of the `threads`. Each of the others gets its own scratch memory.
  ThreadPool(int threads, int64_t scratch_bytes);
  ~ThreadPool();

  // Runs every task, unless one fails: then it gives the value of the first that does. Safe from
  // any thread; a caller that finds the pool busy does all its tasks itself.
  std::optional<int64_t> run(CpuCall call, int64_t tasks, void* scratch);

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Large enough for a kernel that needs `scratch_bytes`, and for the value of a failure.
Tensor make_scratch(int64_t scratch_bytes);

}  // namespace systola::runtime
