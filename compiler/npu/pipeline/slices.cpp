#include "compiler/npu/pipeline/slices.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/passes/views.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

void take_whole(Box& box, const Nest& nest, int axis) {
  box.origin[axis] = 0;
  box.extent[axis] = nest.shape()[axis];
}

// The source's positions along an axis that the box reads, and the window over only those.
bool slice_window(Nest& nest, int axis, const Box& outputs, Box& source) {
  graph::WindowAxis& window = nest.window[axis];
  const int64_t begin = outputs.origin[axis] * window.stride - window.pad_before;
  const int64_t end =
      std::min(begin + reach(window, outputs.extent[axis], window.size), source.extent[axis]);
  source.origin[axis] = std::max<int64_t>(begin, 0);
  source.extent[axis] = end - source.origin[axis];
  window.pad_before = source.origin[axis] - begin;
  return source.extent[axis] > 0;
}

void slice_product(MatrixKernel& kernel, const Box& box, Box& source) {
  Nest& nest = kernel.nest;
  Box weights = box_of(nest.weights->layout.shape);
  for (int d = 0; d + 1 < nest.rank(); ++d) {
    if (nest.window[d].size > 1 || weights.extent[d] == 1) continue;
    weights.origin[d] = box.origin[d];
    weights.extent[d] = box.extent[d];
  }
  weights.origin.back() = box.origin.back();
  weights.extent.back() = box.extent.back();
  int64_t& depth = weights.extent.end()[-2];
  if (kernel.groups > 1) {
    const int64_t group_channels = nest.shape().back() / kernel.groups;
    kernel.groups = box.extent.back() / group_channels;
    source.origin.back() = box.origin.back() / group_channels * depth;
    source.extent.back() = kernel.groups * depth;
  }
  if (const std::shared_ptr<const Dims> depths = std::exchange(kernel.row_depths, nullptr)) {
    const auto rows = std::span(*depths).subspan(box.origin.end()[-2], box.extent.end()[-2]);
    source.extent.back() = depth = std::ranges::max(rows);
  }
  nest.weights = nest.weights->box(weights.origin, weights.extent);
  if (kernel.bias) kernel.bias = kernel.bias->box(box.origin, box.extent);
}

// Those of more than one element that do not only repeat, from the longest stride to the shortest.
Dims stored_axes(const Layout& layout) {
  Dims axes = passes::order_in_memory(layout);
  std::erase_if(axes, [&](int64_t d) { return layout.shape[d] == 1 || layout.strides[d] == 0; });
  return axes;
}

std::pair<int64_t, int64_t> byte_range(const Operand& operand) {
  int64_t first = operand.layout.offset;
  int64_t last = first;
  for (size_t d = 0; d < operand.layout.shape.size(); ++d) {
    const int64_t stride = operand.layout.strides[d];
    (stride < 0 ? first : last) += (operand.layout.shape[d] - 1) * stride;
  }
  return {first * size_bytes(operand.type), (last + 1) * size_bytes(operand.type)};
}

bool any_overlap(const std::vector<const Operand*>& some,
                 const std::vector<const Operand*>& others) {
  return std::ranges::any_of(some, [&](const Operand* a) {
    return std::ranges::any_of(others, [&](const Operand* b) {
      return a->buffer == b->buffer && byte_range(*a).first < byte_range(*b).second &&
             byte_range(*b).first < byte_range(*a).second;
    });
  });
}

}  // namespace

bool fills_buffer(const KernelList& list, const Operand& result) {
  const Layout stored = passes::without_repeats(result.layout);
  return distinct_bytes(result) == list.buffers[result.buffer].lifetime.size_bytes &&
         stored.permuted(passes::order_in_memory(stored)).is_dense();
}

bool packs_whole_layer(const Target& target, const KernelList& list, const Kernel& kernel) {
  if (!kernel.is_product()) return false;
  const Buffer& weights = list.buffers[kernel.nest()->weights->buffer];
  return weights.nibbles || (weights.constant && target.shares_weights);
}

Box widened(const Target& target, const KernelList& list, const Kernel& kernel, Box box) {
  const Nest& nest = *kernel.nest();
  const int last = nest.rank() - 1;
  if (!nest.row_reductions.empty()) take_whole(box, nest, last);
  const auto* matrix = std::get_if<MatrixKernel>(&kernel.work);
  if (matrix == nullptr) return box;
  if (packs_whole_layer(target, list, kernel)) take_whole(box, nest, last);
  if (matrix->groups > 1) {
    const int64_t group = nest.shape().back() / matrix->groups;
    const int64_t end = round_up(box.origin[last] + box.extent[last], group);
    box.origin[last] = box.origin[last] / group * group;
    box.extent[last] = end - box.origin[last];
  }
  return box;
}

