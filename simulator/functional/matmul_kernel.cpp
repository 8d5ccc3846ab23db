// Operands lose their zero points as they are widened to int16, and each multiply-add takes two
// depths at once. AVX2's u8 x i8 instruction would be quicker, but it saturates.
#include "simulator/functional/matmul_kernel.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "isa/semantics/semantics.h"
#include "simulator/functional/byte_kernel.h"
#include "simulator/functional/segments.h"

// A panel is two 256-bit vectors, and byte_kernel.cpp has AVX-512.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulator/functional/matmul_kernel.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace systola::sim::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kPanelChannels = 16;
constexpr int64_t kTileRows = 6;
// Packed weights stay in the L2 cache, and a tile of data in L1.
constexpr int64_t kBlockDepth = 512;
// `widen` writes whole vectors, so each row of data has room to overshoot.
constexpr int64_t kDataStride = kBlockDepth + 32;

using Words = hn::CappedTag<int32_t, 8>;

template <class D>
HWY_INLINE auto load_values(D d, const std::byte* source, isa::ByteCode code) {
  const hn::Rebind<uint8_t, D> bytes;
  const auto codes = hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(source));
  return hn::Sub(hn::PromoteTo(d, hn::Xor(codes, hn::Set(bytes, code.flip))),
                 hn::Set(d, code.offset));
}

// Reads and writes up to 15 elements beyond `count`.
HWY_INLINE void widen(const std::byte* source, isa::ByteCode code, int16_t* target, int64_t count) {
  const hn::CappedTag<int16_t, 16> d;
  for (int64_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreU(load_values(d, source + i, code), d, target + i);
  }
}

void pack_row(const isa::Window& window, isa::Point origin, const std::vector<Segment>& segments,
              isa::ByteCode code, const OnChipMemory& memory, int16_t* target) {
  for (const Segment& segment : segments) {
    const isa::Inside inside = inside_image(window, origin + segment.offset, segment.count);
    std::fill(target, target + inside.begin, int16_t{0});
    widen(memory.scratchpad(inside.address), code, target + inside.begin, inside.count());
    std::fill(target + inside.end, target + segment.count, int16_t{0});
    target += segment.count;
  }
}

// Packed weights are [panel][pair of depths][channel of the panel], two int16 to a word. An odd
// depth is paired with 0. Channels past the last hold anything, since their sums are dropped.
// `line(k, n)` gives a vector of weights from channel n on.
template <class Line>
HWY_INLINE void pack_lines(int64_t channels, int64_t depth, int32_t* target, Line line) {
  const Words d;
  for (int64_t n = 0; n < channels; n += kPanelChannels) {
    for (int64_t k = 0; k < depth; k += 2, target += kPanelChannels) {
      for (int64_t i = 0; i < kPanelChannels; i += hn::Lanes(d)) {
        const auto low = hn::And(line(k, n + i), hn::Set(d, 0xffff));
        const auto high = k + 1 < depth ? line(k + 1, n + i) : hn::Zero(d);
        hn::StoreU(hn::Or(low, hn::ShiftLeft<16>(high)), d, target + i);
      }
    }
  }
}

void pack_weights(const isa::Matrix& matrix, int64_t from, int64_t depth,
                  const OnChipMemory& memory, int32_t* target) {
  const isa::ByteCode code(matrix.weight_signed, matrix.weight_zero_point);
  const int64_t stride = matrix.weight_stride;
  const std::byte* first = memory.scratchpad(matrix.weight_address + from * stride);
  pack_lines(matrix.channels, depth, target, [=](int64_t k, int64_t n) HWY_ATTR {
    return load_values(Words(), first + k * stride + n, code);
  });
}

void pack_values(const int16_t* values, int64_t channels, int64_t depth, int32_t* target) {
  pack_lines(channels, depth, target, [=](int64_t k, int64_t n) HWY_ATTR {
    const hn::Rebind<int16_t, Words> halves;
    return hn::PromoteTo(Words(), hn::LoadU(halves, values + k * channels + n));
  });
}

