#include "compiler/npu/lower/row_kernels.h"

#include <algorithm>
#include <map>
#include <utility>

namespace systola::npu {
namespace {

using namespace graph;

constexpr size_t kMostMembers = 24;

bool reduces_rows(const Graph& graph, const Node& node) {
  const Reduce* reduce = node.as<Reduce>();
  if (reduce == nullptr || node.type.dtype != DType::f32 || node.type.rank() == 0) return false;
  Dims rows = graph[node.inputs[0]].type.shape;
  std::vector<WindowAxis> window(rows.size());
  window.back().size = std::exchange(rows.back(), 1);
  return reduce->window == window && node.type.shape == rows;
}

// The shape that a group would have if this node began it.
std::optional<Dims> row_shape(const Graph& graph, const passes::KernelPairs& pairs, NodeId id) {
  const Node& node = graph[id];
  if (reduces_rows(graph, node)) return graph[node.inputs[0]].type.shape;
  const std::optional<NodeId> anchor = pairs.anchor_of[id];
  if (!node.is<Map>() || is_driver_work(graph, id) || is_expansion(node) || node.type.rank() == 0 ||
      (anchor && !reduces_rows(graph, graph[*anchor]))) {
    return std::nullopt;
  }
  return node.type.shape;
}

bool has(const RowGroup& group, NodeId id) {
  return std::ranges::binary_search(group.members, id);
}

bool reads_from(const RowGroup& group, const Node& node) {
  return std::ranges::any_of(node.inputs, [&](NodeId input) { return has(group, input); });
}

// Only float32 passes between members, since only that goes through memory unchanged.
bool can_join(const Graph& graph, const RowGroup& group, const Node& node, const Dims& shape) {
  // A reduction's epilogue still joins it.
  if (group.members.empty() ||
      (group.members.size() >= kMostMembers && !graph[group.members.back()].is<Reduce>())) {
    return false;
  }
  Dims rows = group.shape;
  rows.back() = 1;
  const bool fits = shape == group.shape || (node.is<Map>() && shape == rows);
  const bool related =
      reads_from(group, node) || std::ranges::any_of(group.members, [&](NodeId member) {
        return std::ranges::find_first_of(graph[member].inputs, node.inputs) !=
               graph[member].inputs.end();
      });
  return fits && related && std::ranges::none_of(node.inputs, [&](NodeId input) {
           return has(group, input) && graph[input].type.dtype != DType::f32;
         });
}

// Maps that all read the same tensor of their own size, which then is loaded once.
bool are_siblings(const Graph& graph, const RowGroup& group) {
  if (group.members.size() < 2) return false;
  return std::ranges::any_of(graph[group.members.front()].inputs, [&](NodeId input) {
    return graph[input].type.shape == group.shape &&
           std::ranges::all_of(group.members, [&](NodeId member) {
             return std::ranges::count(graph[member].inputs, input) > 0;
           });
  });
}

// A lone reduction does better as a kernel that may cut its rows. And one that stays outside the
// group with its epilogue must not lose either to it.
bool is_worthwhile(const Graph& graph, const passes::KernelPairs& pairs, const RowGroup& group) {
  const auto is_reduce = [&](NodeId id) { return graph[id].is<Reduce>(); };
  const auto is_full = [&](NodeId id) { return graph[id].type.shape == group.shape; };
  const auto keeps_pair = [&](NodeId id) {
    const std::optional<NodeId> partner =
        pairs.anchor_of[id] ? pairs.anchor_of[id] : pairs.epilogue_of[id];
    return !partner || has(group, *partner);
  };
  return (std::ranges::any_of(group.members, is_reduce) || are_siblings(graph, group)) &&
         std::ranges::any_of(group.members, is_full) &&
         std::ranges::all_of(group.members, keeps_pair);
}

}  // namespace

std::vector<RowGroup> find_row_groups(const Graph& graph, const passes::KernelPairs& pairs,
                                      int64_t longest_row) {
  std::vector<RowGroup> groups;
  RowGroup open;
  const auto close = [&] {
    if (is_worthwhile(graph, pairs, open)) groups.push_back(open);
    open = {};
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is<Constant>() || (node.is<View>() && !reads_from(open, node))) continue;
    const std::optional<Dims> shape = row_shape(graph, pairs, id);
    if (!shape || !can_join(graph, open, node, *shape)) {
      close();
      if (!shape || shape->back() < 2 || shape->back() > longest_row || element_count(*shape) == 0)
        continue;
      open.shape = *shape;
    }
    open.members.push_back(id);
  }
  close();
  return groups;
}

VectorKernel row_kernel(const Graph& graph, const std::vector<Uses>& uses, const RowGroup& group,
                        Placement& placement) {
  const Numbers& numbers = placement.numbers();
  const auto place = [&](NodeId id, Traced zero) {
    Operand operand = placement.of(id);
    operand.layout = operand.layout.broadcast(group.shape);
    operand.zero_point = zero;
    return operand;
  };
  Nest nest;
  nest.window.resize(group.shape.size());
  std::map<std::pair<NodeId, int32_t>, Expr> sides;
  for (const NodeId member : group.members) {
    const Node& node = graph[member];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Traced zero_point = numbers.input_zero_point(member, i);
      const std::pair key(node.inputs[i], zero_point.value);
      if (has(group, key.first) || sides.contains(key)) continue;
      nest.sides.push_back(place(key.first, zero_point));
      sides[key] = Expr::input(static_cast<int>(nest.sides.size()));
    }
  }

  std::map<NodeId, Expr> values;
  for (const NodeId member : group.members) {
    const Node& node = graph[member];
    std::vector<Expr> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const NodeId input = node.inputs[i];
      inputs.push_back(has(group, input)
                           ? values.at(input)
                           : sides.at({input, numbers.input_zero_point(member, i).value}));
    }
    const Map* map = node.as<Map>();
    if (map != nullptr) {
      values[member] = substitute(map->expr, inputs);
    } else {
      const Reduce& reduce = *node.as<Reduce>();
      nest.row_reductions.push_back({inputs[0], reduce.op});
      values[member] =
          Expr::input(static_cast<int>(nest.sides.size() + nest.row_reductions.size()));
    }
    const auto is_member = [&](NodeId id) { return has(group, id); };
    if (uses[member].is_output || !std::ranges::all_of(uses[member].readers, is_member)) {
      const LaneConversion lanes = map != nullptr ? *map->lanes : LaneConversion{};
      nest.results.push_back(
          {values[member],
           place(member, map != nullptr ? numbers.output_zero_point(member) : Traced()),
           lanes.stops});
    }
  }
  return {std::move(nest)};
}

}  // namespace systola::npu
