// Marks the axes of a decoder's kernels that its argument registers cut short.
#pragma once

#include "compiler/decoder/entries.h"
#include "compiler/npu/kernel.h"

namespace systola::npu {

class RunTimeAxes {
 public:
  // Without an entry nothing is marked.
  explicit RunTimeAxes(const decoder::Entry* entry);

  // `members` are the kernel's nodes.
  void mark(const std::vector<graph::NodeId>& members, Kernel& kernel) const;

 private:
  struct Found {
    decoder::SequenceAxis at;
    int argument = 0;
    int64_t length = 0;
  };
  std::vector<Found> axes_of(graph::NodeId id) const;
  void mark_nest(const std::vector<graph::NodeId>& members, Nest& nest) const;
  void mark_copy(graph::NodeId id, CopyKernel& copy) const;

  const decoder::Entry* entry_;
  // What leads to a Gather's indices, where a stale value would be a fault.
  std::vector<bool> is_always_whole_;
};

}  // namespace systola::npu
