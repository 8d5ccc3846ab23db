#include <gmock/gmock.h>

#include "compiler/passes/algebra.h"
#include "compiler/passes/passes.h"
#include "tests/compiler/passes/network.h"

namespace systola::test {
namespace {

using namespace graph;
using namespace passes;
using enum ScalarOp;
using testing::ElementsAre;

std::string expression_of(const Graph& graph) {
  return to_text(result_of(graph).as<Map>()->expr);
}

TEST(Algebra, PicksCheaperEquivalents) {
  const Expr x = Expr::input(0);
  const auto number = [](double value) { return Expr::constant(value); };
  const auto power = [&](double exponent) { return Expr::apply(pow, {x, number(exponent)}); };
  EXPECT_EQ(to_text(simplify((number(0) + x * number(1)) / (number(3) - number(2)))), "x0");
  EXPECT_EQ(to_text(simplify(number(0) - x)), "0 - x0");
  EXPECT_EQ(to_text(simplify(power(3))), "x0 * x0 * x0");
  EXPECT_EQ(to_text(simplify(power(-2))), "recip(x0 * x0)");
  EXPECT_EQ(to_text(simplify(power(0.5))), "sqrt(x0)");
  EXPECT_EQ(to_text(simplify(power(2.5))), "pow(x0, 2.5)");
  EXPECT_EQ(to_text(simplify(number(1) / power(0.5))), "rsqrt(x0)");
}

TEST(SimplifyMaps, InlinesScalarsAndDropsNeedlessInputs) {
  Network n;
  const NodeId x = n.in({3});
  const NodeId y =
      n.map(Expr::input(1) * Expr::input(2) + Expr::input(3), {n.in({3}), x, n.scalar(5), x});
  const Graph graph = checked(simplify_maps, n.ending_in(y));
  EXPECT_EQ(expression_of(graph), "x0 * 5 + x0");
  EXPECT_EQ(result_of(graph).inputs.size(), 1);
}

TEST(SimplifyMaps, LeavesALazyScalarUnread) {
  Network n;
  const Graph graph = optimized(n.ending_in(n.binary(mul, n.in({3}), n.weights({1}))));
  EXPECT_EQ(expression_of(graph), "x0 * x1");
}

TEST(SimplifyMaps, BroadcastsAfterComputing) {
  Network n;
  const NodeId y = n.relu(n.broadcast(n.in({1, 3}), {4, 3}));
  EXPECT_EQ(outline(checked(simplify_maps, n.ending_in(y))), "Map View");
}

TEST(Divisions, ByConstantsBecomeMultiplications) {
  Network n;
  const NodeId divisors = n.constant(Tensor::of<float>({3}, {3, 5, 7}));
  const NodeId y = n.binary(div, n.binary(div, n.in({2, 3}), n.scalar(10)), divisors);
  EXPECT_EQ(expression_of(optimized(n.ending_in(y))), "x0 * 0.1 * x1");
}

TEST(Divisions, StayExactBeforeRounding) {
  Network n;
  const NodeId y = n.binary(div, n.binary(div, n.in({3}), n.scalar(41)), n.scalar(4));
  EXPECT_EQ(expression_of(optimized(n.ending_in(n.unary(floor, y)))), "floor(x0 / 41 * 0.25)");
}

TEST(FuseMaps, ADiamondBecomesOneMapWithAllOrigins) {
  Network n;
  const NodeId x = n.in({5});
  n.set_origins({"top"});
  const NodeId top = n.unary(neg, x);
  n.set_origins({"sides"});
  const NodeId left = n.relu(top);
  const NodeId right = n.unary(tanh, top);
  n.set_origins({"bottom"});
  const Graph graph = checked(fuse_maps, n.ending_in(n.binary(mul, left, right)));
  EXPECT_EQ(outline(graph), "Map");
  EXPECT_THAT(result_of(graph).origins, ElementsAre("top", "sides", "bottom"));
}

TEST(FuseMaps, StopsAtBroadcastsOutputsAndMarks) {
  Network n;
  const NodeId shown = n.binary(add, n.relu(n.in({1, 3})), n.in({4, 3}));
  n.output("shown", shown);
  const NodeId y = n.relu(n.requantize(n.unary(neg, shown)));
  EXPECT_EQ(outline(checked(fuse_maps, n.ending_in(y))), "Map Map Map Map Map Map");
}

TEST(FuseMaps, KeepsKernelsSmall) {
  Network n;
  NodeId x = n.in({2});
  for (int i = 0; i < 100; ++i) x = n.unary(tanh, x);
  for (int i = 0; i < 12; ++i) x = n.binary(add, x, n.in({2}));
  const Graph graph = checked(fuse_maps, n.ending_in(x));
  EXPECT_EQ(outline(graph), "Map Map Map Map");
  for (const Node& node : graph.nodes) {
    EXPECT_LE(node.inputs.size(), 6);
    EXPECT_TRUE(!node.is<Map>() || flatten(node.as<Map>()->expr).size() <= 64);
  }
}

}  // namespace
}  // namespace systola::test
