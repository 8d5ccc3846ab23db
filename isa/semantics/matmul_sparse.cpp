// A product whose cells each hold a weight that is not zero, and pick its data from four.
#include <vector>

#include "core/error.h"
#include "isa/semantics/semantics.h"

namespace systola::isa {
namespace {

void add_sparse_product(const Matrix& matrix, int64_t cols, Array& array) {
  constexpr int64_t kSpare = 16;
  const int64_t kept = kSparseGroup / array.config().sparse_factor;
  const int64_t groups = count_taps(matrix.data) * matrix.depth / kSparseGroup;
  const ByteCode code(matrix.weight_signed, matrix.weight_zero_point);
  thread_local std::vector<int16_t> weights;
  weights.assign(groups * kSparseGroup * cols + kSpare, 0);
  for (int64_t i = 0; i < groups * kept; ++i) {
    const std::byte* line = array.scratchpad(matrix.weight_address + i * matrix.weight_stride);
    int16_t* group = &weights[i / kept * kSparseGroup * cols];
    for (int64_t c = 0; c < cols; ++c) {
      const int64_t place = static_cast<int64_t>(line[cols + c / 4]) >> (c % 4 * 2) & 3;
      int16_t& weight = group[place * cols + c];
      weight = static_cast<int16_t>(weight + code.value(line[c]));
    }
  }
  array.add_product(matrix, weights.data());
}

void check_matmul_sparse(const Config& config, const Matrix& matrix) {
  if (matrix.channels != config.cols) {
    refuse("it has {} channels, but must have {}; batches take more", matrix.channels, config.cols);
  }
  if (matrix.depth % kSparseGroup != 0) {
    refuse("its depth is {}, which is no multiple of {}", matrix.depth, kSparseGroup);
  }
}

}  // namespace

const MatrixSemantics kMatmulSparse{
    .suits = [](const ProductFacts& product) { return product.sparse_weights; },
    .sparse = true,
    .check = check_matmul_sparse,
    .execute = add_sparse_product,
};

}  // namespace systola::isa
