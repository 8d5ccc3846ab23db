// With a dilation of 2, even outputs read only even pixels, and odd ones only odd. Each such grid
// is a layer without dilation, whose taps `depthwise2d` takes at once.
#include <algorithm>
#include <numeric>

#include "compiler/npu/rewrite/rewrites.h"
#include "compiler/npu/tile/tap_blocks.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

void take_every(Operand& operand, int axis, int64_t first, int64_t step) {
  Layout& layout = operand.layout;
  layout.offset += first * layout.strides[axis];
  layout.shape[axis] = ceil_div(layout.shape[axis] - first, step);
  layout.strides[axis] *= step;
}

// The kernel itself, where it has no such grids.
std::vector<Kernel> grids_along(const Kernel& kernel, int axis) {
  const graph::WindowAxis window = kernel.nest()->window[axis];
  const int64_t grids = window.dilation / std::gcd(window.dilation, window.stride);
  if (window.size == 1 || grids == 1 || kernel.nest()->shape()[axis] < grids ||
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

// Roughly: small grids are mostly border, weights and waiting for DRAM.
double cycles_of(const Target& target, const Kernel& kernel) {
  const Nest& nest = *kernel.nest();
  const Dims& shape = nest.shape();
  int64_t pixels = 1;
  for (const int axis : {nest.rank() - 3, nest.rank() - 2}) {
    const graph::WindowAxis& window = nest.window[axis];
    pixels *= shape[axis] + (window.dilation == 1 ? (window.size - 1) / window.stride : 0);
  }
  const int64_t images = element_count(shape) / (shape.end()[-3] * shape.end()[-2] * shape.back());
  const int64_t passes =
      images * ceil_div(shape.back(), target.config.cols) * count_tap_blocks(target, nest);
  return static_cast<double>(passes * std::max(pixels, target.config.rows)) +
         target.dma_latency_cycles;
}

// Itself, or its grids along both axes or along one, whichever is quickest.
std::vector<Kernel> best_grids(const Target& target, const Kernel& kernel) {
  const int x = kernel.nest()->rank() - 2;
  std::vector<std::vector<Kernel>> ways{
      {kernel}, grids_along(kernel, x), grids_along(kernel, x - 1), {}};
  for (const Kernel& columns : ways[1])
    std::ranges::move(grids_along(columns, x - 1), std::back_inserter(ways.back()));
  return std::move(*std::ranges::min_element(ways, {}, [&](const std::vector<Kernel>& grids) {
    double cycles = 0;
    for (const Kernel& grid : grids) cycles += cycles_of(target, grid);
    return cycles;
  }));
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
  Edit edit{{k, k + 1}, best_grids(target, list.kernels[k])};
  return edit.kernels.size() > 1 ? std::optional(std::move(edit)) : std::nullopt;
}

}  // namespace systola::npu
