#include <gmock/gmock.h>

#include "compiler/passes/passes.h"
#include "tests/compiler/passes/network.h"

namespace systola::test {
namespace {

using namespace graph;
using namespace passes;
using enum ScalarOp;
using testing::ElementsAre;

TEST(MatMuls, TwoTranspositionsBecomeOne) {
  Network n;
  const NodeId a = n.transpose(n.in({3, 2}), {1, 0});
  const NodeId b = n.transpose(n.in({4, 3}), {1, 0});
  const Graph graph = checked(simplify_matmuls, n.ending_in(n.matmul(a, b, n.weights({4}))));
  EXPECT_EQ(outline(graph), "MatMul View Map");
  EXPECT_EQ(model_macs(graph), 24);
}

TEST(MatMuls, SharedWeightsGiveOneProductWithItsMapBesideIt) {
  Network n;
  const NodeId product = n.matmul(n.in({7, 2, 3}), n.weights({3, 4}));
  const NodeId biased = n.binary(add, product, n.weights({4}));
  const Graph graph = optimized(n.ending_in(n.binary(mul, biased, n.relu(biased))));
  ASSERT_EQ(outline(graph), "View MatMul Map View");
  EXPECT_EQ(graph[result_of(graph).inputs[0]].type.shape, (Dims{1, 14, 4}));
}

TEST(Pads, FoldIntoAConvOnlyIfZeroAndSpatial) {
  const auto outline_for = [](const Dims& before, double value) {
    Network n;
    const NodeId padded = n.pad(n.in({1, 5, 2}), before, {0, 2, 0}, value);
    const NodeId w = n.weights({3, n.shape(padded).back(), 4});
    return outline(checked(fold_pads, n.ending_in(n.conv(padded, w, {}, {{}, {{3, 2}}}, {3}))));
  };
  EXPECT_EQ(outline_for({0, 1, 0}, 0), "Conv");
  EXPECT_EQ(outline_for({0, 1, 0}, 1), "Pad Conv");
  EXPECT_EQ(outline_for({0, 1, 1}, 0), "Pad Conv");
}

TEST(Pads, AConvTakesOnlyTheEndOfALongChain) {
  Network n;
  NodeId x = n.in({1, 1, 2});
  for (int i = 0; i < 18; ++i) x = n.pad(x, {0, i % 2, 0}, {0, 1 - i % 2, 0}, 0);
  const NodeId y = n.conv(x, n.weights({3, 2, 4}), {}, {{}, {{3}}}, {17});
  EXPECT_EQ(outline(checked(fold_pads, n.ending_in(y))), "Pad Pad Conv");
}

TEST(BatchNorm, FoldsIntoWeightsAndBias) {
  Network n;
  const NodeId x = n.in({1, 2, 4, 5});
  n.set_origins({"conv"});
  const NodeId conv = n.conv_nchw(x, 3);
  n.set_origins({"norm"});
  const NodeId norm =
      n.map(Expr::input(3) - (Expr::input(0) - Expr::input(1)) * Expr::input(2) / Expr::constant(3),
            {conv, n.weights({3, 1, 1}), n.weights({3, 1, 1}), n.weights({3, 1, 1})});
  const Graph graph = optimized(n.ending_in(n.binary(mul, norm, n.scalar(2))));
  ASSERT_EQ(outline(graph), "View Conv View");
  const Node& folded = graph[result_of(graph).inputs[0]];
  EXPECT_THAT(folded.origins, ElementsAre("conv", "norm"));
  EXPECT_TRUE(graph[folded.inputs[1]].is<Constant>());
  EXPECT_TRUE(graph[folded.inputs[2]].is<Constant>());
}

TEST(BatchNorm, LeavesWhatIsNoFixedScalePerChannel) {
  const auto outline_for = [](auto finish) {
    Network n;
    const NodeId y = finish(n, n.matmul(n.in({2, 3}), n.weights({3, 4})));
    return outline(checked(fold_batch_norm, n.ending_in(y)));
  };
  EXPECT_EQ(outline_for([](Network& n, NodeId y) { return n.binary(add, y, n.weights({4})); }),
            "MatMul");
  EXPECT_EQ(outline_for([](Network& n, NodeId y) { return n.binary(add, y, n.weights({2, 1})); }),
            "MatMul Map");
  EXPECT_EQ(outline_for([](Network& n, NodeId y) { return n.binary(mul, y, y); }), "MatMul Map");
  EXPECT_EQ(outline_for([](Network& n, NodeId y) { return n.binary(div, n.scalar(2), y); }),
            "MatMul Map");
  EXPECT_EQ(outline_for([](Network& n, NodeId y) {
              n.output("also", y);
              return n.binary(mul, y, n.scalar(2));
            }),
            "MatMul Map");
}

TEST(BatchNorm, LeavesDequantizedWeights) {
  Network n;
  const NodeId product = n.matmul(n.in({2, 3}), n.requantize(n.weights({3, 4})));
  EXPECT_EQ(outline(optimized(n.ending_in(n.binary(mul, product, n.weights({4}))))), "MatMul Map");
}

TEST(Flatten, ReordersWeightsInsteadOfData) {
  Network n;
  const NodeId flat = n.requantize(n.reshape(n.conv_nchw(n.in({2, 2, 3, 4}), 5), {2, 60}));
  const NodeId w = n.transpose(n.requantize(n.weights({7, 60})), {1, 0});
  const Graph graph = optimized(n.ending_in(n.matmul(flat, w)));
  ASSERT_EQ(outline(graph), "View Conv Map Map View MatMul");
  EXPECT_TRUE(graph[result_of(graph).inputs[0]].as<View>()->layout.is_dense());
}

TEST(Shuffles, BeforeAConvLeaveOnlyWholeRunsToCopy) {
  Network n;
  const NodeId groups = n.reshape(n.relu(n.conv_nchw(n.in({1, 2, 3, 4}), 12)), {1, 2, 6, 3, 4});
  const NodeId shuffled = n.reshape(n.transpose(groups, {0, 2, 1, 3, 4}), {1, 12, 3, 4});
  const Graph graph = optimized(n.ending_in(n.conv_nchw(n.slice(shuffled, 1, 6, 6), 5)));
  ASSERT_EQ(outline(graph), "View Conv Map View View Conv View");
  const Node& conv = graph[result_of(graph).inputs[0]];
  const Layout& runs = graph[graph[conv.inputs[0]].inputs[0]].as<View>()->layout;
  EXPECT_EQ(runs.shape.back(), 3);
  EXPECT_EQ(runs.strides.back(), 1);
}

TEST(Shuffles, AfterAConvGoIntoItsWeightsAndItsActivations) {
  Network n;
  const NodeId scaled =
      n.binary(mul, n.relu(n.conv_nchw(n.in({1, 2, 3, 4}), 12)), n.weights({12, 1, 1}));
  const NodeId pixels = n.transpose(n.reshape(scaled, {1, 3, 2, 2, 3, 4}), {0, 1, 4, 2, 5, 3});
  const Graph graph = optimized(n.ending_in(n.conv_nchw(n.reshape(pixels, {1, 3, 6, 8}), 5)));
  ASSERT_EQ(outline(graph), "View Conv Map View View Conv View");
  const Node& conv = graph[result_of(graph).inputs[0]];
  EXPECT_EQ(graph[graph[conv.inputs[0]].inputs[0]].as<View>()->layout.strides.back(), 1);
}

TEST(ConcatMaps, AreSplitOnlyWhereAPartMustBeCopied) {
  for (const bool shared : {false, true}) {
    Network n;
    const NodeId first = n.unary(abs, n.in({2, 3}));
    if (shared) n.output("first", first);
    const NodeId joined = n.concat({first, n.unary(neg, n.in({2, 5}))}, 1);
    const Graph after =
        checked(passes::split_concat_maps, n.ending_in(n.binary(mul, joined, n.weights({1, 8}))));
    EXPECT_EQ(outline(after), shared ? "Map Map Map Map Concat" : "Map Map Concat Map");
  }
}

TEST(SinkFactors, MovesScalarsPastAProductUnlessTheScaledTensorIsNeeded) {
  for (const bool needed : {false, true}) {
    Network n;
    const Expr half = Expr::input(0) * Expr::constant(0.5);
    const NodeId queries = n.map(half, {n.in({4, 6})});
    const NodeId keys = n.transpose(n.map(half, {n.in({5, 6})}), {1, 0});
    if (needed) n.output("queries", queries);
    const Graph after = checked(passes::sink_factors, n.ending_in(n.matmul(queries, keys)));
    EXPECT_EQ(outline(after), needed ? "Map View MatMul Map" : "View MatMul Map");
  }
}

TEST(Factors, StayWhereTheyKeepAProductInRange) {
  Network n;
  const auto large_and_scaled = [&] {
    const NodeId large = n.relu(n.binary(mul, n.in({2, 2}), n.scalar(1e25F)));
    return n.binary(mul, large, n.scalar(1e-25F));
  };
  const NodeId data = large_and_scaled();
  EXPECT_EQ(outline(optimized(n.ending_in(n.matmul(data, large_and_scaled())))), "Map Map MatMul");
}

}  // namespace
}  // namespace systola::test