void pack_transposed_weights(const isa::Matrix& matrix, int64_t from, int64_t depth,
                             const OnChipMemory& memory, int32_t* target) {
  const isa::ByteCode code(matrix.weight_signed, matrix.weight_zero_point);
  const int64_t pairs = ceil_div(depth, 2);
  int16_t line[kDataStride];
  for (int64_t n = 0; n < matrix.channels; ++n) {
    widen(memory.scratchpad(matrix.weight_address + n * matrix.weight_stride + from), code, line,
          depth);
    line[depth] = 0;
    int32_t* column = target + n / kPanelChannels * pairs * kPanelChannels + n % kPanelChannels;
    for (int64_t p = 0; p < pairs; ++p) std::memcpy(column + p * kPanelChannels, line + 2 * p, 4);
  }
}

// Sets `kRows` rows of `sums` to the product of as many rows of data with one panel. A block is
// too shallow for its sums to overflow.
template <int kRows>
void multiply_panel(const int16_t* data, const int32_t* panel, int64_t pairs, uint32_t* sums,
                    int64_t sums_stride) {
#if HWY_TARGET == HWY_SCALAR || HWY_HAVE_SCALABLE
  // One lane holds no pair, and vectors of unknown size cannot be kept in an array.
  for (int r = 0; r < kRows; ++r) {
    int32_t row[kPanelChannels] = {};
    for (int64_t p = 0; p < pairs; ++p) {
      const int16_t* a = data + r * kDataStride + 2 * p;
      const int32_t* b = panel + p * kPanelChannels;
      for (int64_t n = 0; n < kPanelChannels; ++n) {
        row[n] += a[0] * static_cast<int16_t>(b[n]) + a[1] * static_cast<int16_t>(b[n] >> 16);
      }
    }
    std::memcpy(sums + r * sums_stride, row, sizeof row);
  }
#else
  const Words d;
  const hn::Repartition<int16_t, Words> halves;
  constexpr int64_t kLanes = hn::MaxLanes(Words());
  for (int64_t n = 0; n < kPanelChannels; n += 2 * kLanes) {
    // Some targets split a pair's products between `main` and `spare`.
    hn::Vec<Words> main[kRows][2];
    hn::Vec<Words> spare[kRows][2];
    for (int r = 0; r < kRows; ++r) {
      main[r][0] = main[r][1] = spare[r][0] = spare[r][1] = hn::Zero(d);
    }
    for (int64_t p = 0; p < pairs; ++p) {
      const auto b0 = hn::BitCast(halves, hn::LoadU(d, panel + p * kPanelChannels + n));
      const auto b1 = hn::BitCast(halves, hn::LoadU(d, panel + p * kPanelChannels + n + kLanes));
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        int32_t pair = 0;
        std::memcpy(&pair, data + r * kDataStride + 2 * p, sizeof pair);
        const auto a = hn::BitCast(halves, hn::Set(d, pair));
        main[r][0] = hn::ReorderWidenMulAccumulate(d, a, b0, main[r][0], spare[r][0]);
        main[r][1] = hn::ReorderWidenMulAccumulate(d, a, b1, main[r][1], spare[r][1]);
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      auto* row = reinterpret_cast<int32_t*>(sums + r * sums_stride + n);
      hn::StoreU(hn::RearrangeToOddPlusEven(main[r][0], spare[r][0]), d, row);
      hn::StoreU(hn::RearrangeToOddPlusEven(main[r][1], spare[r][1]), d, row + kLanes);
    }
  }
#endif
}

void multiply_tile(int64_t rows, int64_t pairs, int64_t padded_channels, MatrixScratch& scratch) {
  constexpr decltype(&multiply_panel<1>) kByRows[kTileRows] = {
      multiply_panel<1>, multiply_panel<2>, multiply_panel<3>,
      multiply_panel<4>, multiply_panel<5>, multiply_panel<6>};
  for (int64_t n = 0; n < padded_channels; n += kPanelChannels) {
    kByRows[rows - 1](scratch.data.data(), scratch.weight_pairs.data() + n * pairs, pairs,
                      scratch.sums.data() + n, padded_channels);
  }
}

