#include "compiler/onnx/extents.h"

#include <algorithm>

#include "compiler/onnx/file/file.h"
#include "compiler/onnx/scalar_math.h"

namespace systola::onnx_import {

using namespace graph;

std::optional<Extent> Extents::of(NodeId node) {
  follow_new_nodes();
  const auto found = extents_.find(node);
  return found == extents_.end() ? std::nullopt : std::optional(found->second);
}

NodeId Extents::with(NodeId node, std::optional<Extent> extent) {
  follow_new_nodes();
  const TensorType type = builder_[node].type;
  const NodeId same = builder_.add(View{Layout::dense(type.shape)}, {node}, type);
  if (extent) extents_[same] = *extent;
  followed_ = same + 1;
  return same;
}

NodeId Extents::from_length(const Expr& expr, const std::vector<NodeId>& operands) {
  std::vector<std::string> own = builder_.origins();
  builder_.set_origins(builder_[operands.back()].origins);
  const NodeId made = builder_.map(expr, operands);
  builder_.set_origins(std::move(own));
  return made;
}

void Extents::follow_new_nodes() {
  while (followed_ < builder_.graph().size()) {
    const NodeId id = followed_++;
    for (int i = 0; !extents_.empty() && i < std::ssize(builder_[id].inputs); ++i) {
      const auto given = extents_.find(builder_[id].inputs[i]);
      if (given == extents_.end()) continue;
      const std::optional<Extent> own = through(id, i, given->second);
      if (!own) unsupported("it works along an axis whose length is found at run time");
      if (extents_.try_emplace(id, *own).first->second.axis != own->axis)
        unsupported("its result would have two lengths that are found at run time");
    }
  }
}

// One axis must step through the whole of the input's, and no other may move along that.
std::optional<Extent> Extents::through_view(const Node& node, Extent extent) {
  const Layout& layout = node.as<View>()->layout;
  const Dims shape = builder_.shape(node.inputs[0]);
  const int64_t stride = dense_strides(shape)[extent.axis];
  const int64_t span = stride * shape[extent.axis];
  std::optional<int> axis;
  int64_t reach = span == 0 ? 0 : layout.offset % span;
  for (int d = 0; d < node.type.rank() && span > 0; ++d) {
    if (layout.shape[d] == 1 || layout.strides[d] % span == 0) continue;
    if (layout.strides[d] * layout.shape[d] == span && !axis) {
      axis = d;
    } else {
      reach += std::max<int64_t>(layout.strides[d], 0) * (layout.shape[d] - 1);
      if (std::abs(layout.strides[d]) >= stride && layout.strides[d] < 0) return std::nullopt;
    }
  }
  if (!axis || reach >= layout.strides[*axis]) return std::nullopt;
  const int64_t step = layout.strides[*axis];
  if (step == stride) return Extent{*axis, extent.length};
  const Expr length = Expr::input(0, DType::i64) * Expr::integer(stride, DType::i64);
  return Extent{*axis, from_length(length / Expr::integer(step, DType::i64), {extent.length})};
}

std::optional<Extent> Extents::through(NodeId id, int input, Extent extent) {
  const Node node = builder_[id];
  const int axis = extent.axis;
  const int64_t size = builder_.shape(node.inputs[input])[axis];
  if (node.is<View>()) return through_view(node, extent);
  if (const auto* gather = node.as<Gather>()) {
    if (input == 1) return Extent{gather->axis + axis, extent.length};
    if (axis == gather->axis) return std::nullopt;
    return Extent{axis < gather->axis ? axis : axis + builder_.rank(node.inputs[1]) - 1,
                  extent.length};
  }
  bool passes = node.is<Map>() || node.is<Scan>();
  if (const auto* pad = node.as<Pad>())
    passes = pad->before[axis] == 0 && node.type.shape[axis] == size;
  if (const auto* concat = node.as<Concat>()) passes = concat->axis != axis;
  if (const auto* sort = node.as<Sort>()) passes = sort->axis != axis;
  if (const auto* reduce = node.as<Reduce>())
    passes = passes_through(reduce->window[axis], size, node.type.shape[axis]);
  if (node.is<MatMul>()) passes = input < 2 && axis != node.type.rank() - 1 - input;
  if (node.is<Conv>()) passes = input == 0 && axis == 0;
  return passes ? std::optional(extent) : std::nullopt;
}

}  // namespace systola::onnx_import
