// A product's sum may run in any order. So a MatMul reads flattened data in the order in which it
// is stored, and its weights' rows are put in that order.
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"

namespace systola::passes {

using namespace graph;

namespace {

NodeId reorder_rows(Rewriter& out, NodeId weights, const Dims& flattened, const Dims& order,
                    int first) {
  const Dims shape = out.shape(weights);
  Dims split{element_count(Dims(shape.begin(), shape.end() - 2))};
  Dims split_order{0};
  for (size_t axis = first; axis < flattened.size(); ++axis) {
    split.push_back(flattened[axis]);
    split_order.push_back(order[axis] - first + 1);
  }
  split_order.push_back(std::ssize(split));
  split.push_back(shape.back());
  return add_reshape(out, add_view(out, weights, Layout::dense(split).permuted(split_order)),
                     shape);
}

}  // namespace

Graph fold_flatten_order(const Graph& graph) {
  const std::vector<bool> varying = find_varying(graph);
  return rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const Node& node = graph[old];
    if (!node.is<MatMul>() || !varying[node.inputs[0]] || varying[node.inputs[1]]) {
      return std::nullopt;
    }
    const Node& flatten = graph[node.inputs[0]];
    if (!flatten.is<View>() || !flatten.as<View>()->layout.is_dense()) return std::nullopt;
    const Node& transposed = graph[flatten.inputs[0]];
    if (!transposed.is<View>() || transposed.type.count() != flatten.type.count()) {
      return std::nullopt;
    }
    const Layout& layout = transposed.as<View>()->layout;
    const std::optional<int> first = trailing_axes(layout.shape, flatten.type.shape.back());
    if (!first || layout.is_dense()) return std::nullopt;
    const Dims order = order_in_memory(layout, *first);
    if (!layout.permuted(order).is_dense()) return std::nullopt;

    std::vector<NodeId> inputs = out.mapped_inputs(old);
    inputs[1] = reorder_rows(out, inputs[1], layout.shape, order, *first);
    out.set_origins(flatten.origins);
    inputs[0] = add_view(out, out.mapped(transposed.inputs[0]),
                         {flatten.type.shape, dense_strides(flatten.type.shape), layout.offset});
    out.set_origins(node.origins);
    return out.add(node.op, std::move(inputs), node.type);
  });
}

}  // namespace systola::passes
