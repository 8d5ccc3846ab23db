#include "compiler/npu/rewrite/edit.h"

#include <algorithm>
#include <map>

namespace systola::npu {
namespace {

template <class F>
void for_each_buffer(Kernel& kernel, F visit) {
  for (Operand* operand : kernel.inputs()) visit(operand->buffer);
  for (Operand* operand : kernel.outputs()) visit(operand->buffer);
  if (kernel.workspace) visit(*kernel.workspace);
}

// The first and the last of the new kernels during which each buffer is in use.
std::map<int, std::pair<int64_t, int64_t>> uses_in(Edit& edit) {
  std::map<int, std::pair<int64_t, int64_t>> uses;
  for (int64_t k = 0; k < std::ssize(edit.kernels); ++k) {
    Kernel& kernel = edit.kernels[k];
    const int64_t first = kernel.workspace ? std::min(k, edit.overlapped.first) : k;
    const int64_t last = kernel.workspace ? std::max(k, edit.overlapped.last - 1) : k;
    for_each_buffer(kernel, [&](int buffer) {
      auto& [from, to] = uses.try_emplace(buffer, first, last).first->second;
      from = std::min(from, first);
      to = std::max(to, last);
    });
  }
  return uses;
}

}  // namespace

int Edit::add_buffer(const KernelList& list, Buffer buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<int>(list.buffers.size() + buffers.size()) - 1;
}

int Edit::add_constant(const KernelList& list, std::string name, Tensor value) {
  return add_buffer(list, {std::move(name), {value.type().size_bytes()}, std::move(value)});
}

int Edit::add_packed(const KernelList& list, int source, const isa::PackingStep& step) {
  return add_buffer(list, packed_buffer(list.buffers[source].name, list.buffers[source], step));
}

void apply(Edit edit, KernelList& list) {
  const auto [first, last] = edit.replaced;
  const int64_t count = std::ssize(edit.kernels);
  const int core = list.kernels[first].core;
  for (Kernel& kernel : edit.kernels) kernel.core = core;
  for (Buffer& buffer : edit.buffers) {
    buffer.core = core;
    buffer.lifetime.first_step = buffer.lifetime.last_step = first;
    list.buffers.push_back(std::move(buffer));
  }
  // A kernel in another form uses the same buffers, and perhaps new constants.
  if (count == 1 && last == first + 1 && !edit.kernels.front().workspace) {
    list.kernels[first] = std::move(edit.kernels.front());
    return;
  }
  const auto uses = uses_in(edit);
  for (int b = 0; b < std::ssize(list.buffers); ++b) {
    auto& [size_bytes, from, to] = list.buffers[b].lifetime;
    if (to < first || list.buffers[b].constant) continue;
    const bool starts_inside = from >= first && from < last;
    const bool ends_inside = to < last;
    if (from >= last) from += first + count - last;
    if (!ends_inside) to += first + count - last;
    if (!starts_inside && !ends_inside) continue;
    const auto use = uses.find(b);
    const bool is_used = use != uses.end();
    if (starts_inside && ends_inside && !is_used) size_bytes = 0;
    // The driver writes the inputs before the first kernel.
    const bool is_input = std::ranges::count(list.inputs, b, &PortPlace::buffer) > 0;
    if (starts_inside && !is_input) from = first + (is_used ? use->second.first : count - 1);
    if (ends_inside) to = first + (is_used ? use->second.second : count - 1);
  }
  list.kernels.erase(list.kernels.begin() + first, list.kernels.begin() + last);
  list.kernels.insert(list.kernels.begin() + first, std::make_move_iterator(edit.kernels.begin()),
                      std::make_move_iterator(edit.kernels.end()));
}

KernelList excerpt_of(const KernelList& list, KernelRange range) {
  KernelList excerpt{
      .kernels = {list.kernels.begin() + range.first, list.kernels.begin() + range.last}};
  std::map<int, int> buffers;
  const auto take = [&](int& number) {
    const auto [entry, is_new] = buffers.try_emplace(number, excerpt.buffers.size());
    if (is_new) {
      passes::Lifetime& life = excerpt.buffers.emplace_back(list.buffers[number]).lifetime;
      // One step beyond either end says that it lives on.
      for (int64_t* step : {&life.first_step, &life.last_step})
        *step = std::clamp<int64_t>(*step - range.first, 0, range.last - range.first);
    }
    number = entry->second;
  };
  std::map<int, int> layers;
  for (Kernel& kernel : excerpt.kernels) {
    for_each_buffer(kernel, take);
    const auto [entry, is_new] = layers.try_emplace(kernel.layer, excerpt.layers.size());
    if (is_new) excerpt.layers.push_back({.name = list.layers[kernel.layer].name});
    kernel.layer = entry->second;
  }
  for (size_t b = 0, used = excerpt.buffers.size(); b < used; ++b) {
    std::optional<int> source = excerpt.buffers[b].nibbles;
    if (source) take(*source);
    excerpt.buffers[b].nibbles = source;
  }
  for (int b = 0; b < std::ssize(list.buffers); ++b) {
    const Buffer& buffer = list.buffers[b];
    int number = b;
    if (buffer.home != Buffer::Home::dram && buffer.lifetime.size_bytes > 0 &&
        buffer.core == list.kernels[range.first].core && buffer.lifetime.first_step < range.last &&
        buffer.lifetime.last_step >= range.first) {
      take(number);
    }
  }
  return excerpt;
}

}  // namespace systola::npu
