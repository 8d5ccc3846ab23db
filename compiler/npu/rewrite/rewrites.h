// Other ways to compute a kernel that use the array better, each in the file of its name. None
// changes a bit. Each gives nothing unless it applies to kernel `k` and is expected to pay.
#pragma once

#include <optional>

#include "compiler/npu/rewrite/edit.h"
#include "compiler/npu/target.h"

namespace systola::npu {

// A first layer reads all its taps as one run of bytes, and so fills the array's rows. Its input is
// stored column by column, so this changes the list's port.
std::optional<Edit> stack_taps(const Target& target, KernelList& list, int64_t k);
// A product with few channels computes several neighbouring pixels as one.
std::optional<Edit> fold_pixels(const Target& target, KernelList& list, int64_t k);
// A dilated depthwise layer becomes one without dilation for each grid of pixels that it reads.
std::optional<Edit> split_dilation(const Target& target, KernelList& list, int64_t k);
// The array does a transposition that DMA would do an element at a time.
std::optional<Edit> transpose_on_array(const Target& target, KernelList& list, int64_t k);

// Applies them to all kernels but those that are fixed or stay sparse.
void rewrite_kernels(const Target& target, KernelList& list);

}  // namespace systola::npu
