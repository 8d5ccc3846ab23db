#include <gmock/gmock.h>

#include "compiler/passes/passes.h"
#include "tests/compiler/passes/network.h"

namespace systola::test {
namespace {

using namespace graph;
using namespace passes;
using enum ScalarOp;

TEST(Layout, AResidualNetworkIsChannelsLastThroughout) {
  Network n;
  const NodeId stem = n.max_pool_nchw(n.relu(n.conv_nchw(n.in({1, 3, 6, 8}), 4)));
  const NodeId sum = n.relu(n.binary(add, stem, n.conv_nchw(stem, 4)));
  const NodeId y = n.pad(n.concat({sum, stem}, 1), {0, 1, 0, 0}, {0, 0, 1, 0}, 2);
  EXPECT_EQ(outline(optimized(n.ending_in(n.gather(y, n.indices({0, 1, 5}), 1)))),
            "View Conv Map Reduce Conv Map Concat Pad Gather View");
}

TEST(Layout, SqueezeAndExciteNeedsNoViews) {
  for (const Dims& image : {Dims{1, 3, 4, 5}, Dims{2, 3, 1, 5}, Dims{1, 1, 4, 1}}) {
    Network n;
    const NodeId x = n.conv_nchw(n.in(image), 4);
    const NodeId mean = n.binary(mul, n.reduce(x, ReduceOp::sum, {2, 3}), n.scalar(0.5));
    const NodeId gate = n.relu(n.conv_nchw(n.relu(n.conv_nchw(mean, 2, 1)), 4, 1));
    EXPECT_EQ(outline(optimized(n.ending_in(n.conv_nchw(n.binary(mul, gate, x), 2)))),
              "View Conv Reduce Map Conv Map Conv Map Map Conv View");
  }
}

TEST(Layout, PassesThroughQuantizeAndDequantize) {
  Network n;
  const NodeId x = n.requantize(n.conv_nchw(n.requantize(n.in({1, 2, 4, 4})), 3));
  const NodeId y = n.conv_nchw(n.requantize(n.max_pool_nchw(x)), 2);
  EXPECT_EQ(outline(optimized(n.ending_in(y))),
            "View Map Map Conv Map Map Reduce Map Map Conv View");
}

TEST(Layout, APoolOnTheInputFollowsTheConvThatReadsIt) {
  Network n;
  const NodeId y = n.conv_nchw(n.max_pool_nchw(n.relu(n.in({1, 3, 6, 6}))), 2);
  EXPECT_EQ(outline(optimized(n.ending_in(y))), "View Map Reduce Conv View");
}

TEST(Layout, ASplitAndAShuffleKeepChannelsLast) {
  Network n;
  const NodeId x = n.conv_nchw(n.in({1, 2, 3, 5}), 8);
  const NodeId kept = n.relu(n.slice(x, 1, 0, 4));
  const NodeId joined = n.concat({kept, n.conv_nchw(n.slice(x, 1, 4, 4), 4)}, 1);
  const NodeId shuffled = n.transpose(n.reshape(joined, {1, 2, 4, 3, 5}), {0, 2, 1, 3, 4});
  const NodeId pooled = n.max_pool_nchw(n.reshape(shuffled, {1, 8, 3, 5}));
  const Graph graph = optimized(n.ending_in(n.conv_nchw(pooled, 2)));
  ASSERT_EQ(outline(graph), "View Conv View Map View Conv Concat View View Reduce Conv View");
  const Node& pool = graph[graph[result_of(graph).inputs[0]].inputs[0]];
  const Node& reshape = graph[pool.inputs[0]];
  EXPECT_TRUE(reshape.as<View>()->layout.is_dense());
  EXPECT_EQ(graph[reshape.inputs[0]].type.shape, (Dims{1, 3, 5, 4, 2}));
}

TEST(Layout, UpsamplingByGathersIsOneCopy) {
  Network n;
  NodeId x = n.conv_nchw(n.in({1, 2, 2, 3}), 4);
  x = n.gather(n.gather(x, n.indices({0, 0, 1, 1}), 2), n.indices({0, 0, 1, 1, 2, 2}), 3);
  EXPECT_EQ(outline(optimized(n.ending_in(n.conv_nchw(x, 2)))), "View Conv View View Conv View");
}

TEST(Layout, TranspositionsCancelWithoutAConvToo) {
  Network n;
  const NodeId x = n.transpose(n.in({2, 3, 4}), {2, 0, 1});
  const NodeId y = n.reduce(n.binary(add, x, n.weights({3})), ReduceOp::max, {1});
  EXPECT_EQ(outline(checked(assign_layout, n.ending_in(n.transpose(y, {1, 2, 0})))), "Map Reduce");
}

TEST(Layout, PatchesThatBecomeTokensAreNotTransposed) {
  Network n;
  const NodeId patches = n.reshape(n.conv_nchw(n.in({1, 3, 2, 3}), 4), {1, 4, 6});
  const NodeId tokens = n.concat({n.weights({1, 1, 4}), n.transpose(patches, {0, 2, 1})}, 1);
  const NodeId centred = n.binary(sub, tokens, n.reduce(tokens, ReduceOp::max, {2}));
  EXPECT_EQ(outline(optimized(n.ending_in(n.matmul(centred, n.weights({4, 2}))))),
            "View Conv View Concat Reduce Map MatMul");
}

TEST(SinkViews, JoinsAMapToItsAnchor) {
  Network n;
  const NodeId product = n.matmul(n.in({4, 3}), n.weights({3, 6}));
  const NodeId heads = n.transpose(n.reshape(product, {4, 2, 3}), {1, 0, 2});
  const NodeId y = n.relu(n.binary(add, heads, n.weights({2, 1, 3})));
  EXPECT_EQ(outline(checked(sink_views, n.ending_in(y))), "MatMul Map Map View");
}

TEST(SinkViews, NeverPartsAMapFromAnAnchorThatItReadsDirectly) {
  Network n;
  const NodeId x = n.in({4, 4});
  const NodeId direct = n.matmul(x, n.weights({4, 4}));
  const NodeId turned = n.transpose(n.matmul(x, n.weights({4, 4})), {1, 0});
  EXPECT_EQ(outline(checked(sink_views, n.ending_in(n.binary(add, direct, turned)))),
            "MatMul MatMul View Map");
}

}  // namespace
}  // namespace systola::test
