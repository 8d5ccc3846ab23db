// Appends nodes to a graph and works out their types. Operands that do not fit together are
// InputErrors that say why; the importer adds the node's name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace systola::graph {

class Builder {
 public:
  const Graph& graph() const { return graph_; }
  // Nodes move as the graph grows: keep ids, not references.
  const Node& operator[](NodeId id) const { return graph_[id]; }
  Dims shape(NodeId id) const { return graph_[id].type.shape; }
  DType dtype(NodeId id) const { return graph_[id].type.dtype; }
  int rank(NodeId id) const { return graph_[id].type.rank(); }
  Graph finish() { return std::move(graph_); }

  // Given to every node added from now on.
  void set_origins(std::vector<std::string> origins) { origins_ = std::move(origins); }
  const std::vector<std::string>& origins() const { return origins_; }
  // Any node, as it is.
  NodeId add(Op op, std::vector<NodeId> inputs, TensorType type);

  NodeId input(std::string name, TensorType type, std::optional<DType> declared = {},
               Input op = {});
  void output(std::string name, NodeId node, std::optional<DType> declared = {});
  NodeId constant(LazyTensor value);

  // Broadcasts as NumPy does, with Views to raise ranks.
  NodeId map(Expr expr, std::vector<NodeId> inputs, MapRole role = MapRole::plain);
  NodeId cast(NodeId x, DType to);
  // ONNX's QuantizeLinear and DequantizeLinear. `scale` and `zero_point` broadcast against `x`,
  // and the zero point has the codes' type.
  NodeId quantize(NodeId x, NodeId scale, NodeId zero_point);
  NodeId dequantize(NodeId x, NodeId scale, NodeId zero_point, bool of_nibbles = false);

  NodeId view(NodeId x, Layout layout);
  NodeId reshape(NodeId x, Dims shape);
  NodeId transpose(NodeId x, const Dims& permutation);
  // `count` elements of an axis from `start`, `step` apart.
  NodeId slice(NodeId x, int axis, int64_t start, int64_t count, int64_t step = 1);
  NodeId broadcast(NodeId x, const Dims& shape);
  // A negative amount crops.
  NodeId pad(NodeId x, const Dims& before, const Dims& after, double value);
  NodeId concat(std::vector<NodeId> parts, int axis);

  // Whole axes, which keep size 1.
  NodeId reduce(NodeId x, ReduceOp op, const Dims& axes);
  NodeId pool(NodeId x, ReduceOp op, std::vector<WindowAxis> window, Dims output_shape);
  // Operands of rank 2 or more, raised to one rank. These two fill in `model_macs` where it is 0.
  NodeId matmul(NodeId data, NodeId weights, std::optional<NodeId> bias = {}, MatMul op = {});
  NodeId conv(NodeId data, NodeId weights, std::optional<NodeId> bias, Conv op,
              const Dims& output_spatial);

  // The products from this node on are none of the model's own work.
  void discount_products(NodeId first);

  NodeId gather(NodeId data, NodeId indices, int axis);
  NodeId scatter(NodeId data, NodeId indices, NodeId updates, std::optional<ReduceOp> combine);
  NodeId scan(NodeId x, ReduceOp op, int axis);
  NodeId sort(NodeId x, int axis, bool descending);
  NodeId suppress(std::vector<NodeId> inputs, int64_t picks, bool centred);

 private:
  NodeId add_checked(Op op, std::vector<NodeId> inputs, TensorType type);
  NodeId raise_rank(NodeId x, int to);

  Graph graph_;
  std::vector<std::string> origins_;
};

}  // namespace systola::graph
