// A dense product whose weights are 4-bit codes, which become ordinary ones on their way into the
// array.
#include <vector>

#include "core/scalar/simd_clones.h"
#include "isa/semantics/nibbles.h"
#include "isa/semantics/semantics.h"

namespace systola::isa {
namespace {

// One tile of channels, from its first line, into rows that are `channels` apart.
SYSTOLA_SIMD_CLONES void expand_tile(const NibbleLines& lines, const Matrix& matrix, int64_t cols,
                                     const std::byte* first, int16_t* __restrict weights) {
  const auto line = [&](int64_t number) {
    return reinterpret_cast<const uint8_t*>(first + number * matrix.weight_stride);
  };
  const int64_t depth = matrix.depth;
  int16_t zero_points[256];
  int16_t factors[256];
  for (int64_t k = 0, row = 0, left = 0, codes_line = 0; k < depth; ++k, --left) {
    const int64_t span = row == 0 || left == 0 ? k / lines.span_depth * lines.span_lines : 0;
    if (left == 0) {
      const int64_t words = span + 2 * (k % lines.span_depth / lines.group);
      for (int64_t c = 0; c < cols; ++c) {
        const auto word = static_cast<int16_t>(line(words)[c] | line(words + 1)[c] << 8);
        zero_points[c] = static_cast<int16_t>(word & ((1 << kZeroPointBits) - 1));
        factors[c] = static_cast<int16_t>(word >> kZeroPointBits);
      }
      left = lines.group;
    }
    if (row == 0) {
      codes_line = span + lines.word_lines + k % lines.span_depth / lines.rows * lines.half;
    }
    const int shift = row < lines.half ? 0 : 4;
    const uint8_t* __restrict codes = line(codes_line + row - (shift == 0 ? 0 : lines.half));
    for (int64_t c = 0; c < cols; ++c) {
      const auto exact =
          static_cast<int16_t>(((codes[c] >> shift & 15) - zero_points[c]) * factors[c] +
                               (1 << (kFactorFractionBits - 1)));
      weights[c] = static_cast<int16_t>(exact >> kFactorFractionBits);
    }
    weights += matrix.channels;
    if (++row == lines.rows) row = 0;
  }
}

void add_nibble_product(const Matrix& matrix, int64_t cols, Array& array) {
  constexpr int64_t kSpare = 16;
  const NibbleLines lines(array.config());
  thread_local std::vector<int16_t> weights;
  weights.resize(std::max<size_t>(weights.size(), matrix.depth * matrix.channels + kSpare));
  for (int64_t tile = 0; tile < matrix.channels / cols; ++tile) {
    const int64_t offset = tile * lines.count(matrix.depth) * matrix.weight_stride;
    expand_tile(lines, matrix, cols, array.scratchpad(matrix.weight_address + offset),
                weights.data() + tile * cols);
  }
  array.add_product(matrix, weights.data());
}

void check_matmul4(const Config& config, const Matrix& matrix) {
  if (count_taps(matrix.data) != 1 || matrix.batches != 1) {
    refuse("it must have one tap and one batch");
  }
  if (matrix.channels % config.cols != 0) {
    refuse("it has {} channels, which is no multiple of {}", matrix.channels, config.cols);
  }
  if (matrix.weight_signed || matrix.weight_zero_point != 0) {
    refuse("its weights have their zero points with them, and no sign");
  }
}

}  // namespace

const MatrixSemantics kMatmul4{
    .suits = [](const ProductFacts& product) { return product.nibble_weights; },
    .nibbles = true,
    .check = check_matmul4,
    .execute = add_nibble_product,
};

}  // namespace systola::isa
