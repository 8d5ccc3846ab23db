#include "tests/compiler/passes/network.h"

#include <gtest/gtest.h>

#include <cmath>

#include "compiler/graph/interpreter.h"
#include "compiler/graph/printer.h"
#include "compiler/graph/verifier.h"
#include "compiler/passes/pipeline.h"

namespace systola::test {

using namespace graph;

NodeId Network::in(const Dims& shape) {
  return input(fmt::format("x{}", graph().inputs.size()), {DType::f32, shape});
}

NodeId Network::weights(const Dims& shape) {
  Tensor value = random.tensor(DType::f32, shape, -2, 2, 0.5);
  return constant({value.type(), [value] { return value; }});
}

NodeId Network::unary(ScalarOp op, NodeId x) {
  return map(Expr::apply(op, {Expr::input(0)}), {x});
}

NodeId Network::binary(ScalarOp op, NodeId a, NodeId b) {
  return map(Expr::apply(op, {Expr::input(0), Expr::input(1)}), {a, b});
}

NodeId Network::requantize(NodeId x) {
  const NodeId scale = scalar(0.25);
  const NodeId zero_point = constant(Tensor::of<int8_t>({}, {3}));
  return dequantize(quantize(x, scale, zero_point), scale, zero_point);
}

NodeId Network::conv_nchw(NodeId x, int64_t channels, int64_t kernel) {
  const Dims image = shape(x);
  const WindowAxis window{.size = kernel, .pad_before = kernel / 2};
  const NodeId w = transpose(weights({channels, image[1], kernel, kernel}), {2, 3, 1, 0});
  const NodeId y =
      conv(transpose(x, {0, 2, 3, 1}), w, {}, {{}, {window, window}}, {image[2], image[3]});
  return transpose(y, {0, 3, 1, 2});
}

NodeId Network::max_pool_nchw(NodeId x) {
  const Dims image = shape(x);
  return pool(x, ReduceOp::max, {{}, {}, {2, 2}, {2, 2}},
              {image[0], image[1], (image[2] + 1) / 2, (image[3] + 1) / 2});
}

Graph Network::ending_in(NodeId y) {
  output("y", y);
  return finish();
}

std::string outline(const Graph& graph) {
  const std::vector<bool> varying = find_varying(graph);
  std::string text;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!varying[id] || graph[id].is<Input>()) continue;
    text += fmt::format("{}{}", text.empty() ? "" : " ", op_name(graph[id].op));
  }
  return text;
}

const Node& result_of(const Graph& graph) {
  return graph[graph.outputs.front().node];
}

void expect_same_values(const Graph& before, const Graph& after) {
  Random random(7);
  std::vector<Tensor> inputs;
  for (const Port& port : before.inputs)
    inputs.push_back(random.floats(before[port.node].type.shape));
  const std::vector<Tensor> expected = Interpreter(before).run(inputs);
  const std::vector<Tensor> actual = Interpreter(after).run(inputs);
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t output = 0; output < expected.size(); ++output) {
    ASSERT_EQ(after.outputs[output].name, before.outputs[output].name);
    ASSERT_EQ(actual[output].type(), expected[output].type());
    for (int64_t i = 0; i < expected[output].count(); ++i) {
      const double want = expected[output].number(i);
      const double got = actual[output].number(i);
      if (got == want || (std::isnan(got) && std::isnan(want))) continue;
      ASSERT_NEAR(got, want, 1e-5 * (1 + std::abs(want)))
          << "element " << i << " of output " << output << "\n"
          << to_text(before) << "became\n"
          << to_text(after);
    }
  }
}

Graph checked(Graph (*pass)(const Graph&), const Graph& graph) {
  verify(graph);
  Graph result = pass(graph);
  verify(result);
  expect_same_values(graph, result);
  return result;
}

Graph optimized(const Graph& graph) {
  return checked(
      [](const Graph& source) {
        return passes::optimize(source, [](auto, const Graph& stage) { verify(stage); });
      },
      graph);
}

}  // namespace systola::test
