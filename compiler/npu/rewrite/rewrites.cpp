#include "compiler/npu/rewrite/rewrites.h"

namespace systola::npu {

namespace {

// A product that fits the rows anyway gains more from the rewrites. Skipped work is not counted.
void settle_sparsity(const Target& target, KernelList& list) {
  const isa::Config& config = target.config;
  for (Kernel& kernel : list.kernels) {
    auto* matrix = std::get_if<MatrixKernel>(&kernel.work);
    if (matrix == nullptr || !matrix->is_sparse) continue;
    const Nest& nest = matrix->nest;
    const Buffer& weights = list.buffers[nest.weights->buffer];
    const int64_t depth = nest.weights->layout.shape.end()[-2];
    matrix->is_sparse =
        target.hardware.find(isa::Semantics::matmul_sparse) != nullptr && weights.constant &&
        !weights.nibbles && config.cols <= target.limits.count &&
        depth * nest.window.end()[-2].size > config.rows &&
        (matrix->groups == 1 ||
         (2 * depth > config.rows && nest.shape().back() / matrix->groups % config.cols == 0));
    if (matrix->is_sparse) list.layers[kernel.layer].macs /= config.sparse_factor;
  }
}

}  // namespace

void rewrite_kernels(const Target& target, KernelList& list) {
  settle_sparsity(target, list);
  for (const auto rewrite : {stack_taps, fold_pixels, split_dilation, transpose_on_array}) {
    for (int64_t k = std::ssize(list.kernels); k-- > 0;) {
      const auto* matrix = std::get_if<MatrixKernel>(&list.kernels[k].work);
      if (list.kernels[k].is_fixed || (matrix != nullptr && matrix->is_sparse)) continue;
      if (std::optional<Edit> edit = rewrite(target, list, k)) apply(std::move(*edit), list);
    }
  }
}

}  // namespace systola::npu