std::optional<Kernel> slice(const Kernel& kernel, const Box& box) {
  Kernel part = kernel;
  Nest& nest = *part.nest();
  for (int d = 0; d < nest.rank(); ++d) {
    if (!nest.argument(d)) continue;
    if (box.extent[d] == 1 && nest.shape()[d] > 1) return std::nullopt;
    nest.arguments[d]->origin += box.origin[d];
  }
  if (nest.source) {
    auto* matrix = std::get_if<MatrixKernel>(&part.work);
    Box source = box_of(nest.source->layout.shape);
    for (int d = 0; d < nest.rank() - (matrix != nullptr ? 1 : 0); ++d) {
      if (box.extent[d] < nest.shape()[d] && !slice_window(nest, d, box, source)) return {};
    }
    if (matrix != nullptr) slice_product(*matrix, box, source);
    nest.source = nest.source->box(source.origin, source.extent);
  }
  for (Operand& side : nest.sides) side = side.box(box.origin, box.extent);
  for (Result& result : nest.results) result.place = result.place.box(box.origin, box.extent);
  return part;
}

Layout Reading::within(const Layout& stored, const Dims& origin) const {
  Layout layout{shape, {}, stored.position(start) - (stored.position(origin) - stored.offset)};
  for (const Dims& step : steps) layout.strides.push_back(stored.position(step) - stored.offset);
  return layout;
}

// Where a step carries from an axis into the next, the two count as one, and the inner is read
// whole.
std::optional<Reading> reading_of(const Layout& reader, const Layout& written) {
  Dims strides = reader.broadcast(reader.shape).strides;
  for (size_t d = 0; d < strides.size(); ++d) strides[d] *= reader.shape[d] > 1 ? 1 : 0;
  if (std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; })) return std::nullopt;
  const Dims zeros(written.shape.size(), 0);
  Reading reading{{zeros, Dims(zeros.size(), 1)},
                  reader.shape,
                  zeros,
                  std::vector<Dims>(strides.size(), zeros)};
  const Dims axes = stored_axes(written);
  for (size_t inner = axes.size(), outer = inner; outer-- > 0;) {
    const int64_t unit = written.strides[axes[inner - 1]];
    const int64_t axis = axes[outer];
    const int64_t size = written.shape[axis] * written.strides[axis] / unit;
    const auto digit = [&](int64_t elements) { return elements / unit % size; };
    const int64_t first = digit(reader.offset);
    int64_t last = first;
    for (size_t d = 0; d < strides.size(); ++d) last += (reader.shape[d] - 1) * digit(strides[d]);
    if (last >= size) {
      SYSTOLA_ASSERT(outer > 0);
      reading.box.extent[axis] = written.shape[axis];
      continue;
    }
    const int64_t per_position = written.strides[axis] / unit;
    reading.box.origin[axis] = first / per_position;
    reading.box.extent[axis] = last / per_position + 1 - reading.box.origin[axis];
    reading.start[axes[inner - 1]] = first;
    for (size_t d = 0; d < strides.size(); ++d)
      reading.steps[d][axes[inner - 1]] = digit(strides[d]);
    inner = outer;
  }
  return reading;
}

Layout dense_like(const Layout& like, const Dims& shape) {
  Layout layout{shape, Dims(shape.size(), 0)};
  const Dims axes = stored_axes(like);
  int64_t stride = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    layout.strides[axes[i]] = stride;
    stride *= shape[axes[i]];
  }
  return layout;
}

bool depends_on(const Kernel& later, const Kernel& earlier) {
  return any_overlap(later.inputs(), earlier.outputs());
}

bool are_independent(const Kernel& a, const Kernel& b) {
  return !depends_on(a, b) && !depends_on(b, a) && !any_overlap(a.outputs(), b.outputs());
}

double volume(const Kernel& kernel) {
  const Nest& nest = *kernel.nest();
  const auto results = static_cast<double>(element_count(nest.shape()));
  return nest.weights ? results * static_cast<double>(nest.weights->layout.shape.end()[-2])
                      : results;
}

double array_cycles(const Target& target, const MatrixKernel& kernel) {
  const isa::Config& config = target.config;
  const Nest& nest = kernel.nest;
  double products = 1;
  double positions = 1;
  double pixels = 1;
  int64_t taps = 1;
  for (int d = 0; d + 1 < nest.rank(); ++d) {
    const int64_t size = nest.shape()[d];
    const bool is_batch = varies_weights(nest, d) && nest.weights->layout.shape[d] > 1;
    (is_batch ? products : positions) *= static_cast<double>(size);
    pixels *= static_cast<double>(reach(nest.window[d], size, nest.window[d].size));
    taps *= nest.window[d].size;
  }
  const int64_t depth = nest.weights->layout.shape.end()[-2];
  const auto tiles = static_cast<double>(ceil_div(nest.shape().back(), config.cols));
  const auto least = static_cast<double>(config.rows);
  if (kernel.groups > 1 && depth == 1 && target.hardware.find(isa::Semantics::depthwise2d)) {
    const int64_t blocks = ceil_div(taps, config.depthwise_taps_y * config.depthwise_taps_x);
    return tiles * static_cast<double>(blocks) * std::max(pixels, least);
  }
  const int64_t rows = config.rows * (kernel.is_sparse ? config.sparse_factor : 1);
  const int64_t passes =
      kernel.groups > 1 ? taps * ceil_div(depth, rows) : ceil_div(taps * depth, rows);
  const auto block = static_cast<double>(config.block_positions());
  positions = std::ceil(positions / block) * block;
  return products * tiles * static_cast<double>(passes) * std::max(positions, least);
}

}  // namespace systola::npu
