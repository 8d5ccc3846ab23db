#include "compiler/npu/lower/nest.h"

#include <algorithm>
#include <numeric>

#include "compiler/passes/views.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

using graph::WindowAxis;

std::vector<Layout*> layouts_of(Nest& nest) {
  std::vector<Layout*> all;
  for (Result& result : nest.results) all.push_back(&result.place.layout);
  for (Operand& side : nest.sides) all.push_back(&side.layout);
  if (nest.source) all.push_back(&nest.source->layout);
  if (nest.weights) all.push_back(&nest.weights->layout);
  return all;
}

void insert_axis(Nest& nest, int axis) {
  for (Layout* layout : layouts_of(nest)) {
    layout->shape.insert(layout->shape.begin() + axis, 1);
    layout->strides.insert(layout->strides.begin() + axis, 0);
  }
  nest.window.insert(nest.window.begin() + axis, WindowAxis{});
  if (!nest.arguments.empty()) nest.arguments.insert(nest.arguments.begin() + axis, std::nullopt);
}

void erase_axis(Nest& nest, int axis) {
  for (Layout* layout : layouts_of(nest)) {
    layout->shape.erase(layout->shape.begin() + axis);
    layout->strides.erase(layout->strides.begin() + axis);
  }
  nest.window.erase(nest.window.begin() + axis);
  if (!nest.arguments.empty()) nest.arguments.erase(nest.arguments.begin() + axis);
}

void permute_axes(Nest& nest, const Dims& order) {
  for (Layout* layout : layouts_of(nest)) *layout = layout->permuted(order);
  nest.window = passes::permute(nest.window, order);
  if (!nest.arguments.empty()) nest.arguments = passes::permute(nest.arguments, order);
}

bool is_whole(const Nest& nest, int axis) {
  return nest.source && nest.shape()[axis] == 1 && !is_plain(nest, axis) &&
         nest.window[axis] == WindowAxis{.size = nest.source->layout.shape[axis]};
}

// A window of one tap without padding is a strided view, which loads only what it needs.
void simplify_window(Nest& nest, int axis) {
  WindowAxis& window = nest.window[axis];
  Layout& source = nest.source->layout;
  const int64_t outputs = nest.shape()[axis];
  if (outputs == 1) window.stride = 1;
  if (window.size > 1) return;
  window.dilation = 1;
  if (window.pad_before != 0 || (outputs - 1) * window.stride >= source.shape[axis]) return;
  source.shape[axis] = outputs;
  source.strides[axis] *= window.stride;
  window = {};
  if (nest.weights && nest.weights->layout.shape[axis] != outputs) {
    nest.weights->layout.shape[axis] = outputs;
    nest.weights->layout.strides[axis] = 0;
  }
}

// Joins `axis` and the next, if every layout steps through them as through one.
bool merge_with_next(Nest& nest, int axis) {
  if (nest.argument(axis) || nest.argument(axis + 1)) return false;
  const bool whole = !nest.weights && is_whole(nest, axis) && is_whole(nest, axis + 1);
  if (!whole && !(is_plain(nest, axis) && is_plain(nest, axis + 1))) return false;
  const std::vector<Layout*> layouts = layouts_of(nest);
  for (const Layout* layout : layouts) {
    const int64_t inner = layout->shape[axis + 1];
    if (inner > 1 && layout->strides[axis] != layout->strides[axis + 1] * inner) return false;
  }
  for (Layout* layout : layouts) layout->shape[axis + 1] *= layout->shape[axis];
  nest.window[axis + 1].size *= nest.window[axis].size;
  erase_axis(nest, axis);
  return true;
}

// These two leave the last `kept` axes alone.
void drop_unit_axes(Nest& nest, int kept) {
  for (int d = nest.rank() - kept; d-- > 0;) {
    if (nest.source) simplify_window(nest, d);
    if (nest.shape()[d] == 1 && is_plain(nest, d)) erase_axis(nest, d);
  }
}

void merge_axes(Nest& nest, int kept) {
  for (int d = nest.rank() - kept - 1; d-- > 0;) merge_with_next(nest, d);
}

// An instruction numbers its positions by the width that it has at run time, and the scratchpad's
// rows are laid out beforehand. So a tile that is cut short across has one line.
void isolate_cut_x(Nest& nest) {
  if (nest.argument(nest.rank() - 2) && nest.shape().end()[-3] > 1) {
    insert_axis(nest, nest.rank() - 2);
  }
}

