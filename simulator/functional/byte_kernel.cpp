// Data becomes unsigned and weights signed. Sums of each then make up for the other's zero point.
#include "simulator/functional/byte_kernel.h"

#include "core/error.h"

#ifdef __x86_64__
#include <immintrin.h>

#include <cstring>
#include <memory>

#include "core/arithmetic.h"
#include "isa/semantics/semantics.h"
#include "simulator/functional/segments.h"

#define SYSTOLA_VNNI __attribute__((target("avx512bw,avx512vl,avx512vnni,bmi2")))

// NOLINTBEGIN(portability-simd-intrinsics)
namespace systola::sim {
namespace {

constexpr int64_t kVectorBytes = 64;
constexpr int64_t kVectorSums = 16;
constexpr int kBandRows = 12;
constexpr int64_t kMostBytesDepth = 1024;
constexpr int64_t kBandStride = kMostBytesDepth + kVectorBytes;

SYSTOLA_VNNI __mmask64 first_lanes(int64_t count) {
  return _bzhi_u64(~uint64_t{0}, std::min(count, kVectorBytes));
}

// One block of the depth.
class ByteProduct {
 public:
  ByteProduct(const isa::Matrix& matrix, int64_t from, OnChipMemory& memory, MatrixScratch& scratch)
      : matrix_(matrix),
        memory_(memory),
        data_code_(matrix.data_signed, matrix.data_zero_point),
        weight_code_(matrix.weight_signed, matrix.weight_zero_point),
        from_(from),
        depth_(std::min(kMostBytesDepth, count_taps(matrix.data) * matrix.depth - from)),
        steps_(ceil_div(depth_, 4)),
        vectors_(ceil_div(matrix.channels, kVectorSums)) {
    find_segments(matrix, from, depth_, segments_);
    const int64_t vectors = vectors_ * (steps_ + 1 + kBandRows);
    size_t size = (vectors + 1) * kVectorBytes + kBandRows * kBandStride;
    if (scratch.bytes.size() < size) scratch.bytes.resize(size);
    void* start = scratch.bytes.data();
    weights_ = static_cast<__m512i*>(std::align(kVectorBytes, 1, start, size));
    column_terms_ = weights_ + vectors_ * steps_;
    sums_ = column_terms_ + vectors_;
    band_ = reinterpret_cast<std::byte*>(weights_ + vectors);
  }

  SYSTOLA_VNNI void add(bool transposed) {
    transposed ? pack_transposed() : pack();
    find_column_terms();
    const isa::Window& window = matrix_.data;
    const int64_t all_rows = count_positions(window);
    isa::GridCursor at;
    for (int64_t row = 0; row < all_rows; row += kBandRows) {
      const int64_t rows = std::min<int64_t>(kBandRows, all_rows - row);
      for (int64_t r = 0; r < rows; ++r, at.advance(window.out_width))
        copy_row(position_origin(window, at.y, at.x), band_ + r * kBandStride);
      multiply_band(rows);
      add_band(row, rows, all_rows);
    }
  }

 private:
  char weight_flip() const { return static_cast<char>(weight_code_.flip ^ 0x80); }

  // As [vector][step][channel][4 depths]. Channels past the last hold anything, and depths 0.
  SYSTOLA_VNNI void pack() {
    const int64_t stride = matrix_.weight_stride;
    const std::byte* first = memory_.scratchpad(matrix_.weight_address + from_ * stride);
    const __m512i flip = _mm512_set1_epi8(weight_flip());
    for (int64_t v = 0; v < vectors_; ++v) {
      for (int64_t step = 0; step < steps_; ++step) {
        const int64_t count = std::min<int64_t>(depth_ - 4 * step, 4);
        __m512i words = _mm512_setzero_si512();
        for (int64_t k = count; k-- > 0;) {
          const auto* line =
              reinterpret_cast<const __m128i*>(first + (4 * step + k) * stride + v * kVectorSums);
          words = _mm512_slli_epi32(words, 8) | _mm512_cvtepu8_epi32(_mm_loadu_si128(line));
        }
        weights_[v * steps_ + step] = words ^ _mm512_srli_epi32(flip, 32 - 8 * count);
      }
    }
  }

  SYSTOLA_VNNI void pack_transposed() {
    const uint32_t flip = 0x01010101U * static_cast<uint8_t>(weight_flip());
    for (int64_t n = 0; n < matrix_.channels; ++n) {
      const std::byte* line =
          memory_.scratchpad(matrix_.weight_address + n * matrix_.weight_stride + from_);
      auto* column =
          reinterpret_cast<uint32_t*>(weights_ + n / kVectorSums * steps_) + n % kVectorSums;
      for (int64_t step = 0; step < steps_; ++step) {
        uint32_t word = 0;
        std::memcpy(&word, line + 4 * step, sizeof word);
        column[step * kVectorSums] =
            _bzhi_u32(word ^ flip, 8 * std::min<int64_t>(depth_ - 4 * step, 4));
      }
    }
  }

  int32_t weight_zero_point() const { return weight_code_.offset - 128; }

  SYSTOLA_VNNI void find_column_terms() {
    for (int64_t v = 0; v < vectors_; ++v) {
      __m512i sum = _mm512_set1_epi32(static_cast<int32_t>(-depth_ * weight_zero_point()));
      for (int64_t step = 0; step < steps_ && data_code_.offset != 0; ++step)
        sum = _mm512_dpbusd_epi32(sum, _mm512_set1_epi8(1), weights_[v * steps_ + step]);
      column_terms_[v] = _mm512_mullo_epi32(sum, _mm512_set1_epi32(-data_code_.offset));
    }
  }

