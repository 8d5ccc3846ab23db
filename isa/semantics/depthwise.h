// What `depthwise` and `depthwise2d` share.
#pragma once

#include "isa/semantics/semantics.h"

namespace systola::isa {

// The most that `depth` of `depthwise2d` may be.
constexpr int64_t kLongestTapRow = 255;

inline bool is_depthwise(const ProductFacts& product) {
  return product.groups > 1 && product.group_depth == 1 && product.group_channels == 1;
}

// A row of taps has its weights `lines_per_row` lines after those of the row before.
void add_depthwise(const Matrix& matrix, int64_t tile, int64_t lines_per_row, Array& array);

}  // namespace systola::isa
