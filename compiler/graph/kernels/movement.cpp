// The primitives that move elements: View, Pad, Concat, Gather, Scatter and Cache.
#include <cstring>

#include "compiler/graph/kernels/combine.h"
#include "compiler/graph/kernels/kernels.h"

namespace systola::graph::kernels {
namespace {

void place(const Tensor& part, const Dims& origin, Tensor& whole) {
  if (part.count() == 0) return;
  copy_elements(part.data(), Layout::dense(part.shape()), whole.data(),
                Layout::dense(whole.shape()).box(origin, part.shape()), size_bytes(part.dtype()));
}

// The indices as positions from 0, where `lowest` is the least that is allowed.
Dims checked_positions(const Node& node, const Tensor& indices, int64_t lowest, int64_t size) {
  Dims positions = indices.integers();
  for (int64_t& position : positions) {
    const bool wrapped = position < 0 && indices.dtype() == DType::u64;
    if (position < lowest || position >= size || wrapped) {
      refuse("{}: index {} is out of range for {} elements", describe(node), position, size);
    }
    if (position < 0) position += size;
  }
  return positions;
}

}  // namespace

Tensor run(const Cache& op, const Node& node, Operands inputs) {
  const int64_t room = node.type.shape[op.axis];
  Dims origin(node.type.rank(), 0);
  Dims extent = inputs[0].shape();
  const int64_t start = checked_positions(node, inputs[1], 0, room).front();
  extent[op.axis] = std::min(extent[op.axis], room - start);
  const Tensor rows = inputs[0].view(Layout::dense(inputs[0].shape()).box(origin, extent));
  Tensor state = inputs.size() > 2 ? inputs[2] : Tensor(node.type.dtype, node.type.shape);
  origin[op.axis] = start;
  place(rows, origin, state);
  return state;
}

Tensor run(const View& op, const Node& node, Operands inputs) {
  if (op.layout.is_dense() && node.type.count() == inputs[0].count()) {
    return inputs[0].reshaped(node.type.shape);
  }
  return inputs[0].view(op.layout);
}

Tensor run(const Pad& op, const Node& node, Operands inputs) {
  Tensor result = Tensor::filled(node.type.dtype, node.type.shape, op.value);
  place(inputs[0], op.before, result);
  return result;
}

Tensor run(const Concat& op, const Node& node, Operands inputs) {
  Tensor result = Tensor::uninitialized(node.type.dtype, node.type.shape);
  Dims origin(node.type.shape.size());
  for (const Tensor& part : inputs) {
    place(part, origin, result);
    origin[op.axis] += part.shape()[op.axis];
  }
  return result;
}

Tensor run(const Gather& op, const Node& node, Operands inputs) {
  const AxisSplit split = split_at(inputs[0].shape(), op.axis);
  const Dims positions = checked_positions(node, inputs[1], -split.size, split.size);
  const int64_t slice_bytes = split.inner * size_bytes(node.type.dtype);
  Tensor result = Tensor::uninitialized(node.type.dtype, node.type.shape);
  std::byte* target = result.data();
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    const std::byte* source = inputs[0].data() + outer * split.size * slice_bytes;
    for (int64_t position : positions) {
      std::memcpy(target, source + position * slice_bytes, slice_bytes);
      target += slice_bytes;
    }
  }
  return result;
}

Tensor run(const Scatter& op, const Node& node, Operands inputs) {
  const Tensor& data = inputs[0];
  const Dims positions = checked_positions(node, inputs[1], 0, data.count());
  return with_wide_type(data.dtype(), [&]<class T>(T) {
    Tensor result = Tensor::uninitialized(dtype_of<T>(), data.shape());
    cast_elements(data.dtype(), data.data(), result.dtype(), result.data(), data.count());
    const Tensor updates = inputs[2].cast(result.dtype());
    T* target = result.values<T>().data();
    const T* update = updates.values<T>().data();
    for (size_t i = 0; i < positions.size(); ++i) {
      if (op.combine) {
        combine(*op.combine, target + positions[i], update + i, 1);
      } else {
        target[positions[i]] = update[i];
      }
    }
    return result.cast(data.dtype());
  });
}

}  // namespace systola::graph::kernels
