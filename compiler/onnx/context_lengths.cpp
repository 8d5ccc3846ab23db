// The part of a Context that deals with lengths that are found at run time.
#include <algorithm>

#include "compiler/graph/length_outputs.h"
#include "compiler/onnx/context.h"
#include "core/text.h"

namespace systola::onnx_import {

void Context::end(const Nodes& results) {
  extents_.follow_new_nodes();
  const auto has_extent = [&](std::optional<NodeId> x) { return x && extents_.of(*x); };
  const auto lacks_extent = [&](NodeId x) { return is_tensor(x) && !extents_.of(x); };
  if (!minds_extents_ && std::ranges::any_of(args_, has_extent) &&
      std::ranges::any_of(results, lacks_extent))
    unsupported("it cannot take a tensor whose length is found at run time");
}

std::optional<Extent> Context::extent(NodeId x) {
  minds_extents_ = true;
  return extents_.of(x);
}

NodeId Context::with_extent(NodeId x, Extent extent) {
  x = whole(x);
  if (count(x) == 0 && dim(x, extent.axis) == 0) return x;
  if (dim(x, extent.axis) == 1) x = concat({x, x}, extent.axis);
  return extents_.with(x, extent);
}

NodeId Context::whole(NodeId x, std::optional<double> beyond) {
  const std::optional<Extent> own = extent(x);
  if (!own) return x;
  x = extents_.with(x, std::nullopt);
  if (!beyond) return x;
  const Expr counts =
      less(Expr::input(0, DType::i64), Expr::input(1, DType::i64)).cast(DType::boolean);
  const auto formula = [&](const Expr& value, const Expr& is_within) {
    return select(is_within, value, Expr::constant(*beyond, DType::f64).cast(value.type()));
  };
  return apply(
      formula, x,
      along(from_length(counts, {iota(dim(x, own->axis)), own->length}), own->axis, rank(x)));
}

NodeId Context::size_of(NodeId x, int axis) {
  const std::optional<Extent> own = extent(x);
  if (!own || own->axis != axis) return constant(Tensor::of({}, Dims{dim(x, axis)}));
  const NodeId length = extents_.with(own->length, std::nullopt);
  known_.note_length(length, dim(x, axis));
  return length;
}

KnownValues::Sizes Context::found_sizes(NodeId x) {
  require_integer(x);
  if (extents_.of(x)) unsupported("a shape has as many axes as are found at run time");
  for (const NodeId size : known_.computed_sizes(x)) {
    const auto given = options_.dims.find(graph::BoundOutput::kDimension);
    const int64_t bound = given != options_.dims.end()
                              ? given->second
                              : graph::BoundOutput::room_for(known_.sampled_size(size));
    if (bound < 2) refuse("the dimension '{}' must be 2 or more", graph::BoundOutput::kDimension);
    known_.note_length(size, bound);
    bounded_[graph::BoundOutput{join((*this)[size].origins), bound}.name()].push_back(size);
  }
  return known_.sizes(x);
}

size_t Context::computed_size_count() const {
  size_t count = 0;
  for (const auto& [name, sizes] : bounded_) count += sizes.size();
  return count;
}

std::optional<int64_t> Context::greatest(NodeId x) {
  if (!known_.is_settled_by_settings(x, true)) return std::nullopt;
  return known_.sizes(x).most.front();
}

}  // namespace systola::onnx_import
