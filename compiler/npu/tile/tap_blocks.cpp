#include "compiler/npu/tile/tap_blocks.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "isa/semantics/depthwise.h"

namespace systola::npu {
namespace {

// How many taps on is the one that reads what the next position reads. If there is none, all.
int64_t tap_spacing(const Nest& nest, int axis) {
  const graph::WindowAxis& window = nest.window[axis];
  if (nest.shape()[axis] == 1) return 1;
  return window.stride % window.dilation == 0 ? window.stride / window.dilation : window.size;
}

struct TapRun {
  int64_t first = 0;
  int64_t count = 1;
};

std::vector<TapRun> tap_runs(int64_t taps, int64_t spacing, int64_t most) {
  std::vector<TapRun> runs;
  for (int64_t phase = 0; phase < std::min(spacing, taps); ++phase) {
    for (int64_t first = phase; first < taps; first += most * spacing) {
      runs.push_back({first, std::min(most, ceil_div(taps - first, spacing))});
    }
  }
  return runs;
}

}  // namespace

int64_t count_tap_blocks(const Target& target, const Nest& nest) {
  const auto runs = [&](int axis, int64_t most) {
    return std::ssize(tap_runs(nest.window[axis].size, tap_spacing(nest, axis), most));
  };
  return runs(nest.rank() - 3, target.config.depthwise_taps_y) *
         runs(nest.rank() - 2, target.config.depthwise_taps_x);
}

std::vector<isa::Instruction> tap_blocks(const Target& target, const Nest& nest,
                                         const isa::Instruction& whole) {
  const isa::Config& config = target.config;
  const auto& all = std::get<isa::Matrix>(whole.fields);
  const isa::Window& window = all.data;
  const int64_t down = tap_spacing(nest, nest.rank() - 3);
  const int64_t across = tap_spacing(nest, nest.rank() - 2);
  // Lines of weights from a tap to the next of its block.
  const int64_t tap_lines = across < window.taps_x ? across : 1;
  const int64_t row_lines = down * window.taps_x;
  const bool joins_rows =
      window.out_width <= config.depthwise_width && row_lines % tap_lines == 0 &&
      row_lines / tap_lines <= std::min(isa::kLongestTapRow, target.limits.count);

  std::vector<isa::Instruction> blocks;
  for (const TapRun& y : tap_runs(window.taps_y, down, joins_rows ? config.depthwise_taps_y : 1)) {
    for (const TapRun& x : tap_runs(window.taps_x, across, config.depthwise_taps_x)) {
      auto& block = std::get<isa::Matrix>(blocks.emplace_back(whole).fields);
      block.accumulate |= blocks.size() > 1;
      block.data.y_origin += y.first * window.ky_step;
      block.data.x_origin += x.first * window.kx_step;
      block.data.taps_y = y.count;
      block.data.taps_x = x.count;
      block.data.ky_step *= y.count > 1 ? down : 0;
      block.data.kx_step *= x.count > 1 ? across : 0;
      block.weight_address += (y.first * window.taps_x + x.first) * all.weight_stride;
      block.weight_stride *= tap_lines;
      block.depth = y.count > 1 ? row_lines / tap_lines : 1;
    }
  }
  return blocks;
}

}  // namespace systola::npu