// The source positions that some outputs read through some taps.
struct Span {
  int64_t first = 0;
  int64_t count = 1;
  int64_t origin = 0;  // of the first output's first tap, from `first`
  bool is_padding = false;
};

Span span_of(const Nest& nest, int axis, const Box& outputs, const Box& taps) {
  const WindowAxis& window = nest.window[axis];
  const int64_t begin = outputs.origin[axis] * window.stride + taps.origin[axis] * window.dilation -
                        window.pad_before;
  const int64_t first = std::max<int64_t>(begin, 0);
  const int64_t end = std::min(begin + reach(window, outputs.extent[axis], taps.extent[axis]),
                               nest.source->layout.shape[axis]);
  if (first >= end) return {.is_padding = true};
  return {first, end - first, begin - first};
}

}  // namespace

int64_t reach(const WindowAxis& window, int64_t outputs, int64_t taps) {
  return (outputs - 1) * window.stride + (taps - 1) * window.dilation + 1;
}

int64_t pixel_stride(const Operand& source, int64_t channels) {
  return source.layout.shape.end()[-2] > 1 ? source.layout.strides.end()[-2] : channels;
}

bool is_plain(const Nest& nest, int axis) {
  return !nest.source || (nest.window[axis] == WindowAxis{} &&
                          nest.source->layout.shape[axis] == nest.shape()[axis]);
}

bool varies_weights(const Nest& nest, int axis) {
  return is_plain(nest, axis) && nest.shape()[axis] > 1 && nest.weights->layout.strides[axis] != 0;
}

void split_axis(Nest& nest, int axis, int64_t inner) {
  insert_axis(nest, axis + 1);
  for (Layout* layout : layouts_of(nest)) {
    layout->shape[axis] /= inner;
    layout->shape[axis + 1] = inner;
    layout->strides[axis + 1] = layout->strides[axis];
    layout->strides[axis] *= inner;
  }
}

void shape_for_matrix(Nest& nest) {
  drop_unit_axes(nest, 1);
  merge_axes(nest, 1);
  if (nest.rank() < 2 || varies_weights(nest, nest.rank() - 2)) insert_axis(nest, nest.rank() - 1);
  if (nest.rank() < 3 || varies_weights(nest, nest.rank() - 3)) insert_axis(nest, nest.rank() - 2);
  isolate_cut_x(nest);
}

void shape_for_vector(Nest& nest) {
  if (!nest.row_reductions.empty()) {
    drop_unit_axes(nest, 1);
    merge_axes(nest, 1);
    while (nest.rank() < 3) insert_axis(nest, 0);
    return isolate_cut_x(nest);
  }
  drop_unit_axes(nest, 0);
  const Dims strides = nest.source ? nest.source->layout.strides : nest.result().layout.strides;
  Dims order(nest.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](auto d) { return std::abs(strides[d]); });

  // Plain axes go outermost, so that y and x are left for the windows.
  const auto plain = [&](auto d) { return is_plain(nest, static_cast<int>(d)); };
  auto channels = std::find_if(order.rbegin(), order.rend(), plain);
  if (!order.empty() && is_whole(nest, static_cast<int>(order.back()))) channels = order.rbegin();
  const bool has_channels = channels != order.rend();
  if (has_channels) std::rotate(channels.base() - 1, channels.base(), order.end());
  std::stable_partition(order.begin(), order.end() - (has_channels ? 1 : 0), plain);
  permute_axes(nest, order);
  merge_axes(nest, 0);
  if (!has_channels) insert_axis(nest, nest.rank());
  while (nest.rank() < 3) insert_axis(nest, 0);
  isolate_cut_x(nest);
  for (int d = 0; d + 1 < nest.rank(); ++d) {
    if (nest.argument(d) && !is_plain(nest, d)) refuse("it reduces a sequence that lies apart");
  }
}

Dims TileSize::dims(int rank) const {
  Dims all(rank - 3, 1);
  all.insert(all.end(), {y, x, channels});
  return all;
}

int64_t count_parts(const TileSize& tile, const TileSize& part) {
  return ceil_div(tile.y, part.y) * ceil_div(tile.x, part.x) *
         ceil_div(tile.channels, part.channels);
}

