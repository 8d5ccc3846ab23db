// A product's depth is its taps' depths end to end. The kernels take it a block at a time.
#pragma once

#include <algorithm>
#include <vector>

#include "isa/instruction.h"
#include "isa/semantics/window.h"

namespace systola::sim {

// The part of one tap that falls in a block of the flattened taps x depth axis.
struct Segment {
  isa::Point offset;
  int64_t count = 0;
};

inline void find_segments(const isa::Matrix& matrix, int64_t from, int64_t depth,
                          std::vector<Segment>& segments) {
  segments.clear();
  for (int64_t k = from; k < from + depth; k += segments.back().count) {
    const int64_t tap = k / matrix.depth;
    const int64_t skipped = k % matrix.depth;
    const isa::Point offset =
        tap_offset(matrix.data, tap / matrix.data.taps_x, tap % matrix.data.taps_x);
    segments.push_back(
        {offset + isa::Point{0, skipped}, std::min(matrix.depth - skipped, from + depth - k)});
  }
}

}  // namespace systola::sim
