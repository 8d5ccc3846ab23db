#include "simulator/functional/matrix.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "isa/derived.h"
#include "simulator/functional/matmul_kernel.h"
#include "simulator/functional/window.h"

namespace systola::sim {
namespace {

// The codes come by value, so that the compiler knows that no store changes them.
void add_products(const std::byte* __restrict data, ByteCode data_code,
                  const std::byte* __restrict weights, ByteCode weight_code,
                  uint32_t* __restrict sums, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    sums[i] += static_cast<uint32_t>(data_code.value(data[i]) * weight_code.value(weights[i]));
  }
}

void add_depthwise(const isa::Matrix& matrix, int64_t tile, OnChipMemory& memory,
                   std::vector<uint32_t>& sums) {
  const isa::Window& window = matrix.data;
  const ByteCode data_code(matrix.data_signed, matrix.data_zero_point);
  const ByteCode weight_code(matrix.weight_signed, matrix.weight_zero_point);
  GridCursor at;
  for (int64_t row = 0; row < window.rows(); ++row, at.advance(window.out_width)) {
    sums.assign(matrix.channels, 0);
    const Point origin = position_origin(window, at.y, at.x);
    GridCursor k;
    for (int64_t tap = 0; tap < window.taps(); ++tap, k.advance(window.taps_x)) {
      const Inside inside =
          inside_image(window, origin + tap_offset(window, k.y, k.x), matrix.channels);
      const int64_t weights = matrix.weight_address + tap * matrix.weight_stride + inside.begin;
      add_products(memory.scratchpad(inside.address), data_code, memory.scratchpad(weights),
                   weight_code, sums.data() + inside.begin, inside.count());
    }
    int64_t target_row = matrix.accumulator_row + row;
    for (int64_t n = 0; n < matrix.channels; n += tile, target_row += window.rows()) {
      uint32_t* target = memory.accumulator(target_row);
      const int64_t count = std::min(tile, matrix.channels - n);
      for (int64_t i = 0; i < count; ++i) target[i] += sums[n + i];
    }
  }
}

}  // namespace

void execute_matrix(const isa::Config& config, isa::Semantics semantics, const isa::Matrix& matrix,
                    OnChipMemory& memory, MatrixScratch& scratch) {
  const bool depthwise = semantics == isa::Semantics::depthwise;
  const int64_t tile = tile_channels(config, semantics);
  const int64_t rows_per_batch = ceil_div(matrix.channels, tile) * matrix.data.rows();

  isa::Matrix batch = matrix;
  for (int64_t b = 0; b < matrix.batches; ++b) {
    if (!matrix.accumulate) {
      std::fill_n(memory.accumulator(batch.accumulator_row), rows_per_batch * config.cols, 0U);
    }
    if (depthwise) {
      add_depthwise(batch, tile, memory, scratch.sums);
    } else {
      add_matmul(batch, semantics == isa::Semantics::matmul_t, memory, scratch);
    }
    batch.data.address += matrix.data_batch_stride;
    batch.weight_address += matrix.weight_batch_stride;
    batch.accumulator_row += rows_per_batch;
  }
}

}  // namespace systola::sim