  // It may write a vector beyond the row.
  SYSTOLA_VNNI void copy_row(isa::Point origin, std::byte* target) const {
    const __m512i flip = _mm512_set1_epi8(static_cast<char>(data_code_.flip));
    const auto padding = static_cast<std::byte>(data_code_.offset);
    for (const Segment& segment : segments_) {
      const isa::Inside inside = inside_image(matrix_.data, origin + segment.offset, segment.count);
      std::fill(target, target + inside.begin, padding);
      const std::byte* source = memory_.scratchpad(inside.address);
      for (int64_t i = 0; i < inside.count(); i += kVectorBytes)
        _mm512_storeu_si512(target + inside.begin + i, _mm512_loadu_si512(source + i) ^ flip);
      std::fill(target + inside.end, target + segment.count, padding);
      target += segment.count;
    }
  }

  template <int kRows, int kVectors>
  SYSTOLA_VNNI void multiply_tile(int64_t row, int64_t vector) {
    __m512i sums[kRows][kVectors];
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = column_terms_[vector + i % kVectors];
    const __m512i* weights = weights_ + vector * steps_;
    const std::byte* data = band_ + row * kBandStride;
    for (int64_t step = 0, steps = steps_; step < steps; ++step) {
#pragma GCC unroll 12
      for (int r = 0; r < kRows; ++r) {
        int32_t word = 0;
        std::memcpy(&word, data + r * kBandStride + 4 * step, sizeof word);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums[r][v] =
              _mm512_dpbusd_epi32(sums[r][v], _mm512_set1_epi32(word), weights[v * steps + step]);
      }
    }
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i)
      sums_[(row + i / kVectors) * vectors_ + vector + i % kVectors] =
          sums[i / kVectors][i % kVectors];
  }

  // Rows past the band's last give sums that nobody reads.
  SYSTOLA_VNNI void multiply_band(int64_t rows) {
    constexpr int kFewRows = 4;
    int64_t v = 0;
    for (; v + 4 <= vectors_; v += 4) {
      for (int64_t r = 0; r < rows; r += kFewRows) multiply_tile<kFewRows, 4>(r, v);
    }
    for (; v < vectors_; ++v)
      rows > kFewRows ? multiply_tile<kBandRows, 1>(0, v) : multiply_tile<kFewRows, 1>(0, v);
  }

  SYSTOLA_VNNI int32_t row_term(int64_t row) const {
    if (weight_zero_point() == 0) return 0;
    __m512i sum = _mm512_setzero_si512();
    for (int64_t i = 0; i < depth_; i += kVectorBytes) {
      const __m512i bytes =
          _mm512_maskz_loadu_epi8(first_lanes(depth_ - i), band_ + row * kBandStride + i);
      sum = _mm512_dpbusd_epi32(sum, bytes, _mm512_set1_epi8(1));
    }
    return -weight_zero_point() * _mm512_reduce_add_epi32(sum);
  }

  SYSTOLA_VNNI void add_band(int64_t first_row, int64_t rows, int64_t all_rows) {
    const int64_t cols = memory_.cols();
    const int64_t channels = matrix_.channels;
    for (int64_t r = 0; r < rows; ++r) {
      const __m512i term = _mm512_set1_epi32(row_term(r));
      const auto* sums = reinterpret_cast<const uint32_t*>(sums_ + r * vectors_);
      uint32_t* target = memory_.accumulator(matrix_.accumulator_row + first_row + r);
      for (int64_t n = 0; n < channels; n += cols, target += all_rows * cols) {
        for (int64_t i = 0, count = std::min(cols, channels - n); i < count; i += kVectorSums) {
          const auto lanes = static_cast<__mmask16>(first_lanes(count - i));
          const __m512i own = _mm512_add_epi32(_mm512_maskz_loadu_epi32(lanes, sums + n + i), term);
          _mm512_mask_storeu_epi32(
              target + i, lanes,
              _mm512_add_epi32(_mm512_maskz_loadu_epi32(lanes, target + i), own));
        }
      }
    }
  }

  const isa::Matrix& matrix_;
  OnChipMemory& memory_;
  const isa::ByteCode data_code_;
  const isa::ByteCode weight_code_;
  const int64_t from_;
  const int64_t depth_;
  const int64_t steps_;
  const int64_t vectors_;  // across the channels
  std::vector<Segment> segments_;
  __m512i* weights_ = nullptr;
  __m512i* column_terms_ = nullptr;
  __m512i* sums_ = nullptr;  // [row][vector]
  std::byte* band_ = nullptr;
};

}  // namespace
// NOLINTEND(portability-simd-intrinsics)

bool has_byte_kernel() {
  return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vl");
}

void add_byte_matmul(const isa::Matrix& matrix, bool transposed, OnChipMemory& memory,
                     MatrixScratch& scratch) {
  for (int64_t from = 0; from < count_taps(matrix.data) * matrix.depth; from += kMostBytesDepth)
    ByteProduct(matrix, from, memory, scratch).add(transposed);
}

}  // namespace systola::sim
#else
namespace systola::sim {

bool has_byte_kernel() {
  return false;
}

void add_byte_matmul(const isa::Matrix&, bool, OnChipMemory&, MatrixScratch&) {
  throw InternalError("this processor has no byte kernel");
}

}  // namespace systola::sim
#endif