void add_row(const isa::Matrix& matrix, int64_t row, const uint32_t* sums, OnChipMemory& memory) {
  const hn::RebindToUnsigned<Words> d;
  const int64_t lanes = hn::Lanes(d);
  const int64_t cols = memory.cols();
  const int64_t channels = matrix.channels;
  const int64_t tile_rows = count_positions(matrix.data);
  row += matrix.accumulator_row;
  for (int64_t n = 0; n < channels; n += cols, row += tile_rows) {
    uint32_t* target = memory.accumulator(row);
    const int64_t count = std::min(cols, channels - n);
    int64_t i = 0;
    for (; i + lanes <= count; i += lanes) {
      hn::StoreU(hn::Add(hn::LoadU(d, target + i), hn::LoadU(d, sums + n + i)), d, target + i);
    }
    for (; i < count; ++i) target[i] += sums[n + i];
  }
}

template <class T>
void grow(std::vector<T>& buffer, int64_t count) {
  if (std::ssize(buffer) < count) buffer.resize(count);
}

void add_matmul(const isa::Matrix& matrix, WeightSource weights, OnChipMemory& memory,
                MatrixScratch& scratch) {
  const isa::Window& window = matrix.data;
  const isa::ByteCode code(matrix.data_signed, matrix.data_zero_point);
  const int64_t total_depth = count_taps(window) * matrix.depth;
  const int64_t padded_channels = round_up(matrix.channels, kPanelChannels);
  grow(scratch.data, kTileRows * kDataStride);
  grow(scratch.weight_pairs, ceil_div(std::min(total_depth, kBlockDepth), 2) * padded_channels);
  grow(scratch.sums, kTileRows * padded_channels);

  std::vector<Segment> segments;
  for (int64_t from = 0; from < total_depth; from += kBlockDepth) {
    const int64_t depth = std::min(kBlockDepth, total_depth - from);
    find_segments(matrix, from, depth, segments);
    int32_t* pairs = scratch.weight_pairs.data();
    if (weights.values != nullptr) {
      pack_values(weights.values + from * matrix.channels, matrix.channels, depth, pairs);
    } else {
      (weights.transposed ? pack_transposed_weights : pack_weights)(matrix, from, depth, memory,
                                                                    pairs);
    }
    isa::GridCursor at;
    for (int64_t row = 0; row < count_positions(window); row += kTileRows) {
      const int64_t rows = std::min(kTileRows, count_positions(window) - row);
      for (int64_t r = 0; r < rows; ++r, at.advance(window.out_width)) {
        pack_row(window, position_origin(window, at.y, at.x), segments, code, memory,
                 scratch.data.data() + r * kDataStride);
      }
      multiply_tile(rows, ceil_div(depth, 2), padded_channels, scratch);
      for (int64_t r = 0; r < rows; ++r) {
        add_row(matrix, row + r, scratch.sums.data() + r * padded_channels, memory);
      }
    }
  }
}

std::string_view target_name() {
  return HWY_TARGET == HWY_BASELINE_SCALAR ? "portable" : hwy::TargetName(HWY_TARGET);
}

}  // namespace
}  // namespace systola::sim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systola::sim {

HWY_EXPORT(add_matmul);
HWY_EXPORT(target_name);

bool& uses_byte_kernel() {
  static bool uses = has_byte_kernel();
  return uses;
}

void add_matmul(const isa::Matrix& matrix, WeightSource weights, OnChipMemory& memory,
                MatrixScratch& scratch) {
  if (weights.values == nullptr && uses_byte_kernel())
    return add_byte_matmul(matrix, weights.transposed, memory, scratch);
  HWY_DYNAMIC_DISPATCH(add_matmul)(matrix, weights, memory, scratch);
}

std::string_view matmul_target_name() {
  return uses_byte_kernel() ? "AVX-512 VNNI" : HWY_DYNAMIC_DISPATCH(target_name)();
}

}  // namespace systola::sim
#endif
