#include "compiler/passes/views.h"

#include <algorithm>
#include <numeric>

namespace systola::passes {

using namespace graph;

namespace {

// Bounds the copying of names along a very long chain of Views.
constexpr size_t kMaxInheritedOrigins = 64;

// Splits the axes of `outer` where they step from one axis of `inner` into the next, which keeps
// the order of its elements.
Layout split_axes(const Layout& outer, const Layout& inner) {
  std::vector<Layout> collapsed{inner};
  collapse_axes(collapsed);
  const Dims boundaries = dense_strides(collapsed.front().shape);
  Layout split{{}, {}, outer.offset};
  for (size_t axis = 0; axis < outer.shape.size(); ++axis) {
    int64_t size = outer.shape[axis];
    const int64_t stride = outer.strides[axis];
    for (int64_t boundary : boundaries) {
      if (stride <= 0 || boundary <= stride || boundary % stride != 0) continue;
      const int64_t run = boundary / stride;
      if (run >= size || size % run != 0) continue;
      split.shape.push_back(size / run);
      split.strides.push_back(boundary);
      size = run;
    }
    split.shape.push_back(size);
    split.strides.push_back(stride);
  }
  return split;
}

void inherit_origins(const Node& inner, std::vector<std::string>& origins) {
  if (inner.origins.size() + origins.size() > kMaxInheritedOrigins) return;
  std::vector<std::string> merged = inner.origins;
  for (std::string& origin : origins) {
    if (std::ranges::find(merged, origin) == merged.end()) merged.push_back(std::move(origin));
  }
  origins = std::move(merged);
}

bool is_reshape(const Layout& layout, const TensorType& input) {
  return layout.is_dense() && element_count(layout.shape) == input.count();
}

}  // namespace

Dims identity_order(int rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Dims inverse_order(const Dims& order) {
  Dims inverse(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Dims order_in_memory(const Layout& layout, int first) {
  Dims order = identity_order(static_cast<int>(layout.shape.size()));
  std::stable_sort(order.begin() + first, order.end(),
                   [&](int64_t a, int64_t b) { return layout.strides[a] > layout.strides[b]; });
  return order;
}

std::optional<int> trailing_axes(const Dims& shape, int64_t count) {
  int first = static_cast<int>(shape.size());
  int64_t product = 1;
  while (first > 0 && product < count) product *= shape[--first];
  return product == count ? std::optional(first) : std::nullopt;
}

bool is_rearrangement(const Layout& layout, int64_t count) {
  return count > 0 && element_count(layout.shape) == count &&
         layout.permuted(order_in_memory(layout)).is_dense();
}

Layout without_repeats(Layout layout) {
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    if (layout.strides[axis] == 0 && layout.shape[axis] > 1) layout.shape[axis] = 1;
  }
  return layout;
}

NodeId add_view(Builder& builder, NodeId x, Layout layout) {
  const Dims shape = layout.shape;
  const std::vector<std::string> own_origins = builder.origins();
  std::vector<std::string> origins = own_origins;
  // A plain reshape of `x` is the fallback that splitting leads to, so it cannot gain by it.
  bool may_split = !layout.is_dense();
  if (shape == builder[x].type.shape && !may_split) return x;
  while (const auto* inner = builder[x].as<View>()) {
    std::optional<Layout> composed = compose(layout, inner->layout);
    if (!composed && may_split)
      composed = compose(split_axes(layout, inner->layout), inner->layout);
    if (!composed) break;
    layout = std::move(*composed);
    may_split = !layout.is_dense();
    inherit_origins(builder[x], origins);
    x = builder[x].inputs.front();
  }
  builder.set_origins(std::move(origins));
  if (!is_reshape(layout, builder[x].type)) x = builder.view(x, std::move(layout));
  if (builder[x].type.shape != shape) x = builder.reshape(x, shape);
  builder.set_origins(own_origins);
  return x;
}

NodeId add_reshape(Builder& builder, NodeId x, const Dims& shape) {
  return add_view(builder, x, Layout::dense(shape));
}

NodeId add_transpose(Builder& builder, NodeId x, const Dims& order) {
  return add_view(builder, x, Layout::dense(builder.shape(x)).permuted(order));
}

NodeId add_broadcast(Builder& builder, NodeId x, const Dims& shape) {
  return add_view(builder, x, Layout::dense(builder.shape(x)).broadcast(shape));
}

}  // namespace systola::passes
