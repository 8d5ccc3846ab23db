#include "compiler/npu/lower/run_time_axes.h"

#include <map>
#include <ranges>

#include "compiler/npu/decoder.h"
#include "compiler/npu/lower/nest.h"

namespace systola::npu {

using namespace graph;

RunTimeAxes::RunTimeAxes(const decoder::Entry* entry) : entry_(entry) {
  if (entry == nullptr) return;
  is_always_whole_.resize(entry->graph.size());
  for (NodeId id = entry->graph.size(); id-- > 0;) {
    const Node& node = entry->graph[id];
    if (node.is<Gather>()) is_always_whole_[node.inputs[1]] = true;
    if (node.is<Cache>()) is_always_whole_[id] = false;
    for (const NodeId input : node.inputs) {
      if (is_always_whole_[id]) is_always_whole_[input] = true;
    }
  }
}

std::vector<RunTimeAxes::Found> RunTimeAxes::axes_of(NodeId id) const {
  std::vector<Found> found;
  if (entry_->rows[id] && !is_always_whole_[id]) {
    found.push_back({*entry_->rows[id], kTokensArgument, entry_->tokens});
  }
  if (entry_->keys[id]) found.push_back({*entry_->keys[id], kLengthArgument, entry_->context});
  return found;
}

void RunTimeAxes::mark_nest(const std::vector<NodeId>& members, Nest& nest) const {
  std::map<int, Found> by_axis;
  const auto take = [&](NodeId id) {
    for (const Found& found : axes_of(id)) {
      if (by_axis.try_emplace(found.at.axis, found).first->second.argument != found.argument) {
        refuse("its tokens and its cache's positions share an axis");
      }
    }
  };
  for (const NodeId id : members) {
    const Node& node = entry_->graph[id];
    take(id);
    if (node.is<Reduce>() && entry_->keys[node.inputs[0]] && !entry_->keys[id]) {
      by_axis[entry_->keys[node.inputs[0]]->axis] = {*entry_->keys[node.inputs[0]], kLengthArgument,
                                                     entry_->context};
    }
    for (int i = 0; i < 2 && node.is<MatMul>(); ++i) {
      const decoder::OptionalAxis& keys = entry_->keys[node.inputs[i]];
      if (keys && keys->axis == node.type.rank() - 1 - i) nest.depth_argument = kLengthArgument;
    }
  }
  if (by_axis.empty() && !nest.depth_argument) return;
  nest.arguments.resize(nest.rank());
  for (const auto& [axis, found] : by_axis | std::views::reverse) {
    const int64_t size = nest.shape()[axis];
    int own = axis;
    if (size != found.length && size != 1) {
      if (axis + 1 == nest.rank() && (nest.weights || !nest.row_reductions.empty())) {
        refuse("its channels are a sequence merged with another axis");
      }
      split_axis(nest, axis, found.at.inner);
      split_axis(nest, own++, found.length);
    }
    nest.arguments[own] = Cutoff{found.argument};
  }
}

// Copying what is absent does no harm, except into a cache.
void RunTimeAxes::mark_copy(NodeId id, CopyKernel& copy) const {
  const Node& node = entry_->graph[id];
  if (node.is<Gather>()) return;
  for (CopyKernel::Piece& piece : copy.pieces) {
    const Dims& shape = piece.to.layout.shape;
    Cutoffs arguments(shape.size());
    if (const Cache* cache = node.as<Cache>()) {
      if (entry_->tokens > 1) arguments[cache->axis] = Cutoff{kTokensArgument};
    } else {
      for (const Found& found : axes_of(id)) {
        if (shape[found.at.axis] == found.length) arguments[found.at.axis] = Cutoff{found.argument};
      }
    }
    if (std::ranges::any_of(arguments, &std::optional<Cutoff>::has_value))
      piece.arguments = arguments;
  }
}

void RunTimeAxes::mark(const std::vector<NodeId>& members, Kernel& kernel) const {
  if (entry_ == nullptr || std::holds_alternative<GatherKernel>(kernel.work)) return;
  if (auto* copy = std::get_if<CopyKernel>(&kernel.work)) return mark_copy(members.front(), *copy);
  if (std::ranges::all_of(members, [&](NodeId id) {
        return entry_->only_for_scores[id] && !is_always_whole_[id];
      })) {
    kernel.skip_argument = kScoresArgument;
  }
  auto* matrix = std::get_if<MatrixKernel>(&kernel.work);
  if (matrix == nullptr) return mark_nest(members, std::get<VectorKernel>(kernel.work).nest);
  // The bias is laid out as a side, and must be split with them.
  if (matrix->bias) matrix->nest.sides.push_back(*matrix->bias);
  mark_nest(members, matrix->nest);
  if (!matrix->bias) return;
  matrix->bias = matrix->nest.sides.back();
  matrix->nest.sides.pop_back();
}

}  // namespace systola::npu
