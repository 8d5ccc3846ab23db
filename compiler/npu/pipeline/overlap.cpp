#include "compiler/npu/pipeline/overlap.h"

#include <algorithm>
#include <cmath>

#include "compiler/npu/pipeline/slices.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// Cutting a product's channels is not worth it if its weights take less than this share of its
// time.
constexpr double kCheapWeights = 0.15;

struct Halves {
  Kernel first;
  Kernel second;
};

// Along its outermost axis.
std::optional<Halves> halves_of(const Kernel& kernel) {
  if (kernel.nest() == nullptr || kernel.is_fixed) return std::nullopt;
  const Dims& shape = kernel.nest()->shape();
  const auto axis =
      std::ranges::find_if(shape, [](int64_t size) { return size > 1; }) - shape.begin();
  if (axis + 1 >= std::ssize(shape)) return std::nullopt;
  Dims half = shape;
  half[axis] = ceil_div(shape[axis], 2);
  const std::vector<Box> boxes = cut(box_of(shape), half);
  std::optional<Kernel> first = slice(kernel, boxes[0]);
  std::optional<Kernel> second = slice(kernel, boxes[1]);
  if (!first || !second) return std::nullopt;
  return Halves{std::move(*first), std::move(*second)};
}

bool any_depends(std::span<const Kernel> later, std::span<const Kernel> earlier) {
  return std::ranges::any_of(later, [&](const Kernel& reader) {
    return std::ranges::any_of(earlier, [&](const Kernel& one) { return depends_on(reader, one); });
  });
}

class Overlapper {
 public:
  Overlapper(const Target& target, const KernelList& list, const OverlapPlan& plan)
      : target_(target), list_(list), plan_(plan) {}

  Edit run() {
    edit_.replaced = plan_.range;
    const Kernel& leader = list_.kernels[plan_.run.first];
    const int workspace =
        edit_.add_buffer(list_, {.name = list_.layers[leader.layer].name + " tiles",
                                 .lifetime = {plan_.workspace_banks * target_.config.bank_bytes},
                                 .home = Buffer::Home::chip});
    halve_run();
    if (edit_.replaced.first < plan_.run.first) add_before(list_.kernels[edit_.replaced.first]);
    for (const std::vector<Kernel>* half : {&early_, &late_}) {
      for (const Kernel& kernel : *half) edit_.kernels.emplace_back(kernel).workspace = workspace;
    }
    edit_.overlapped.last = std::ssize(edit_.kernels);
    const auto after =
        std::span(list_.kernels).subspan(plan_.run.last, plan_.range.last - plan_.run.last);
    if (after.size() == 1) add_after(after.front());
    if (after.size() > 1) add_after(after);
    return std::move(edit_);
  }

 private:
  // A kernel that needs a second half waits for the second round.
  void halve_run() {
    for (int64_t k = plan_.run.first; k < plan_.run.last; ++k) {
      const Kernel& kernel = list_.kernels[k];
      std::optional<Halves> halves = halves_of(kernel);
      const Kernel& first = halves ? halves->first : kernel;
      (any_depends({&first, 1}, late_) ? late_ : early_).push_back(first);
      if (halves) late_.push_back(std::move(halves->second));
    }
  }

  int64_t halved_channels(const Kernel& product, double share) const {
    const Nest& nest = *product.nest();
    const int64_t all = nest.shape().back();
    const double weight_cycles = target_.run_cycles(1, distinct_bytes(*nest.weights), true);
    if (weight_cycles < kCheapWeights * array_cycles(target_, std::get<MatrixKernel>(product.work)))
      return all;
    Box box = box_of(nest.shape());
    box.extent.back() =
        std::min(round_up(std::llround(std::ceil(std::min(share, 1.0) * static_cast<double>(all))),
                          target_.config.cols),
                 all);
    return widened(target_, list_, product, box).extent.back();
  }

  void add_channels(const Kernel& product, int64_t first, int64_t count, bool by_halves) {
    if (count == 0) return;
    Box box = box_of(product.nest()->shape());
    box.origin.back() = first;
    box.extent.back() = count;
    Kernel& part = edit_.kernels.emplace_back(slice(product, box).value());
    std::get<MatrixKernel>(part.work).by_halves |= by_halves;
  }

  void add_before(const Kernel& product) {
    const std::optional<Halves> halves = halves_of(product);
    if (!halves || !any_depends(early_, {&product, 1}) || any_depends(early_, {&halves->second, 1}))
      return edit_.kernels.push_back(product);
    const int64_t channels = halved_channels(product, plan_.share_before);
    const int64_t rest = product.nest()->shape().back() - channels;
    add_channels(product, 0, rest, false);
    edit_.overlapped.first = std::ssize(edit_.kernels);
    add_channels(product, rest, channels, true);
  }

  // Nothing unless only the second waits for the run's end.
  std::optional<Halves> halves_after(const Kernel& product) const {
    std::optional<Halves> halves = halves_of(product);
    if (!halves || !any_depends({&product, 1}, late_) || any_depends({&halves->first, 1}, late_))
      return std::nullopt;
    return halves;
  }

  void add_after(const Kernel& product) {
    ++edit_.overlapped.last;
    if (!halves_after(product)) return edit_.kernels.push_back(product);
    const int64_t channels = halved_channels(product, plan_.share_after);
    add_channels(product, 0, channels, true);
    add_channels(product, channels, product.nest()->shape().back() - channels, false);
  }

  // All their first halves go before any second.
  void add_after(std::span<const Kernel> products) {
    std::vector<Kernel> waiting;
    for (const Kernel& product : products) {
      if (std::optional<Halves> halves = halves_after(product)) {
        edit_.kernels.push_back(std::move(halves->first));
        waiting.push_back(std::move(halves->second));
      } else {
        (any_depends({&product, 1}, late_) ? waiting : edit_.kernels).push_back(product);
      }
    }
    edit_.overlapped.last = std::ssize(edit_.kernels);
    std::ranges::move(waiting, std::back_inserter(edit_.kernels));
  }

  const Target& target_;
  const KernelList& list_;
  const OverlapPlan& plan_;
  // The run's kernels, or their halves.
  std::vector<Kernel> early_;
  std::vector<Kernel> late_;
  Edit edit_;
};

}  // namespace

Edit overlap(const Target& target, const KernelList& list, const OverlapPlan& plan) {
  return Overlapper(target, list, plan).run();
}

}  // namespace systola::npu
