#include "compiler/graph/printer.h"
#include "tests/compiler/graph/support.h"

namespace systola::test {
namespace {

using namespace graph;
using testing::ElementsAre;

// y = x * -w, where the model is float16 and w counts how often it is read.
Graph scaling_graph(int& reads) {
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {2}}, DType::f16);
  const NodeId w = b.constant({{DType::f32, {1}}, [&reads] {
                                 ++reads;
                                 return Tensor::of<float>({1}, {3});
                               }});
  const NodeId negated = b.map(Expr::apply(ScalarOp::neg, {Expr::input(0)}), {w});
  b.set_origins({"scale", "again"});
  b.output("y", b.map(Expr::input(0) * Expr::input(1), {x, negated}), DType::f16);
  return b.finish();
}

TEST(Interpreter, ConvertsPortsAndShowsVaryingValuesOnEveryRun) {
  int reads = 0;
  const Graph graph = scaling_graph(reads);
  Interpreter interpreter(graph);
  for (const float x : {1.0F, 2.0F}) {
    std::vector<NodeId> seen;
    const std::vector<Tensor> inputs{Tensor::of<float>({2}, {x, 5}).cast(DType::f16)};
    const auto outputs = interpreter.run(inputs, [&](NodeId id, auto&) { seen.push_back(id); });
    EXPECT_EQ(outputs[0], Tensor::of<float>({2}, {-3 * x, -15}).cast(DType::f16));
    EXPECT_THAT(seen, ElementsAre(0, 3));
  }
  EXPECT_EQ(reads, 1);
}

TEST(Interpreter, RefusesInputsThatDoNotFit) {
  int reads = 0;
  const Graph graph = scaling_graph(reads);
  const std::vector<Tensor> inputs{Tensor(DType::f16, {3})};
  EXPECT_THAT([&] { Interpreter(graph).run(inputs); }, fails_with("input 'x' is float16[3]"));
  EXPECT_THAT([&] { Interpreter(graph).run({}); }, fails_with("takes 1 inputs"));
}

TEST(Printer, GivesALinePerNodeWithoutReadingWeights) {
  int reads = 0;
  EXPECT_EQ(to_text(scaling_graph(reads)),
            "input 'x': float16 = %0\n"
            "%0: float32[2] = Input\n"
            "%1: float32[1] = Constant\n"
            "%2: float32[1] = Map(%1) {neg(x0)}\n"
            "%3: float32[2] = Map(%0, %2) {x0 * x1}  # scale, again\n"
            "output 'y': float16 = %3\n");
  EXPECT_EQ(reads, 0);
}

TEST(Verifier, NamesTheNodeThatBreaksARule) {
  const auto verifying = [](auto spoil) {
    return [spoil] {
      int reads = 0;
      Graph graph = scaling_graph(reads);
      spoil(graph, graph.nodes[3]);
      verify(graph);
    };
  };
  EXPECT_NO_THROW(verifying([](Graph&, Node&) {})());
  EXPECT_THAT(verifying([](Graph&, Node& node) { node.inputs[1] = 3; }),
              fails_with<InternalError>("Map %3 (node 'scale'): its input %3"));
  EXPECT_THAT(verifying([](Graph&, Node& node) { node.inputs.pop_back(); }),
              fails_with<InternalError>("missing input 1"));
  EXPECT_THAT(verifying([](Graph&, Node& node) { node.type.shape = {3}; }),
              fails_with<InternalError>("cannot broadcast 2 to 3"));
  EXPECT_THAT(verifying([](Graph&, Node& node) { node.type.dtype = DType::i8; }),
              fails_with<InternalError>("not int8[2]"));
  EXPECT_THAT(verifying([](Graph& graph, Node&) { graph.inputs.clear(); }),
              fails_with<InternalError>("0 input ports"));
  EXPECT_THAT(verifying([](Graph& graph, Node&) { graph.outputs[0].node = 9; }),
              fails_with<InternalError>("port 'y'"));
}

TEST(Builder, SaysWhyOperandsDoNotFit) {
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {2, 3}});
  const NodeId y = b.input("y", {DType::f32, {4, 2}});
  const Expr sum = Expr::input(0) + Expr::input(1);
  EXPECT_THAT([&] { b.map(sum, {x, y}); }, fails_with("cannot broadcast 4x2 to 2x3"));
  EXPECT_THAT([&] { b.matmul(x, y); }, fails_with("cannot multiply 2x3 by 4x2"));
  EXPECT_THAT([&] { b.matmul(y, x, x); }, fails_with("the bias is float32[2x3]"));
  EXPECT_THAT([&] { b.reshape(x, {5}); }, fails_with("cannot reshape 2x3 to 5"));
  EXPECT_THAT([&] { b.transpose(x, {0, 0}); }, fails_with("each of the 2 axes once"));
  EXPECT_THAT([&] { b.slice(x, 1, 2, 2); }, fails_with("positions 2 to 3"));
  EXPECT_THAT([&] { b.view(x, {{2}, {6}, 0}); }, fails_with("elements 0 to 6"));
  EXPECT_THAT([&] { b.concat({x, y}, 0); }, fails_with("cannot join"));
  EXPECT_THAT([&] { b.reduce(x, ReduceOp::sum, {2}); }, fails_with("no axis 2"));
  EXPECT_THAT([&] { b.gather(x, y, 0); }, fails_with("not integers"));
  EXPECT_THAT([&] { b.pool(x, ReduceOp::max, {{}, {1, 0}}, {2, 3}); }, fails_with("stride 0"));
  EXPECT_THAT([&] { b.pad(x, {0, INT64_MAX}, {0, 1}, 0); }, fails_with("64 bits"));
}

TEST(Builder, CountsTheModelsMacs) {
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {2, 9, 6}});
  const NodeId w = b.input("w", {DType::f32, {3, 2, 12}});
  const NodeId conv = b.conv(x, w, {}, {{}, {{3}}, 3}, {7});
  b.matmul(conv, b.input("v", {DType::f32, {12, 5}}));
  EXPECT_EQ(model_macs(b.graph()), 2 * 7 * 12 * 3 * 2 + 2 * 7 * 5 * 12);
  EXPECT_THAT([&] { b.conv(x, w, {}, {{}, {{3}}, 2}, {7}); }, fails_with("has 6 channels"));
}

TEST(Uses, ListEachReaderOnce) {
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {2}});
  const NodeId square = b.map(Expr::input(0) * Expr::input(1), {x, x});
  b.output("square", square);
  b.output("reshaped", b.reshape(square, {1, 2}));
  const std::vector<Uses> uses = find_uses(b.graph());
  EXPECT_EQ(uses[x].only_reader(), square);
  EXPECT_EQ(uses[square].only_reader(), std::nullopt);
}

}  // namespace
}  // namespace systola::test
