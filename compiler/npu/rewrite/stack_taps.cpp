// Stored column by column, the taps down of a pixel lie side by side. LOAD then brings each
// column's taps for a line of outputs, and the taps across follow each other on chip:
//
//   7 x 7 taps of 3 channels:  7 passes of depth 21   ->   1 of depth 147
//
// The padding above and below has to exist, and a copy fills it in first.
#include <algorithm>

#include "compiler/npu/lower/nest.h"
#include "compiler/npu/rewrite/rewrites.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

constexpr int kDown = 1;
constexpr int kAcross = 2;

bool stacking_pays(const Target& target, const Nest& nest) {
  const isa::Config& config = target.config;
  const Dims& source = nest.source->layout.shape;
  const int64_t down = nest.window[kDown].size;
  const int64_t across = nest.window[kAcross].size;
  const int64_t results = element_count(nest.shape());
  const auto cycles = [&](int64_t passes) {
    return static_cast<double>(passes * ceil_div(nest.shape().back(), config.cols)) *
           static_cast<double>(std::max(results / nest.shape().back(), config.rows));
  };
  const double loads = target.run_cycles(source[0] * nest.shape()[kDown] * source[kAcross],
                                         down * source.back(), false) +
                       target.run_cycles(1, results, true);
  // The padding goes to the chip and back to DRAM before the first load can start.
  const double padding = nest.window[kDown].pad_before > 0 ? 2 * target.dma_latency_cycles : 0;
  return std::max(cycles(ceil_div(down * across * source.back(), config.rows)), loads) + padding <
         0.9 * cycles(down * ceil_div(across * source.back(), config.rows));
}

// The input that nothing else reads, if the source only puts its axes in another order.
PortPlace* own_input(KernelList& list, const Operand& source) {
  const auto port = std::ranges::find(list.inputs, source.buffer, &PortPlace::buffer);
  if (port == list.inputs.end() || source.layout.offset != 0 ||
      element_count(source.layout.shape) != port->binding.type.count() ||
      std::ranges::count(list.outputs, source.buffer, &PortPlace::buffer) > 0) {
    return nullptr;
  }
  int64_t readers = 0;
  for (const Kernel& kernel : list.kernels)
    readers += std::ranges::count(kernel.inputs(), source.buffer, &Operand::buffer);
  return readers == 1 ? &*port : nullptr;
}

std::optional<Dims> binding_strides(const isa::Binding& binding, const Layout& before,
                                    const Layout& after) {
  Dims strides(binding.strides.size(), 0);
  for (size_t b = 0; b < strides.size(); ++b) {
    for (size_t d = 0; d < before.shape.size(); ++d) {
      if (before.shape[d] == binding.type.shape[b] && before.strides[d] == binding.strides[b])
        strides[b] = after.strides[d];
    }
    if (strides[b] == 0 && binding.type.shape[b] > 1) return std::nullopt;
  }
  return strides;
}

Kernel padding_of(const Kernel& kernel, const Layout& padded, const KernelList& list, Edit& edit) {
  const Nest& nest = *kernel.nest();
  const Operand& source = *nest.source;
  const int64_t above = nest.window[kDown].pad_before;
  const int64_t end = above + source.layout.shape[kDown];
  const int64_t channels = padded.shape.back();
  const Tensor line =
      Tensor::filled(source.type, {padded.shape[kDown] * channels}, source.zero_point.value);
  const int buffer = edit.add_buffer(list, {.name = "padding",
                                            .lifetime = {line.size_bytes()},
                                            .constant = line,
                                            .number = source.zero_point.number});
  CopyKernel copy;
  for (const auto& [first, last] : {std::pair(int64_t{0}, above), {end, padded.shape[kDown]}}) {
    if (first == last) continue;
    const Dims shape{padded.shape[0] * padded.shape[kAcross], (last - first) * channels};
    copy.pieces.push_back(
        {{buffer, source.type, {shape, {0, 1}}},
         {source.buffer, source.type, {shape, {padded.strides[kAcross], 1}, first * channels}}});
  }
  return {kernel.layer, std::move(copy)};
}

void stack_weights(Operand& weights, const KernelList& list, Edit& edit) {
  Layout taps = weights.layout;
  const int64_t batch = std::exchange(taps.shape[0], 1);
  taps = taps.permuted({0, kAcross, kDown, 3, 4});
  const Dims shape{1, 1, taps.shape[1], taps.shape[2] * taps.shape[3], taps.shape[4]};
  weights.buffer =
      edit.add_packed(list, weights.buffer, {shape, 0, {{taps, Layout::dense(taps.shape)}}});
  weights.layout = Layout::dense(shape);
  weights.layout.shape[0] = batch;
  weights.layout.strides[0] = weights.layout.strides[kDown] = 0;
}

}  // namespace

std::optional<Edit> stack_taps(const Target& target, KernelList& list, int64_t k) {
  const auto* product = std::get_if<MatrixKernel>(&list.kernels[k].work);
  if (product == nullptr || product->groups > 1 || product->nest.rank() != 4) return std::nullopt;
  const Nest& old = product->nest;
  const graph::WindowAxis down = old.window[kDown];
  if (down.size == 1 || down.dilation != 1 || down.pad_before < 0 ||
      old.window[kAcross].dilation != 1 || target.config.data_alignment_bytes > 1 ||
      !list.buffers[old.weights->buffer].constant || !stacking_pays(target, old)) {
    return std::nullopt;
  }
  const Dims& shape = old.source->layout.shape;
  const int64_t channels = shape.back();
  const int64_t height =
      std::max(down.pad_before + shape[kDown], reach(down, old.shape()[kDown], down.size));
  const Layout padded =
      Layout::dense({shape[0], shape[kAcross], height, channels}).permuted({0, kAcross, kDown, 3});
  PortPlace* port = own_input(list, *old.source);
  if (port == nullptr) return std::nullopt;
  const std::optional<Dims> strides = binding_strides(port->binding, old.source->layout, padded);
  if (!strides) return std::nullopt;
  port->binding.strides = *strides;
  port->binding.address = down.pad_before * channels;
  list.buffers[port->buffer].lifetime.size_bytes = element_count(padded.shape);

  Edit edit{{k, k + 1}};
  if (height > shape[kDown])
    edit.kernels.push_back(padding_of(list.kernels[k], padded, list, edit));
  Nest& nest = *edit.kernels.emplace_back(list.kernels[k]).nest();
  nest.source->layout = {{shape[0], nest.shape()[kDown], shape[kAcross], down.size * channels},
                         {padded.strides[0], down.stride * channels, padded.strides[kAcross], 1}};
  nest.window[kDown] = {};
  stack_weights(*nest.weights, list, edit);
  return edit;
}

}  // namespace systola::npu
