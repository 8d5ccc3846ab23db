// Neighbouring pixels of a result lie side by side, so several can count as one with more channels.
// Its window covers all of theirs, and each has zeros in the weights of the others' taps:
//
//   8 channels from 8, on a 16 x 16 array:  a pixel a cycle   ->   two
#include <algorithm>

#include "compiler/npu/lower/nest.h"
#include "compiler/npu/rewrite/rewrites.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

constexpr int64_t kMostFolded = 16;

bool joins_pixels(const Layout& layout) {
  return layout.strides.back() == 1 && layout.strides.end()[-2] == layout.shape.back();
}

bool is_scalar(const Layout& layout) {
  return layout.strides.back() == 0 && layout.strides.end()[-2] == 0;
}

bool is_constant_by_channel(const KernelList& list, const Operand& side) {
  const Layout& layout = side.layout;
  for (size_t d = 0; d + 1 < layout.shape.size(); ++d) {
    if (layout.shape[d] > 1 && layout.strides[d] != 0) return false;
  }
  return list.buffers[side.buffer].constant.has_value();
}

// With the time that its weights take to load, and that each accumulator bank takes to turn round.
double folded_cycles(const Target& target, const Nest& nest, int64_t pixels) {
  const isa::Config& config = target.config;
  const int x = nest.rank() - 2;
  int64_t tap_rows = 1;
  for (int d = 0; d < x; ++d) tap_rows *= nest.window[d].size;
  const int64_t depth =
      reach(nest.window[x], pixels, nest.window[x].size) * nest.source->layout.shape.back();
  const int64_t channels = pixels * nest.shape().back();
  const int64_t positions = element_count(nest.shape()) / channels;
  const int64_t passes = tap_rows * ceil_div(depth, config.rows) * ceil_div(channels, config.cols);
  const int64_t banks =
      ceil_div(positions * ceil_div(channels, config.cols), config.accumulator_bank_rows);
  return static_cast<double>(banks * (config.rows + config.cols)) +
         static_cast<double>(std::max(passes, ceil_div(channels, config.lanes))) *
             static_cast<double>(std::max(positions, config.rows)) +
         target.run_cycles(tap_rows, depth * channels, true);
}

int64_t best_fold(const Target& target, const Nest& nest) {
  int64_t best = 1;
  double least = folded_cycles(target, nest, 1);
  const int64_t most = std::min(kMostFolded, 2 * target.config.cols / nest.shape().back());
  for (int64_t pixels = 2; pixels <= most; ++pixels) {
    const double cycles = folded_cycles(target, nest, pixels);
    if (nest.shape().end()[-2] % pixels == 0 && cycles < 0.85 * least)
      std::tie(best, least) = std::pair(pixels, cycles);
  }
  return best;
}

void fold_layout(Layout& layout, int64_t pixels) {
  layout.shape.end()[-2] /= pixels;
  layout.strides.end()[-2] *= pixels;
  layout.shape.back() *= pixels;
}

void fold_side(Operand& side, int64_t pixels, const KernelList& list, Edit& edit) {
  Layout& layout = side.layout;
  if (!joins_pixels(layout) && !is_scalar(layout)) {
    const Dims shape{pixels, layout.shape.back()};
    side.buffer = edit.add_packed(
        list, side.buffer,
        {shape, 0, {{{shape, {0, layout.strides.back()}, layout.offset}, Layout::dense(shape)}}});
    layout = {layout.shape, Dims(layout.shape.size(), 0)};
    layout.strides.back() = 1;
  }
  fold_layout(layout, pixels);
}

void fold_weights(Nest& nest, int64_t pixels, const KernelList& list, Edit& edit) {
  const int x = nest.rank() - 2;
  Operand& weights = *nest.weights;
  graph::WindowAxis& window = nest.window[x];
  Layout own = weights.layout;
  for (int d = 0; d <= x; ++d) own.shape[d] = nest.window[d].size;
  isa::PackingStep step{own.shape, weights.zero_point.value};
  window.size = step.shape[x] = reach(window, pixels, window.size);
  step.shape.back() *= pixels;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    Dims origin(own.shape.size(), 0);
    origin[x] = pixel * window.stride;
    origin.back() = pixel * own.shape.back();
    step.copies.push_back({own, Layout::dense(step.shape).box(origin, own.shape)});
  }
  window.stride *= pixels;
  Dims shape = step.shape;
  std::copy_n(weights.layout.shape.begin(), x, shape.begin());
  weights.buffer = edit.add_packed(list, weights.buffer, step);
  weights.layout = Layout::dense(step.shape).broadcast(shape);
}

}  // namespace

std::optional<Edit> fold_pixels(const Target& target, KernelList& list, int64_t k) {
  const auto* product = std::get_if<MatrixKernel>(&list.kernels[k].work);
  if (product == nullptr || product->groups > 1) return std::nullopt;
  const Nest& old = product->nest;
  const Buffer& weights = list.buffers[old.weights->buffer];
  const auto can_fold = [&](const Operand& side) {
    return joins_pixels(side.layout) || is_scalar(side.layout) ||
           is_constant_by_channel(list, side);
  };
  for (int d = 0; d + 1 < old.rank(); ++d) {
    if (varies_weights(old, d) && old.weights->layout.shape[d] > 1) return std::nullopt;
  }
  if (!weights.constant || weights.nibbles || !old.arguments.empty() ||
      target.config.data_alignment_bytes > 1 || old.window.end()[-2].dilation != 1 ||
      !joins_pixels(old.result().layout) || !joins_pixels(old.source->layout) ||
      !std::ranges::all_of(old.sides, can_fold) || (product->bias && !can_fold(*product->bias))) {
    return std::nullopt;
  }
  const int64_t pixels = best_fold(target, old);
  if (pixels == 1) return std::nullopt;

  Edit edit{{k, k + 1}, {list.kernels[k]}};
  auto& folded = std::get<MatrixKernel>(edit.kernels.front().work);
  fold_weights(folded.nest, pixels, list, edit);
  for (Operand& side : folded.nest.sides) fold_side(side, pixels, list, edit);
  if (folded.bias) fold_side(*folded.bias, pixels, list, edit);
  fold_layout(folded.nest.results.front().place.layout, pixels);
  return edit;
}

}  // namespace systola::npu
