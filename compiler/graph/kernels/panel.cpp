#include "compiler/graph/kernels/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compiler/graph/kernels/panel.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace systola::graph::kernels {
namespace HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, kPanelWidth / 2>;
using Vector = hn::Vec<Tag>;

// Not a fused multiply-add: calibration must give the same scales on every machine.
HWY_INLINE void accumulate(float factor, Vector left, Vector right, Vector& left_sum,
                           Vector& right_sum) {
  const Vector spread = hn::Set(Tag(), factor);
  left_sum = hn::Add(left_sum, hn::Mul(spread, left));
  right_sum = hn::Add(right_sum, hn::Mul(spread, right));
}

HWY_INLINE void store(Vector left, Vector right, float* target) {
  hn::StoreU(left, Tag(), target);
  hn::StoreU(right, Tag(), target + hn::Lanes(Tag()));
}

// Six rows by two vectors, in registers. Scalable vectors cannot be array elements.
HWY_INLINE void multiply_tile(const float* rows, const float* panel, int64_t depth, float* sums) {
  static_assert(kRowGroup == 6);
  const Vector zero = hn::Zero(Tag());
  Vector l0 = zero, l1 = zero, l2 = zero, l3 = zero, l4 = zero, l5 = zero;
  Vector r0 = zero, r1 = zero, r2 = zero, r3 = zero, r4 = zero, r5 = zero;
  for (int64_t k = 0; k < depth; ++k, ++rows, panel += kPanelWidth) {
    const Vector left = hn::LoadU(Tag(), panel);
    const Vector right = hn::LoadU(Tag(), panel + hn::Lanes(Tag()));
    accumulate(rows[0 * kRowPitch], left, right, l0, r0);
    accumulate(rows[1 * kRowPitch], left, right, l1, r1);
    accumulate(rows[2 * kRowPitch], left, right, l2, r2);
    accumulate(rows[3 * kRowPitch], left, right, l3, r3);
    accumulate(rows[4 * kRowPitch], left, right, l4, r4);
    accumulate(rows[5 * kRowPitch], left, right, l5, r5);
  }
  store(l0, r0, sums + 0 * kPanelWidth);
  store(l1, r1, sums + 1 * kPanelWidth);
  store(l2, r2, sums + 2 * kPanelWidth);
  store(l3, r3, sums + 3 * kPanelWidth);
  store(l4, r4, sums + 4 * kPanelWidth);
  store(l5, r5, sums + 5 * kPanelWidth);
}

void multiply_tiles(const float* rows, int64_t row_count, const float* panel, int64_t depth,
                    float* sums) {
  const auto tile_width = static_cast<int64_t>(2 * hn::Lanes(Tag()));
  for (int64_t row = 0; row < row_count; row += kRowGroup) {
    for (int64_t column = 0; column < kPanelWidth; column += tile_width) {
      multiply_tile(rows + row * kRowPitch, panel + column, depth,
                    sums + row * kPanelWidth + column);
    }
  }
}

}  // namespace HWY_NAMESPACE
}  // namespace systola::graph::kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systola::graph::kernels {

HWY_EXPORT(multiply_tiles);

void multiply_panel(const float* rows, int64_t row_count, const float* panel, int64_t depth,
                    float* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_tiles)(rows, row_count, panel, depth, sums);
}

}  // namespace systola::graph::kernels
#endif
