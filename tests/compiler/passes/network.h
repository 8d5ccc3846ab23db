// Builds float graphs as the importer would, and checks what a pass makes of them.
#pragma once

#include <string>

#include "compiler/graph/builder.h"
#include "tests/compiler/graph/random_values.h"

namespace systola::test {

using graph::Graph;
using graph::NodeId;

class Network : public graph::Builder {
 public:
  explicit Network(unsigned seed = 1) : random(seed) {}

  NodeId in(const Dims& shape);
  NodeId weights(const Dims& shape);
  NodeId scalar(float value) { return constant(Tensor::of<float>({}, {value})); }
  NodeId indices(const Dims& values) { return constant(Tensor::of({std::ssize(values)}, values)); }
  NodeId unary(ScalarOp op, NodeId x);
  NodeId binary(ScalarOp op, NodeId a, NodeId b);
  NodeId relu(NodeId x) { return map(max(Expr::input(0), Expr::constant(0)), {x}); }
  // Through 8 bits and back, with steps that keep the arithmetic exact.
  NodeId requantize(NodeId x);
  // These take and give NCHW. The Conv keeps the image's size.
  NodeId conv_nchw(NodeId x, int64_t channels, int64_t kernel = 3);
  NodeId max_pool_nchw(NodeId x);
  Graph ending_in(NodeId y);

  Random random;
};

// The primitives that depend on an input, in order: "View Conv Map View".
std::string outline(const Graph& graph);
// The node behind the first output.
const graph::Node& result_of(const Graph& graph);
// Runs both on the same random inputs.
void expect_same_values(const Graph& before, const Graph& after);
// Applies a pass or the whole pipeline, and checks that the result is valid and means the same.
Graph checked(Graph (*pass)(const Graph&), const Graph& graph);
Graph optimized(const Graph& graph);

}  // namespace systola::test
