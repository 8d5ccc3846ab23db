#include "compiler/npu/tile/panels.h"

#include <algorithm>

#include "compiler/passes/views.h"

namespace systola::npu {
namespace {

Layout matrix_of(const Layout& layout) {
  return {{layout.shape.end() - 2, layout.shape.end()},
          {layout.strides.end() - 2, layout.strides.end()},
          layout.offset};
}

// Without the axes that only repeat them.
isa::PackingStep byte_panels(const Operand& weights, int64_t cols) {
  Layout matrices = matrix_of(weights.layout);
  for (size_t d = weights.layout.shape.size() - 2; d-- > 0;) {
    if (weights.layout.shape[d] == 1 || weights.layout.strides[d] == 0) continue;
    matrices.shape.insert(matrices.shape.begin(), weights.layout.shape[d]);
    matrices.strides.insert(matrices.strides.begin(), weights.layout.strides[d]);
  }
  const int64_t channels = std::exchange(matrices.shape.back(), cols);
  matrices.shape.insert(matrices.shape.begin(), ceil_div(channels, cols));
  matrices.strides.insert(matrices.strides.begin(), cols * matrices.strides.back());
  isa::PackingStep step{matrices.shape, weights.zero_point.value};
  const auto add = [&](int64_t first, int64_t tiles, int64_t width) {
    if (tiles == 0 || width == 0) return;
    Dims origin(step.shape.size());
    Dims extent = step.shape;
    std::tie(origin.front(), extent.front(), extent.back()) = std::tuple(first, tiles, width);
    step.copies.push_back(
        {matrices.box(origin, extent), Layout::dense(step.shape).box(origin, extent)});
  };
  add(0, channels / cols, cols);
  add(channels / cols, 1, channels % cols);
  return step;
}

// From the model's groups to the hardware's, and padded to whole spans and tiles: all the codes,
// and after them each group's two rows of words.
isa::PackingStep whole_spans(const Dims& grouped, const isa::NibbleLines& lines, int64_t cols) {
  const int64_t groups = grouped[0];
  const int64_t group = grouped[1] - 2;
  const int64_t channels = grouped[2];
  const int64_t width = round_up(channels, cols);
  const int64_t depth = round_up(groups * group, lines.span_depth);
  const int64_t repeats = group / lines.group;
  const Layout source = Layout::dense(grouped);
  const Dims codes{groups, group, channels};
  const Dims words{groups, repeats, 2, channels};
  return {{depth + 2 * depth / lines.group, width},
          0,
          {{source.box({0, 2, 0}, codes), {codes, {group * width, width, 1}}},
           {{words, {source.strides[0], 0, channels, 1}},
            {words, {repeats * 2 * width, 2 * width, width, 1}, depth * width}}}};
}

isa::PackingStep nibble_panels(const Dims& padded, int64_t depth, const isa::NibbleLines& lines,
                               int64_t cols) {
  const int64_t width = padded[1];
  const int64_t tiles = width / cols;
  const int64_t spans = ceil_div(depth, lines.span_depth);
  const int64_t first_word = padded[0] / (lines.group + 2) * lines.group * width;
  const int64_t span_bytes = lines.span_lines * cols;
  isa::PackingStep step{{tiles, spans * lines.span_lines, cols}};
  const Dims words{tiles, spans, lines.word_lines, cols};
  step.copies.push_back({{words, {cols, lines.word_lines * width, width, 1}, first_word},
                         {words, {spans * span_bytes, span_bytes, cols, 1}}});
  for (const int64_t first : {int64_t{0}, lines.half}) {
    if (first >= lines.rows) break;
    const Dims codes{tiles, spans, lines.span_depth / lines.rows,
                     std::min(lines.half, lines.rows - first), cols};
    step.copies.push_back(
        {{codes, {cols, lines.span_depth * width, lines.rows * width, width, 1}, first * width},
         {codes,
          {spans * span_bytes, span_bytes, lines.half * cols, cols, 1},
          lines.word_lines * cols},
         first > 0});
  }
  return step;
}

}  // namespace

bool suits_nibbles(const isa::Config& config, const DramMap& dram, const Operand& weights) {
  const std::optional<int> source = dram.buffer(weights.buffer).nibbles;
  if (!source) return false;
  const Dims& grouped = dram.constant(*source)->type().shape;
  const Layout matrix = matrix_of(weights.layout);
  const isa::NibbleLines lines(config);
  return matrix.offset % config.cols == 0 && matrix.offset + matrix.shape[1] <= grouped[2] &&
         Layout{{matrix.shape[0], grouped[2]}, matrix.strides}.is_dense() &&
         (grouped[1] - 2) % lines.group == 0 && lines.count(matrix.shape[0]) < matrix.shape[0] &&
         2 * lines.span_lines * config.cols <= config.bank_bytes;
}

Operand add_panels(DramMap& dram, const Panels& panels, const Operand& weights,
                   const std::string& name) {
  int buffer = weights.buffer;
  isa::PackingStep step;
  int64_t first_tile = 0;
  if (panels.nibbles) {
    buffer = dram.buffer(buffer).nibbles.value();
    step = whole_spans(dram.constant(buffer)->type().shape, *panels.nibbles, panels.cols);
    buffer = dram.add_packed(name, buffer, step);
    step = nibble_panels(step.shape, weights.layout.shape.end()[-2], *panels.nibbles, panels.cols);
    first_tile = weights.layout.offset / panels.cols;
  } else {
    step = byte_panels(weights, panels.cols);
    if (panels.sparse_factor > 1) {
      buffer = dram.add_packed(name, buffer, step);
      step = isa::sparse_step(step.shape, weights.zero_point.value,
                              static_cast<int32_t>(isa::kSparseGroup / panels.sparse_factor));
    }
  }
  Layout layout = passes::without_repeats(weights.layout);
  layout.shape.insert(layout.shape.begin(), step.shape.front() - first_tile);
  std::ranges::copy(std::span(step.shape).last(2), layout.shape.end() - 2);
  layout = Layout::dense(layout.shape);
  layout.offset = first_tile * layout.strides.front();
  Dims shape = layout.shape;
  std::copy(weights.layout.shape.begin(), weights.layout.shape.end() - 2, shape.begin() + 1);
  return {dram.add_packed(name, buffer, step), weights.type, layout.broadcast(shape)};
}

}  // namespace systola::npu
