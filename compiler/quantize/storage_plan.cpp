#include "compiler/quantize/storage_plan.h"

#include <algorithm>
#include <numeric>

namespace systola::quantize {
namespace {

using namespace graph;

struct Read {
  NodeId tensor = 0;
  NodeId reader = 0;
};

// Squares, powers and exponentials have a few large values and many small ones, which 8 bits would
// round to zero. A choice may hold positions or a mask.
bool needs_float_terms(const Expr& x) {
  using enum ScalarOp;
  if (x.op() == select) return x.arg(1).is_constant() || x.arg(2).is_constant();
  if (x.op() != mul) return x.op() == exp || x.op() == pow;
  return x.arg(0).identity() == x.arg(1).identity() || needs_float_terms(x.arg(0));
}

// Whether a small error in an operand can move the result by a whole number.
bool has_steps(const Expr& expr) {
  return std::ranges::any_of(flatten(expr), [](const ExprStep& step) {
    const ScalarOp op = step.expr.op();
    return op == ScalarOp::floor || op == ScalarOp::ceil || op == ScalarOp::round ||
           (op == ScalarOp::cast && !is_float(step.expr.type()));
  });
}

class Planner {
 public:
  Planner(const Graph& graph, const std::vector<Uses>& uses, const passes::KernelPairs& pairs,
          const Constants& constants)
      : graph_(graph), uses_(uses), pairs_(pairs), constants_(constants) {}

  StoragePlan run() {
    form_groups();
    for (StorageGroup& group : plan_.groups) {
      std::ranges::copy_if(group.members, std::back_inserter(group.read),
                           [&](NodeId id) { return is_read_outside(id); });
      group.declared = declared_encoding(group);
      feeds_array_.push_back(std::ranges::any_of(reads(group), [&](const Read& read) {
        const Node& reader = graph_[read.reader];
        return reader.product() != nullptr &&
               (reader.inputs[0] == read.tensor || reader.inputs[1] == read.tensor);
      }));
      suits_pools_.push_back(
          std::ranges::all_of(group.members, [&](NodeId id) { return is_layer_result(id); }));
    }
    plan_.is_slice.resize(graph_.size());
    const std::vector<bool> convolutional = find_convolutional();
    for (size_t g = 0; g < plan_.groups.size(); ++g) {
      StorageGroup& group = plan_.groups[g];
      const bool is_activation = std::ranges::all_of(group.members, [&](NodeId id) {
        return convolutional[id] && !uses_[id].is_output && !is_softmax_numerator(graph_, id);
      });
      const auto tolerant = [&](const Read& read) { return tolerates_codes(read); };
      group.calibrated =
          is_float(graph_[group.members[0]].type.dtype) && !group.declared &&
          (feeds_array_[g] || (is_activation && std::ranges::all_of(reads(group), tolerant)));
      if (group.calibrated) refine(group);
      for (const Slice& slice : group.slices) plan_.is_slice[slice.view] = true;
    }
    return std::move(plan_);
  }

 private:
  void refine(StorageGroup& group) const {
    const NodeId source = group.members[0];
    const auto others = std::span(group.members).subspan(1);
    const auto is_view = [&](NodeId id) { return graph_[id].is<View>(); };
    if (constants_.has(source) || !std::ranges::all_of(others, is_view)) return;
    const std::optional<NodeId> anchor = pairs_.anchor_of[source];
    const bool is_map = is_plain_map(source);
    if (graph_[anchor.value_or(source)].is<MatMul>()) {
      group.slices = find_slices(graph_, uses_, source);
    }
    // An epilogue has one result, so a float16 copy would take two more passes over memory. Nor is
    // it smoothed: after an activation, a channel that was quiet may be loud on another sample.
    if (!is_map || anchor || !group.slices.empty() || graph_[source].type.count() == 0) return;

    const std::vector<Read> all = reads(group);
    const auto by_matmul = [&](const Read& read) { return graph_[read.reader].is<MatMul>(); };
    const auto by_lanes = [&](const Read& read) {
      return read.tensor == source && is_plain_map(read.reader);
    };
    if (std::ranges::none_of(all, by_matmul)) return;
    group.keeps_half = std::ranges::any_of(all, by_lanes);
    const auto undoes_factors = [&](const Read& read) {
      return meets_constant_weights(read) || (group.keeps_half && by_lanes(read));
    };
    group.smoothed =
        graph_[source].type.rank() > 0 && std::ranges::all_of(all, undoes_factors) &&
        std::ranges::all_of(others, [&](NodeId id) { return keeps_channels(graph_, id); }) &&
        std::ranges::none_of(group.members, [&](NodeId id) { return uses_[id].is_output; });
  }

  bool is_plain_map(NodeId id) const {
    return graph_[id].is<Map>() && graph_[id].as<Map>()->role == MapRole::plain;
  }

  bool meets_constant_weights(const Read& read) const {
    const Node& reader = graph_[read.reader];
    return reader.is<MatMul>() && graph_[reader.inputs[1]].is<Constant>() &&
           reader.type.dtype == DType::f32 && reader.inputs[0] == read.tensor &&
           std::ranges::count(reader.inputs, read.tensor) == 1;
  }

