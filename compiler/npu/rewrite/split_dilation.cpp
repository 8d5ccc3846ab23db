// With a dilation of 2, even outputs read only even pixels, and odd ones only odd. Each such grid
// is a layer without dilation, whose taps `depthwise2d` takes at once.
#include <numeric>

#include "compiler/npu/rewrite/rewrites.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// Along an axis. Smaller grids are mostly border.
constexpr int64_t kSmallestGrid = 3;

void take_every(Operand& operand, int axis, int64_t first, int64_t step) {
  Layout& layout = operand.layout;
  layout.offset += first * layout.strides[axis];
  layout.shape[axis] = ceil_div(layout.shape[axis] - first, step);
  layout.strides[axis] *= step;
}

// The kernel itself, where that does not pay.
std::vector<Kernel> grids_along(const Kernel& kernel, int axis) {
  const graph::WindowAxis window = kernel.nest()->window[axis];
  const int64_t grids = window.dilation / std::gcd(window.dilation, window.stride);
  if (window.size == 1 || grids == 1 || kernel.nest()->shape()[axis] < kSmallestGrid * grids ||
      kernel.nest()->source->layout.shape[axis] < window.dilation || window.pad_before < 0) {
    return {kernel};
  }
  std::vector<Kernel> all(grids, kernel);
  for (int64_t grid = 0; grid < grids; ++grid) {
    auto& product = std::get<MatrixKernel>(all[grid].work);
    Nest& nest = product.nest;
    const int64_t begin = grid * window.stride - window.pad_before;
    const int64_t padding = begin < 0 ? ceil_div(-begin, window.dilation) : 0;
    const int64_t first = begin + padding * window.dilation;
    if (first >= nest.source->layout.shape[axis]) return {kernel};
    take_every(*nest.source, axis, first, window.dilation);
    nest.window[axis] = {.size = window.size,
                         .stride = grids * window.stride / window.dilation,
                         .pad_before = padding};
    for (Operand& side : nest.sides) take_every(side, axis, grid, grids);
    if (product.bias) take_every(*product.bias, axis, grid, grids);
    take_every(nest.results.front().place, axis, grid, grids);
  }
  return all;
}

}  // namespace

std::optional<Edit> split_dilation(const Target& target, KernelList& list, int64_t k) {
  const auto* product = std::get_if<MatrixKernel>(&list.kernels[k].work);
  if (product == nullptr || target.hardware.find(isa::Semantics::depthwise2d) == nullptr) return {};
  const Nest& nest = product->nest;
  if (product->groups == 1 || product->groups != nest.shape().back() ||
      product->groups != nest.source->layout.shape.back()) {
    return std::nullopt;
  }
  Edit edit{{k, k + 1}};
  for (const Kernel& columns : grids_along(list.kernels[k], nest.rank() - 2))
    std::ranges::move(grids_along(columns, nest.rank() - 3), std::back_inserter(edit.kernels));
  return edit.kernels.size() > 1 ? std::optional(std::move(edit)) : std::nullopt;
}

}  // namespace systola::npu
