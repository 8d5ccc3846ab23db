// Lets kernels that do not use the array run beside the products before and after them. They get
// banks of their own, and where they depend on each other, all are cut into halves of their rows:
//
//   array:  product ... | its end, rows A | its end, rows B | next, rows A | next, rows B | ...
//   lanes:                                | norm, rows A    | norm, rows B
//
// Only as many of a product's channels as that takes are halved, so that their weights can stay on
// chip from one half to the other.
#pragma once

#include "compiler/npu/rewrite/edit.h"
#include "compiler/npu/target.h"

namespace systola::npu {

struct OverlapPlan {
  KernelRange run;    // of kernels that are no products
  KernelRange range;  // with the product before it, and some after it that are independent
  int64_t workspace_banks = 1;
  // Of the first and the last of those products, the share that the run needs.
  double share_before = 1;
  double share_after = 1;
};

Edit overlap(const Target& target, const KernelList& list, const OverlapPlan& plan);

}  // namespace systola::npu
