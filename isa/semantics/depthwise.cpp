// Each output channel reads the data channel of its own number, on the array's diagonal.
#include <algorithm>
#include <vector>

#include "core/error.h"
#include "isa/semantics/depthwise.h"
#include "isa/semantics/window.h"

namespace systola::isa {
namespace {

// The codes come by value, so that the compiler knows that no store changes them.
void add_products(const std::byte* __restrict data, ByteCode data_code,
                  const std::byte* __restrict weights, ByteCode weight_code,
                  uint32_t* __restrict sums, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    sums[i] += static_cast<uint32_t>(data_code.value(data[i]) * weight_code.value(weights[i]));
  }
}

}  // namespace

void add_depthwise(const Matrix& matrix, int64_t tile, int64_t lines_per_row, Array& array) {
  std::vector<uint32_t> sums;
  const Window& window = matrix.data;
  const ByteCode data_code(matrix.data_signed, matrix.data_zero_point);
  const ByteCode weight_code(matrix.weight_signed, matrix.weight_zero_point);
  GridCursor at;
  for (int64_t row = 0; row < count_positions(window); ++row, at.advance(window.out_width)) {
    sums.assign(matrix.channels, 0);
    const Point origin = position_origin(window, at.y, at.x);
    GridCursor k;
    for (int64_t tap = 0; tap < count_taps(window); ++tap, k.advance(window.taps_x)) {
      const Inside inside =
          inside_image(window, origin + tap_offset(window, k.y, k.x), matrix.channels);
      const int64_t weights =
          matrix.weight_address + (k.y * lines_per_row + k.x) * matrix.weight_stride + inside.begin;
      add_products(array.scratchpad(inside.address), data_code, array.scratchpad(weights),
                   weight_code, sums.data() + inside.begin, inside.count());
    }
    int64_t target_row = matrix.accumulator_row + row;
    for (int64_t n = 0; n < matrix.channels; n += tile, target_row += count_positions(window)) {
      uint32_t* target = array.accumulator(target_row);
      const int64_t count = std::min(tile, matrix.channels - n);
      for (int64_t i = 0; i < count; ++i) target[i] += sums[n + i];
    }
  }
}

namespace {

// The diagonal takes a tap at a time, so with few channels a block-diagonal product is quicker.
bool suits_diagonal(const ProductFacts& product) {
  return is_depthwise(product) && !product.fills_rows_with_taps;
}

void check_depthwise(const Config& /*config*/, const Matrix& matrix) {
  if (matrix.depth != 1) refuse("its depth is {}, but must be 1", matrix.depth);
}

}  // namespace

const MatrixSemantics kDepthwise{
    .suits = suits_diagonal,
    .per_channel = true,
    .check = check_depthwise,
    .execute = [](const Matrix& batch, int64_t tile,
                  Array& array) { add_depthwise(batch, tile, batch.data.taps_x, array); },
};

}  // namespace systola::isa