TileSize Box::size() const {
  return {extent.end()[-3], extent.end()[-2], extent.back()};
}

std::vector<Box> cut(const Box& whole, const Dims& tile) {
  std::vector<Box> boxes;
  Dims counts(tile.size());
  for (size_t d = 0; d < tile.size(); ++d) counts[d] = (whole.extent[d] + tile[d] - 1) / tile[d];
  Dims index(tile.size(), 0);
  do {
    Box& box = boxes.emplace_back(whole);
    for (size_t d = 0; d < tile.size(); ++d) {
      box.origin[d] += index[d] * tile[d];
      box.extent[d] = std::min(tile[d], whole.extent[d] - index[d] * tile[d]);
    }
  } while (advance(index, counts));
  return boxes;
}

double count_boxes(const Dims& shape, const Dims& tile) {
  double count = 1;
  for (size_t d = 0; d < shape.size(); ++d)
    count *= static_cast<double>(ceil_div(shape[d], tile[d]));
  return count;
}

Box box_around(Box a, const Box& b) {
  for (size_t d = 0; d < a.origin.size(); ++d) {
    const int64_t end = std::max(a.origin[d] + a.extent[d], b.origin[d] + b.extent[d]);
    a.origin[d] = std::min(a.origin[d], b.origin[d]);
    a.extent[d] = end - a.origin[d];
  }
  return a;
}

Box box_of(const Dims& shape) {
  return {Dims(shape.size(), 0), shape};
}

Patch patch_for(const Nest& nest, const Box& outputs, const Box& taps) {
  const int y = nest.rank() - 3;
  const int x = y + 1;
  Box box = taps;
  Dims origins;
  bool is_padding = false;
  for (int d = 0; d <= x; ++d) {
    const Span span = span_of(nest, d, outputs, taps);
    box.origin[d] = span.first;
    box.extent[d] = span.count;
    origins.push_back(span.origin);
    is_padding |= span.is_padding;
  }
  const Operand& source = *nest.source;
  const int64_t channels = box.extent.back();
  const int64_t element_bytes = size_bytes(source.type);
  const int64_t pixel_bytes =
      round_up((source.chip_address ? pixel_stride(source, channels) : channels) * element_bytes,
               nest.pixel_alignment_bytes);
  const int64_t line_bytes =
      source.chip_address ? source.layout.strides[y] * element_bytes : box.extent[x] * pixel_bytes;
  isa::Window window{.height = box.extent[y],
                     .width = (box.extent[x] - 1) * pixel_bytes + channels * element_bytes,
                     .pitch = box.extent[y] > 1 ? line_bytes : 0,
                     .y_origin = -1,
                     .out_height = outputs.extent[y],
                     .out_width = outputs.extent[x],
                     .taps_y = taps.extent[y],
                     .taps_x = taps.extent[x]};
  if (!is_padding) {
    // A step that is never taken stays 0, so that it need not fit its field.
    const auto step = [](int64_t count, int64_t size) { return count > 1 ? size : 0; };
    window.y_origin = origins[y];
    window.x_origin = origins[x] * pixel_bytes;
    window.y_step = step(window.out_height, nest.window[y].stride);
    window.x_step = step(window.out_width, nest.window[x].stride * pixel_bytes);
    window.ky_step = step(window.taps_y, nest.window[y].dilation);
    window.kx_step = step(window.taps_x, nest.window[x].dilation * pixel_bytes);
  }
  return {nest.source->box(box.origin, box.extent), window};
}

std::optional<TileSize> largest_patch(const Limits& limits, const Nest& nest,
                                      const TileSize& outputs, const TileSize& taps) {
  const int y = nest.rank() - 3;
  const int64_t height = reach(nest.window[y], outputs.y, taps.y);
  const int64_t width = reach(nest.window[y + 1], outputs.x, taps.x);
  const int64_t element_bytes = size_bytes(nest.source->type);
  const int64_t pixel_bytes = round_up(taps.channels * element_bytes, nest.pixel_alignment_bytes);
  if (height > limits.lines || std::max(taps.y, taps.x) > limits.taps ||
      width > limits.line_bytes / pixel_bytes) {
    return std::nullopt;
  }
  const Dims& source = nest.source->layout.shape;
  return TileSize{std::min(height, source[y]), std::min(width, source[y + 1]),
                  pixel_bytes / element_bytes};
}

}  // namespace systola::npu
