#include "compiler/loops/kernel.h"

#include <algorithm>

namespace systola::loops {

Layout split_axis(Layout layout, int axis, int64_t inner) {
  const int64_t stride = layout.strides[axis];
  layout.shape[axis] /= inner;
  layout.strides[axis] *= inner;
  layout.shape.insert(layout.shape.begin() + axis + 1, inner);
  layout.strides.insert(layout.strides.begin() + axis + 1, stride);
  return layout;
}

Layout swap_last_axes(Layout layout) {
  for (Dims* dims : {&layout.shape, &layout.strides}) std::swap(dims->end()[-2], dims->back());
  return layout;
}

Footprint footprint_of(const Layout& layout) {
  Footprint footprint{layout.offset};
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const int64_t reach = std::max<int64_t>(layout.shape[axis] - 1, 0) * layout.strides[axis];
    footprint.first += std::min<int64_t>(reach, 0);
    footprint.count += std::abs(reach);
  }
  return footprint;
}

int64_t reach_of(const graph::WindowAxis& window, int64_t windows) {
  return (windows - 1) * window.stride + (window.size - 1) * window.dilation + 1;
}

std::vector<Index> unflatten(Index flat, const Dims& shape) {
  std::vector<Index> position(shape.size());
  int64_t left = element_count(shape);
  for (auto axis = std::ssize(shape) - 1; axis >= 0 && left > 1; --axis) {
    left /= shape[axis];
    position[axis] = left == 1 ? flat : flat % shape[axis];
    flat = flat / shape[axis];
  }
  return position;
}

std::string launch_name(const graph::Node& node) {
  return node.origins.empty() ? std::string(graph::op_name(node.op)) : node.origins.front();
}

KernelBuilder::KernelBuilder(const graph::Node& node, std::string kind) {
  launch.name = launch_name(node);
  launch.kind = std::move(kind);
}

Access KernelBuilder::at(const Value& value, std::span<const Index> position) {
  const Layout& layout = value.layout;
  // The offset goes to the argument, so that kernels on different slices are equal.
  const Footprint footprint = footprint_of(layout);
  Index index = layout.offset - footprint.first;
  for (size_t axis = 0; axis < std::min(position.size(), layout.shape.size()); ++axis) {
    if (layout.shape[axis] > 1) index = index + position[axis] * layout.strides[axis];
  }
  const int64_t element_bytes = size_bytes(value.dtype);
  const int64_t offset_bytes = footprint.first * element_bytes;
  auto found = std::ranges::find_if(arguments, [&](const Argument& argument) {
    return argument.storage == value.storage && argument.offset_bytes == offset_bytes;
  });
  if (found == arguments.end()) {
    const BufferId buffer = function.add_buffer(
        {.name = "x", .dtype = value.dtype, .is_aligned = offset_bytes % 16 == 0});
    found = arguments.insert(found, {value.storage, offset_bytes, buffer});
    launch.bytes += std::min(footprint.count, element_count(layout.shape)) * element_bytes;
  }
  int64_t& count = function.buffers[found->buffer].count;
  count = std::max(count, footprint.count);
  return {found->buffer, index};
}

Elementwise Elementwise::copy(DType from, std::optional<Value> source, Value result) {
  return {{Expr::input(0, from).cast(result.dtype)}, {std::move(source)}, std::move(result)};
}

std::vector<Layout*> Elementwise::layouts() {
  std::vector<Layout*> all{&result.layout};
  for (std::optional<Value>& operand : operands) {
    if (operand) all.push_back(&operand->layout);
  }
  return all;
}

Assign Elementwise::statement(KernelBuilder& kernel, std::span<const Index> position,
                              const Access& anchor) const {
  Assign assign{kernel.at(result, position), map.expr, {}, map.lanes};
  for (const std::optional<Value>& operand : operands) {
    assign.operands.emplace_back(Read{operand ? kernel.at(*operand, position) : anchor});
  }
  return assign;
}

DType Product::sum_type() const {
  return node.type.dtype == DType::f16 ? DType::f32 : node.type.dtype;
}

bool Product::is_quantized() const {
  return is_byte(weights.dtype) && sum_type() == DType::i32;
}

bool Product::is_empty() const {
  return element_count(data.shape()) == 0 || element_count(weights.shape()) == 0;
}

}  // namespace systola::loops
