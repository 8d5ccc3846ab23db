// A convolution may read or write its channels in any order, if its weights are put in that order.
// So a shuffle of channels before or after it leaves at most a copy of whole runs:
//
//   conv(reshape(transpose(x)), w)      ->  conv(x, rows of w reordered)
//   view(map(conv(x, w)))               ->  view'(map(conv(x, columns of w reordered)))
#include <algorithm>

#include "compiler/passes/analysis/queries.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"

namespace systola::passes {

using namespace graph;

namespace {

// Reads an axis of a constant through a layout, which takes each of its positions once.
NodeId shuffled(Rewriter& out, NodeId constant, int axis, const Layout& order) {
  const Dims shape = out.shape(constant);
  if (shape[axis] == 1) return constant;
  const int64_t inner = dense_strides(shape)[axis];
  Layout layout{{element_count(shape) / shape[axis] / inner}, {shape[axis] * inner}};
  for (size_t d = 0; d < order.shape.size(); ++d) {
    layout.shape.push_back(order.shape[d]);
    layout.strides.push_back(order.strides[d] * inner);
  }
  layout.shape.push_back(inner);
  layout.strides.push_back(1);
  return add_reshape(out, add_view(out, constant, layout), shape);
}

bool has_one_varying_input(const Graph& graph, const Node& node) {
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                     [&](NodeId id) { return graph[under_views(graph, id)].is<Constant>(); });
}

bool has_own_weights(const Graph& graph, const Node& node) {
  return node.is<Conv>() && node.as<Conv>()->groups == 1 && has_one_varying_input(graph, node);
}

std::optional<NodeId> fold_before(Rewriter& out, NodeId old) {
  const Graph& graph = out.source();
  const Node& conv = graph[old];
  const Node& reshape = graph[conv.inputs[0]];
  if (!reshape.is<View>() || !reshape.as<View>()->layout.is_dense()) return std::nullopt;
  const Node& shuffle = graph[reshape.inputs[0]];
  if (!shuffle.is<View>() || shuffle.type.count() != reshape.type.count()) return std::nullopt;
  const Layout& layout = shuffle.as<View>()->layout;
  const std::optional<int> first = trailing_axes(layout.shape, reshape.type.shape.back());
  if (!first || *first == shuffle.type.rank()) return std::nullopt;
  const Dims order = order_in_memory(layout, *first);
  if (layout.strides.back() == 1 || layout.strides[order.back()] != 1) return std::nullopt;

  Dims channel_order(order.begin() + *first, order.end());
  for (int64_t& axis : channel_order) axis -= *first;
  const Layout channels = Layout::dense({layout.shape.begin() + *first, layout.shape.end()});
  std::vector<NodeId> inputs = out.mapped_inputs(old);
  inputs[1] = shuffled(out, inputs[1], out.rank(inputs[1]) - 2, channels.permuted(channel_order));
  out.set_origins(reshape.origins);
  inputs[0] = add_reshape(out, add_view(out, out.mapped(shuffle.inputs[0]), layout.permuted(order)),
                          reshape.type.shape);
  out.set_origins(conv.origins);
  return out.add(conv.op, std::move(inputs), conv.type);
}

std::optional<NodeId> fold_after(Rewriter& out, NodeId old, const std::vector<Uses>& uses) {
  const Graph& graph = out.source();
  const NodeId last = graph[old].inputs[0];
  const Node* map = as_plain_map(graph[last]) != nullptr ? &graph[last] : nullptr;
  const NodeId conv = map != nullptr && !map->inputs.empty() ? map->inputs[0] : last;
  Layout layout = graph[old].as<View>()->layout;
  if (!has_own_weights(graph, graph[conv]) || !uses[conv].only_reader() ||
      !uses[last].only_reader() || graph[last].type.shape != graph[conv].type.shape ||
      !is_rearrangement(layout, graph[last].type.count())) {
    return std::nullopt;
  }
  // The View's axes that the channels are cut into, in its order.
  const int64_t count = graph[last].type.shape.back();
  Layout order;
  for (size_t d = layout.shape.size(); d-- > 0;) {
    if (layout.shape[d] == 1 || layout.strides[d] >= count) continue;
    const int64_t stride = element_count(order.shape);
    order.shape.insert(order.shape.begin(), layout.shape[d]);
    order.strides.insert(order.strides.begin(), std::exchange(layout.strides[d], stride));
  }
  if (element_count(order.shape) != count || order.is_dense() || layout.strides.back() != 1)
    return std::nullopt;
  if (map != nullptr && !has_one_varying_input(graph, *map)) return std::nullopt;

  const auto add_shuffled = [&](NodeId id, NodeId first) {
    out.set_origins(graph[id].origins);
    std::vector<NodeId> inputs = out.mapped_inputs(id);
    for (NodeId& input : std::span(inputs).subspan(1))
      input = shuffled(out, input, out.rank(input) - 1, order);
    inputs[0] = first;
    return out.add(graph[id].op, std::move(inputs), graph[id].type);
  };
  NodeId result = add_shuffled(conv, out.mapped(graph[conv].inputs[0]));
  if (map != nullptr) result = add_shuffled(last, result);
  out.set_origins(graph[old].origins);
  return add_view(out, result, layout);
}

}  // namespace

Graph fold_shuffles(const Graph& graph) {
  const Graph before = rewrite(graph, [&](Rewriter& out, NodeId old) {
    return has_own_weights(graph, graph[old]) ? fold_before(out, old) : std::nullopt;
  });
  const std::vector<Uses> uses = find_uses(before);
  return rewrite(before, [&](Rewriter& out, NodeId old) {
    return before[old].is<View>() ? fold_after(out, old, uses) : std::nullopt;
  });
}

}  // namespace systola::passes