  // What is joined to other values keeps its own, finer, scale if it has other readers.
  bool shares_storage(NodeId tensor, NodeId reader) const {
    const Node& node = graph_[reader];
    if (constants_.has(tensor)) return false;
    if (node.is<Concat>() || (node.is<Pad>() && node.as<Pad>()->value != 0)) {
      return uses_[tensor].only_reader() == reader;
    }
    if (node.is<Reduce>()) return node.as<Reduce>()->op == ReduceOp::max;
    return node.is<View>() || node.is<Pad>() || (node.is<Gather>() && node.inputs[0] == tensor);
  }

  bool is_read_outside(NodeId id) const {
    const auto shares = [&](NodeId reader) { return shares_storage(id, reader); };
    return uses_[id].is_output || !std::ranges::all_of(uses_[id].readers, shares);
  }

  void form_groups() {
    std::vector<NodeId> leader(graph_.size());
    std::iota(leader.begin(), leader.end(), 0);
    const auto find = [&](NodeId id) {
      while (leader[id] != id) id = leader[id] = leader[leader[id]];
      return id;
    };
    for (NodeId id = 0; id < graph_.size(); ++id) {
      for (const NodeId input : graph_[id].inputs) {
        if (shares_storage(input, id)) leader[find(id)] = find(input);
      }
    }
    std::vector<int> numbers(graph_.size(), -1);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      int& number = numbers[find(id)];
      if (number < 0) {
        number = static_cast<int>(plan_.groups.size());
        plan_.groups.emplace_back();
      }
      plan_.group_of.push_back(number);
      plan_.groups[number].members.push_back(id);
    }
  }

  // Those that leave the group.
  std::vector<Read> reads(const StorageGroup& group) const {
    std::vector<Read> all;
    for (const NodeId member : group.members) {
      for (const NodeId reader : uses_[member].readers) {
        if (!shares_storage(member, reader)) all.push_back({member, reader});
      }
    }
    return all;
  }

  std::optional<Encoding> declared_encoding(const StorageGroup& group) const {
    if (std::ranges::any_of(group.members, [&](NodeId id) { return uses_[id].is_output; }))
      return {};
    std::optional<Encoding> common;
    for (const Read& read : reads(group)) {
      const Node& reader = graph_[read.reader];
      if (!reader.is<Map>() || reader.as<Map>()->role != MapRole::quantize ||
          constants_.has(read.tensor)) {
        return {};
      }
      const std::optional<Encoding> encoding = constants_.encoding(reader);
      if (!encoding || (common && *common != *encoding)) return {};
      common = encoding;
    }
    return common;
  }

  // What comes from a Conv with no MatMul in between.
  std::vector<bool> find_convolutional() const {
    std::vector<bool> found(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      found[id] =
          node.is<Conv>() || (!node.is<MatMul>() &&
                              std::ranges::any_of(node.inputs, [&](NodeId i) { return found[i]; }));
    }
    return found;
  }

  // What a pool reads, as opposed to the terms inside a norm, a softmax or an ArgMax.
  bool is_layer_result(NodeId id) const {
    const Map* map = graph_[id].as<Map>();
    return map == nullptr || (pairs_.anchor_of[id] && !needs_float_terms(map->expr));
  }

  bool tolerates_codes(const Read& read) const {
    const Node& reader = graph_[read.reader];
    const bool feeds_array = feeds_array_[plan_.group_of[read.reader]];
    if (reader.is<Reduce>()) return suits_pools_[plan_.group_of[read.tensor]];
    if (reader.is<Concat>() || reader.is<Pad>()) return feeds_array;
    // A broadcast operand is small, and its error would repeat.
    if (!reader.is<Map>() || graph_[read.tensor].type.shape != reader.type.shape) return false;
    if (has_steps(reader.as<Map>()->expr)) return false;
    const std::optional<NodeId> anchor = pairs_.anchor_of[read.reader];
    return feeds_array || (anchor && graph_[*anchor].is<Conv>());
  }

  const Graph& graph_;
  const std::vector<Uses>& uses_;
  const passes::KernelPairs& pairs_;
  const Constants& constants_;
  StoragePlan plan_;
  // By group.
  std::vector<bool> feeds_array_;
  std::vector<bool> suits_pools_;
};

}  // namespace

StoragePlan plan_storage(const Graph& graph, const std::vector<Uses>& uses,
                         const passes::KernelPairs& pairs, const Constants& constants) {
  return Planner(graph, uses, pairs, constants).run();
}

bool is_softmax_numerator(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const Map* map = node.as<Map>();
  if (map == nullptr || map->expr.op() != ScalarOp::exp) return false;
  const Expr& difference = map->expr.arg(0);
  if (difference.op() != ScalarOp::sub || difference.arg(0).op() != ScalarOp::input ||
      difference.arg(1).op() != ScalarOp::input) {
    return false;
  }
  const NodeId x = node.inputs[difference.arg(0).input_index()];
  const Node& largest = graph[node.inputs[difference.arg(1).input_index()]];
  const Reduce* reduce = largest.as<Reduce>();
  if (reduce == nullptr || reduce->op != ReduceOp::max || largest.inputs[0] != x) return false;
  for (size_t d = 0; d < reduce->window.size(); ++d) {
    const WindowAxis& axis = reduce->window[d];
    if (axis != WindowAxis{} && axis != WindowAxis{.size = graph[x].type.shape[d]}) return false;
  }
  return true;
}

}  // namespace systola::quantize
