// Changes to a list of kernels that keep its buffers' lifetimes right.
#pragma once

#include <vector>

#include "compiler/npu/kernel.h"

namespace systola::npu {

// The kernels from `first` up to `last`.
struct KernelRange {
  int64_t first = 0;
  int64_t last = 0;
};

// Of kernels of one core.
struct Edit {
  KernelRange replaced;
  std::vector<Kernel> kernels;
  std::vector<Buffer> buffers;  // numbered on from the list's
  // Among the new kernels. One that has a workspace may run at any time within these.
  KernelRange overlapped;

  // Each gives the new buffer's number.
  int add_buffer(const KernelList& list, Buffer buffer);
  int add_constant(const KernelList& list, std::string name, Tensor value);
  int add_packed(const KernelList& list, int source, const isa::PackingStep& step);
};

void apply(Edit edit, KernelList& list);

// Those kernels as a list of their own, with the buffers that are alive in them, for timing only.
KernelList excerpt_of(const KernelList& list, KernelRange range);

}  // namespace systola::npu
