// The 4-bit weights of `matmul4`, as npu.yaml describes them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/arithmetic.h"
#include "isa/config/config.h"

namespace systola::isa {

// A group's word has its zero point in these low bits, and its factor above them.
constexpr int kZeroPointBits = 4;
constexpr int kFactorFractionBits = 7;

// A tile of channels is a series of spans. Each is the words of its groups, and then its codes.
struct NibbleLines {
  explicit NibbleLines(const Config& config)
      : rows(config.rows),
        group(config.weight_group),
        half(std::max<int64_t>(ceil_div(rows, 2), 2)),
        span_depth(std::max(rows, group)),
        word_lines(2 * span_depth / group),
        span_lines(word_lines + span_depth / rows * half) {}

  // For this depth of one tile of channels.
  int64_t count(int64_t depth) const {
    return ceil_div(depth, span_depth) * word_lines + ceil_div(depth, rows) * half;
  }

  int64_t rows;
  int64_t group;
  int64_t half;  // lines of codes for the array's rows
  int64_t span_depth;
  int64_t word_lines;
  int64_t span_lines;
};

}  // namespace systola::isa
