#include "compiler/npu/rewrite/rewrites.h"

namespace systola::npu {

void rewrite_kernels(const Target& target, KernelList& list) {
  for (const auto rewrite : {stack_taps, fold_pixels, split_dilation, transpose_on_array}) {
    for (int64_t k = std::ssize(list.kernels); k-- > 0;) {
      if (list.kernels[k].is_fixed) continue;
      if (std::optional<Edit> edit = rewrite(target, list, k)) apply(std::move(*edit), list);
    }
  }
}

}  // namespace systola::npu
