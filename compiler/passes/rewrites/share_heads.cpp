// Query heads that share a key head: where a MatMul's second operand repeats each of its matrices
// along a batch axis, that axis is split, and the product broadcasts instead.
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"

namespace systola::passes {
namespace {

using namespace graph;

struct SharedHeads {
  NodeId source = 0;
  Layout layout;  // with the split axis, whose inner part has size 1
};

std::optional<SharedHeads> without_copies(const Graph& graph, NodeId id, int axis, int64_t group) {
  std::optional<Layout> layout = Layout::dense(graph[id].type.shape);
  layout->shape[axis] /= group;
  layout->shape.insert(layout->shape.begin() + axis + 1, group);
  layout->strides = dense_strides(layout->shape);
  for (; graph[id].is<View>(); id = graph[id].inputs[0]) {
    layout = compose(*layout, graph[id].as<View>()->layout);
    if (!layout) return std::nullopt;
    if (layout->strides[axis + 1] != 0) continue;
    layout->shape[axis + 1] = 1;
    return SharedHeads{graph[id].inputs[0], *layout};
  }
  return std::nullopt;
}

}  // namespace

Graph share_heads(const Graph& graph) {
  return rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const Node& node = graph[old];
    if (!node.is<MatMul>() || node.type.rank() < 3 || node.type.count() == 0) return std::nullopt;
    const int axis = node.type.rank() - 3;
    const int64_t heads = graph[node.inputs[1]].type.shape[axis];
    if (graph[node.inputs[0]].type.shape[axis] != heads) return std::nullopt;
    for (int64_t group = heads; group > 1 && graph[node.inputs[1]].is<View>(); --group) {
      const auto shared =
          heads % group == 0 ? without_copies(graph, node.inputs[1], axis, group) : std::nullopt;
      if (!shared) continue;
      const auto split = [&](Dims shape) {
        shape[axis] /= group;
        shape.insert(shape.begin() + axis + 1, group);
        return shape;
      };
      std::vector<NodeId> inputs = out.mapped_inputs(old);
      inputs[0] = add_reshape(out, inputs[0], split(out.shape(inputs[0])));
      inputs[1] = add_view(out, out.mapped(shared->source), shared->layout);
      const NodeId product = out.add(node.op, inputs, {node.type.dtype, split(node.type.shape)});
      return add_reshape(out, product, node.type.shape);
    }
    return std::nullopt;
  });
}

}  // namespace systola::passes
