#include "compiler/passes/autodiff/unview.h"

#include <algorithm>
#include <numeric>

#include "compiler/passes/views.h"
#include "core/arithmetic.h"

namespace systola::passes {
namespace {

using namespace graph;

// Each is as large as the whole result.
constexpr int64_t kMostOverlays = 64;

// Where the layout starts, if it is a box of a dense tensor.
std::optional<Dims> origin_of_box(const Layout& layout, const Dims& shape) {
  if (layout.shape.size() != shape.size()) return std::nullopt;
  const Dims strides = dense_strides(shape);
  Dims origin;
  for (size_t d = 0; d < shape.size(); ++d) {
    origin.push_back(layout.offset / strides[d] % shape[d]);
    if (origin[d] + layout.shape[d] > shape[d] ||
        (layout.shape[d] > 1 && layout.strides[d] != strides[d]))
      return std::nullopt;
  }
  return origin;
}

class Unviewer {
 public:
  Unviewer(Builder& builder, const Dims& shape) : b_(builder), shape_(shape) {}

  NodeId run(NodeId gradient, Layout layout, int64_t most_overlays) {
    layout = without_repeats(layout);
    gradient = add_unbroadcast(b_, gradient, layout.shape);
    for (int d = 0; d < std::ssize(layout.shape); ++d) {
      if (layout.shape[d] == 1 || layout.strides[d] > 0) continue;
      gradient = add_reversed(b_, gradient, d);
      layout.offset += (layout.shape[d] - 1) * layout.strides[d];
      layout.strides[d] *= -1;
    }
    if (const std::optional<Dims> origin = origin_of_box(layout, shape_)) {
      Dims after = shape_;
      for (size_t d = 0; d < after.size(); ++d) after[d] -= (*origin)[d] + layout.shape[d];
      return layout.shape == shape_ ? gradient : b_.pad(gradient, *origin, after, 0);
    }
    const Dims order = order_in_memory(layout);
    Layout sorted{.offset = layout.offset};
    for (const int64_t d : order) {
      if (layout.shape[d] == 1) continue;
      sorted.shape.push_back(layout.shape[d]);
      sorted.strides.push_back(layout.strides[d]);
    }
    return in_order(b_.reshape(b_.transpose(gradient, order), sorted.shape), sorted, most_overlays);
  }

 private:
  // Where an axis reaches into the next position of the one outside it, either is cut into pieces
  // that do not.
  NodeId in_order(NodeId gradient, const Layout& layout, int64_t most_overlays) {
    int64_t reach = 1;
    for (int d = static_cast<int>(layout.shape.size()) - 1; d > 0; --d) {
      const int64_t fitting = (layout.strides[d - 1] - reach) / layout.strides[d] + 1;
      if (fitting < layout.shape[d]) {
        const bool cuts_outer = layout.shape[d - 1] < ceil_div(layout.shape[d], fitting);
        return overlaid(gradient, layout, cuts_outer ? d - 1 : d, cuts_outer ? 1 : fitting,
                        most_overlays);
      }
      reach += (layout.shape[d] - 1) * layout.strides[d];
    }
    return spaced(gradient, layout);
  }

  NodeId overlaid(NodeId gradient, const Layout& layout, int axis, int64_t step,
                  int64_t most_overlays) {
    const int64_t size = layout.shape[axis];
    const int64_t pieces = ceil_div(size, step);
    if (pieces > most_overlays) {
      return b_.scatter(add_zeros(b_, shape_), b_.view(add_positions(b_, shape_), layout), gradient,
                        ReduceOp::sum);
    }
    std::optional<NodeId> sum;
    Dims origin(layout.shape.size(), 0);
    for (Dims extent = layout.shape; origin[axis] < size; origin[axis] += step) {
      extent[axis] = std::min(step, size - origin[axis]);
      const NodeId piece = run(b_.slice(gradient, axis, origin[axis], extent[axis]),
                               layout.box(origin, extent), most_overlays / pieces);
      sum = sum ? b_.map(Expr::input(0) + Expr::input(1), {*sum, piece}) : piece;
    }
    return *sum;
  }

  // From the innermost axis out, zeros fill what lies within it up to its stride.
  NodeId spaced(NodeId x, const Layout& layout) {
    Dims outer = layout.shape;
    int64_t length = 1;
    const auto fill = [&](int64_t before, int64_t wanted) {
      if (before == 0 && wanted == length) return;
      const Dims rows{element_count(outer), length};
      x = b_.pad(b_.reshape(x, rows), {0, before}, {0, wanted - before - length}, 0);
    };
    for (; !outer.empty(); outer.pop_back()) {
      const int64_t stride = layout.strides[outer.size() - 1];
      fill(0, stride);
      length = outer.back() * stride;
    }
    fill(layout.offset, element_count(shape_));
    return b_.reshape(x, shape_);
  }

  Builder& b_;
  const Dims& shape_;
};

}  // namespace

NodeId add_unview(Builder& builder, NodeId gradient, const Layout& layout, const Dims& shape) {
  return Unviewer(builder, shape).run(gradient, layout, kMostOverlays);
}

NodeId add_unbroadcast(Builder& builder, NodeId gradient, const Dims& shape) {
  Dims axes;
  for (int d = 0; d < std::ssize(shape); ++d) {
    if (shape[d] != builder.shape(gradient)[d]) axes.push_back(d);
  }
  return axes.empty() ? gradient : builder.reduce(gradient, ReduceOp::sum, axes);
}

NodeId add_zeros(Builder& builder, const Dims& shape) {
  return builder.constant({{DType::f32, shape}, [=] { return Tensor(DType::f32, shape); }});
}

NodeId add_positions(Builder& builder, const Dims& shape) {
  const auto count = [=] {
    Tensor all = Tensor::uninitialized(DType::i64, shape);
    std::iota(all.values<int64_t>().begin(), all.values<int64_t>().end(), 0);
    return all;
  };
  return builder.constant({{DType::i64, shape}, count});
}

NodeId add_reversed(Builder& builder, NodeId x, int axis) {
  const int64_t length = builder.shape(x)[axis];
  return builder.slice(x, axis, length - 1, length, -1);
}

Unfolding::Unfolding(Dims input_shape, const std::vector<WindowAxis>& window, const Dims& result)
    : input(std::move(input_shape)) {
  for (size_t d = 0; d < input.size(); ++d) {
    const WindowAxis& axis = window[d];
    const int64_t reach = (result[d] - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
    before.push_back(axis.pad_before);
    after.push_back(std::max<int64_t>(0, reach - input[d] - axis.pad_before));
    padded.push_back(before[d] + input[d] + after[d]);
  }
  const Dims strides = dense_strides(padded);
  layout.shape = result;
  for (size_t d = 0; d < input.size(); ++d) layout.strides.push_back(strides[d] * window[d].stride);
  for (size_t d = 0; d < input.size(); ++d) {
    layout.shape.push_back(window[d].size);
    layout.strides.push_back(strides[d] * window[d].dilation);
  }
}

void Unfolding::put_taps_first() {
  Dims order = identity_order(static_cast<int>(layout.shape.size()));
  std::ranges::rotate(order, order.begin() + std::ssize(input));
  layout = layout.permuted(order);
}

NodeId Unfolding::unfold(Builder& builder, NodeId x, double padding) const {
  return builder.view(padded == input ? x : builder.pad(x, before, after, padding), layout);
}

NodeId Unfolding::fold(Builder& builder, NodeId gradient) const {
  return builder.view(add_unview(builder, gradient, layout, padded),
                      Layout::dense(padded).box(before, input));
}

}  // namespace systola::passes
