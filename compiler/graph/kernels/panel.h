// The innermost step of a matrix product: a block of rows times a narrow panel of weights.
#pragma once

#include <cstdint>

namespace systola::graph::kernels {

constexpr int64_t kPanelDepth = 256;
constexpr int64_t kPanelWidth = 16;
// Rows are taken this many at a time, so their count is a multiple of it.
constexpr int64_t kRowGroup = 6;
// More than the depth, so that the rows of a group fall into different cache sets.
constexpr int64_t kRowPitch = kPanelDepth + 16;

// `rows` is [row_count][kRowPitch], `panel` is [depth][kPanelWidth], and `sums` receives
// [row_count][kPanelWidth].
template <class T>
void multiply_panel(const T* rows, int64_t row_count, const T* panel, int64_t depth, T* sums) {
  for (int64_t row = 0; row < row_count; ++row) {
    for (int64_t column = 0; column < kPanelWidth; ++column) {
      T sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += rows[row * kRowPitch + k] * panel[k * kPanelWidth + column];
      }
      sums[row * kPanelWidth + column] = sum;
    }
  }
}

// The same, to the bit, in the best SIMD that this machine has.
void multiply_panel(const float* rows, int64_t row_count, const float* panel, int64_t depth,
                    float* sums);

}  // namespace systola::graph::kernels
