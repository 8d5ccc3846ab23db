#include "compiler/npu/emit/cutoffs.h"

#include <algorithm>
#include <cmath>

namespace systola::npu {
namespace {

// The last axis has the source's channels, or is reduced whole.
bool has_window(const Nest& nest, int axis) {
  return axis + 1 < nest.rank() && !is_plain(nest, axis);
}

}  // namespace

Cutoffs cutoffs_of(const Cutoffs& arguments, const Dims& origin) {
  Cutoffs cutoffs = arguments;
  for (size_t d = 0; d < arguments.size(); ++d) {
    if (cutoffs[d]) cutoffs[d]->origin += origin[d];
  }
  return cutoffs;
}

void add_affine(isa::Instruction& instruction, isa::AffineField field, const Cutoff& cutoff,
                int64_t scale) {
  const auto free =
      std::ranges::find(instruction.affines, isa::AffineField::none, &isa::Affine::sets);
  if (free == instruction.affines.end()) refuse("more than two of its sizes are left to run time");
  const double from = std::floor((static_cast<double>(cutoff.origin) - cutoff.lead) / cutoff.per);
  scale *= static_cast<int64_t>(std::ceil(cutoff.per));
  const bool fits = scale <= cutoff.most_scale;
  *free = {fits ? field : isa::AffineField::skip, cutoff.argument, static_cast<int64_t>(from),
           fits ? scale : 1};
}

Cutoffs source_cutoffs(const Nest& nest, Cutoffs cutoffs, const Box& taps) {
  for (int d = 0; d < std::ssize(cutoffs); ++d) {
    if (!cutoffs[d] || !has_window(nest, d)) continue;
    // The ring may keep the patch for any output that reads it, the earliest of which decides.
    const graph::WindowAxis& window = nest.window[d];
    const int64_t back = (window.size - 1 - taps.origin[d]) * window.dilation / window.stride;
    cutoffs[d]->origin = std::max(cutoffs[d]->origin - back, nest.arguments[d]->origin);
    cutoffs[d]->most_scale = 0;
  }
  return cutoffs;
}

Cutoffs weight_cutoffs(const Nest& nest, Cutoffs cutoffs) {
  for (int d = 0; d < std::ssize(cutoffs); ++d) {
    if (has_window(nest, d)) cutoffs[d].reset();
  }
  return cutoffs;
}

void cut_tile(isa::Instruction& instruction, const Cutoffs& cutoffs) {
  using enum isa::AffineField;
  constexpr std::array kFromLast{channels, out_width, out_height};
  for (size_t d = 0; d < cutoffs.size(); ++d) {
    const size_t from_last = cutoffs.size() - 1 - d;
    if (cutoffs[d])
      add_affine(instruction, from_last < 3 ? kFromLast[from_last] : skip, *cutoffs[d]);
  }
}

}  // namespace systola::npu
