#include "compiler/npu/cores/shares.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/npu/pipeline/slices.h"
#include "compiler/npu/pipeline/strip_plans.h"
#include "compiler/passes/views.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// In DMA latencies: the last store, the first load after it, and the pipelines between.
constexpr double kHandOverLatencies = 5;
// An axis that an argument cuts is seldom whole, and the last cores then have nothing to do.
constexpr double kCutAxisFactor = 1.25;

double operand_cycles(const Target& target, const Operand& operand) {
  const Layout distinct = passes::without_repeats(operand.layout);
  std::vector<Layout> stored{distinct.permuted(passes::order_in_memory(distinct))};
  collapse_axes(stored);
  const Layout& layout = stored.front();
  const int64_t run = !layout.shape.empty() && layout.strides.back() == 1 ? layout.shape.back() : 1;
  const int64_t run_bytes = run * size_bytes(operand.type);
  const int64_t apart = layout.shape.size() > 1 ? layout.strides.end()[-2] : 0;
  return target.run_cycles(element_count(layout.shape) / run, run_bytes,
                           run_bytes % target.config.bus_bytes == 0,
                           apart * size_bytes(operand.type));
}

double compute_cycles(const Target& target, const Kernel& kernel) {
  const Nest& nest = *kernel.nest();
  const auto elements = static_cast<double>(element_count(nest.shape()));
  double passes = static_cast<double>(nest.results.size() + 2 * nest.row_reductions.size());
  if (const auto* matrix = std::get_if<MatrixKernel>(&kernel.work))
    return std::max(array_cycles(target, *matrix),
                    elements / static_cast<double>(target.config.lanes));
  for (const graph::WindowAxis& axis : nest.window) passes *= static_cast<double>(axis.size);
  return elements * passes / static_cast<double>(target.config.lanes);
}

// How one axis is cut: into parts that are multiples of `granule`, and as even as those allow.
struct AxisCut {
  int axis = 0;
  int64_t parts = 1;
  int64_t granule = 1;
};

std::vector<Box> cut_evenly(const std::vector<Box>& boxes, const AxisCut& cut) {
  std::vector<Box> all;
  for (const Box& box : boxes) {
    const int64_t size = box.extent[cut.axis];
    const int64_t units = ceil_div(size, cut.granule);
    const int64_t parts = std::min(cut.parts, units);
    const auto start = [&](int64_t part) {
      return std::min(ceil_div(part * units, parts) * cut.granule, size);
    };
    for (int64_t part = 0; part < parts; ++part) {
      Box& own = all.emplace_back(box);
      own.origin[cut.axis] += start(part);
      own.extent[cut.axis] = start(part + 1) - start(part);
    }
  }
  return all;
}

int64_t granule_of(const Target& target, const Kernel& kernel, int axis) {
  const Nest& nest = *kernel.nest();
  if (axis + 1 < nest.rank()) return 1;
  if (!nest.row_reductions.empty()) return nest.shape().back();
  const auto* matrix = std::get_if<MatrixKernel>(&kernel.work);
  if (matrix == nullptr) return target.config.lanes;
  const int64_t group = matrix->groups > 1 ? nest.shape().back() / matrix->groups : 1;
  return round_up(target.config.cols, group);
}

std::optional<std::vector<Share>> shares_in(const Kernel& kernel, const std::vector<Box>& boxes) {
  std::vector<Share> shares;
  for (const Box& box : boxes) {
    std::optional<Share> share = share_of(kernel, box, static_cast<int>(shares.size()));
    if (!share) return std::nullopt;
    shares.push_back(std::move(*share));
  }
  return shares;
}

}  // namespace

std::optional<Share> share_of(const Kernel& kernel, const Box& box, int core) {
  // A mask's hidden rows are left for the strips to skip.
  Kernel whole = kernel;
  auto* matrix = std::get_if<MatrixKernel>(&whole.work);
  const std::shared_ptr<const Dims> depths =
      matrix != nullptr ? std::exchange(matrix->row_depths, nullptr) : nullptr;
  std::optional<Kernel> part = slice(whole, box);
  if (!part) return std::nullopt;
  if (depths) {
    const auto rows = std::span(*depths).subspan(box.origin.end()[-2], box.extent.end()[-2]);
    std::get<MatrixKernel>(part->work).row_depths =
        std::make_shared<const Dims>(rows.begin(), rows.end());
  }
  part->core = core;
  return Share{box, std::move(*part)};
}

double shares_cycles(const Target& target, const std::vector<Share>& shares, bool are_private) {
  double slowest = 0;
  for (const Share& share : shares) {
    double memory = 0;
    for (const Operand* input : share.kernel.inputs()) memory += operand_cycles(target, *input);
    // Once to store them, and once more for whoever reads them.
    double results = 0;
    for (const Operand* output : share.kernel.outputs())
      results += are_private ? 0 : operand_cycles(target, *output);
    slowest = std::max(slowest, std::max(compute_cycles(target, share.kernel), memory + results) +
                                    kFusedTrafficShare * (memory + 2 * results));
  }
  return slowest + (are_private ? 0 : kHandOverLatencies * target.dma_latency_cycles);
}

std::vector<Share> best_shares(const Target& target, const KernelList& list, const Kernel& kernel) {
  const Nest& nest = *kernel.nest();
  const int64_t cores = target.cores;
  const std::vector<Box> whole{box_of(nest.shape())};
  std::vector<Share> best{{whole.front(), kernel}};
  if (nest.rank() == 0) return best;
  // Every entry point must cut such weights alike, to share them.
  if (packs_whole_layer(target, list, kernel) && std::get<MatrixKernel>(kernel.work).groups == 1)
    return shares_in(kernel, cut_evenly(whole, {nest.rank() - 1, cores, target.config.cols}))
        .value_or(best);

  double least = shares_cycles(target, best, false) - target.dma_latency_cycles;
  const auto consider = [&](int outer, int64_t outer_parts, int inner) {
    const std::vector<Box> boxes =
        cut_evenly(cut_evenly(whole, {outer, outer_parts, granule_of(target, kernel, outer)}),
                   {inner, cores / outer_parts, granule_of(target, kernel, inner)});
    std::optional<std::vector<Share>> shares = shares_in(kernel, boxes);
    if (!shares) return;
    const bool is_cut = nest.argument(outer) || (outer_parts < cores && nest.argument(inner));
    const double cycles = shares_cycles(target, *shares, false) * (is_cut ? kCutAxisFactor : 1);
    if (cycles < least * (1 - 1e-3)) std::tie(best, least) = std::pair(std::move(*shares), cycles);
  };
  for (int outer = 0; outer < nest.rank(); ++outer) {
    if (nest.shape()[outer] > 1) consider(outer, cores, outer);
  }
  for (int outer = 0; outer < nest.rank(); ++outer) {
    for (int inner = outer + 1; inner < nest.rank(); ++inner) {
      for (int64_t parts = 2; 2 * parts <= cores && parts <= nest.shape()[outer]; ++parts) {
        if (nest.shape()[inner] > 1) consider(outer, parts, inner);
      }
    }
  }
  return best;
}

}  // namespace systola::npu
