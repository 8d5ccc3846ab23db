// What keeps the array busy: each mechanism does its work, and changes no bit of the reference's.
#include <gmock/gmock.h>

#include "compiler/graph/printer.h"
#include "core/text.h"
#include "simulator/profile.h"
#include "tests/compiler/npu/blocks.h"
#include "tests/compiler/npu/run_npu.h"

namespace systola::testing {
namespace {

using graph::Graph;
using graph::NodeId;
using graph::WindowAxis;

struct Checked {
  isa::Program program;
  sim::Profile profile;

  int64_t array_cycles() const { return profile.total.array_cycles(); }
  double busy_share() const {
    return static_cast<double>(array_cycles()) / static_cast<double>(profile.total.cycles);
  }
  // Beyond the output.
  int64_t spilled_bytes() const {
    const isa::Binding& output = program.outputs.front();
    return profile.total.dram_write_bytes - output.type.count() * size_bytes(output.stored_type);
  }
};

Checked checked_run(const Graph& model, const std::vector<std::string>& settings = {},
                    const test::PickFormat& pick = {}) {
  const Graph graph = passes::for_lanes(passes::optimize(model));
  std::mt19937 random(2);
  std::vector<Tensor> inputs;
  for (const graph::Port& port : graph.inputs)
    inputs.push_back(random_floats(random, graph[port.node].type.shape));
  const Graph quantized = calibrated(graph, inputs, pick);
  Checked run{npu::compile(quantized, edge16(settings))};
  const runtime::Inference found = simulate(run.program, inputs);
  EXPECT_TRUE(found.outputs == runtime::open_reference(quantized)->run(inputs, {}).outputs)
      << join(settings, " ") << "\n"
      << graph::to_text(quantized);
  run.profile = sim::profile(run.program, *found.timeline);
  return run;
}

TEST(Depthwise2d, TakesABlockOfTapsInACycle) {
  // With the passes over each output that a block of 3 by 5 taps needs.
  for (const auto& [window, passes] : {std::pair(WindowAxis{3}, 1),
                                       {{5}, 2},
                                       {{7}, 6},
                                       {{3, 2}, 4},
                                       {{5, 2}, 4},
                                       {{3, 1, 2}, 1},
                                       {{5, 1, 4}, 2},
                                       {{3, 2, 2}, 1}}) {
    SCOPED_TRACE(fmt::format("{} taps, stride {}, dilation {}", window.size, window.stride,
                             window.dilation));
    Blocks b;
    const Checked run = checked_run(b.finish_with(b.depthwise(b.floats({1, 56, 56, 32}), window)));
    const int64_t vectors = 56 * 56 * 2 / window.stride / window.stride;
    EXPECT_GT(run.array_cycles(), vectors * passes);
    EXPECT_LT(run.array_cycles(), vectors * passes * 16 / 10);
  }
}

TEST(Depthwise2d, IsNotUsedWhereItIsSlower) {
  struct Layer {
    Dims shape;
    WindowAxis down;
    WindowAxis across;
  };
  for (const auto& [shape, down, across] : {Layer{{1, 1, 256, 64}, {}, {3, 1, 64}},
                                            {{1, 1, 2048, 16}, {}, {3, 1, 512}},
                                            {{1, 129, 129, 16}, {3, 1, 36}, {3, 1, 36}},
                                            {{1, 48, 48, 3}, {3, 2}, {3, 2}},
                                            {{1, 48, 48, 3}, {5, 3}, {5, 3}}}) {
    Blocks b;
    const Graph graph = passes::for_lanes(passes::optimize(
        b.finish_with(b.layer(b.floats(shape), down, across, shape[3], shape[3]))));
    const int64_t without = cycles(compile_for_timing(graph, edge16({"disable=depthwise2d"})));
    EXPECT_LE(cycles(compile_for_timing(graph, edge16())), without + without / 20)
        << graph::to_text(graph);
  }
}

TEST(Strips, KeepAnInvertedResidualsWideTensorsOnChipAndComputeNothingTwice) {
  Blocks b;
  const Checked run =
      checked_run(b.finish_with(b.inverted_residual(b.floats({1, 64, 56, 16}), 96, {3})));
  EXPECT_EQ(run.spilled_bytes(), 0);
  EXPECT_EQ(run.profile.layers[0].array_cycles(), 64 * 56 * 6);
}

TEST(Strips, KeepAnAttentionsScoresOnChip) {
  Blocks b;
  const Checked run = checked_run(b.finish_with(b.attention(b.floats({320, 128}), 2)));
  // At most the queries, the keys, the values and a sum for each row.
  EXPECT_LE(run.spilled_bytes(), 3 * 320 * 128 + 2 * 320 * 8);
}

TEST(Strips, SkipWhatACausalMaskHidesAndDoNotCountIt) {
  constexpr int64_t kProjections = 3 * 256 * 64 * 64;
  constexpr int64_t kAttention = 2 * 256 * 256 * 64;
  const auto attention_macs = [](float hidden) {
    Blocks b;
    const auto mask = [&](NodeId scores) { return b.add_causal_mask(scores, hidden); };
    const Checked run = checked_run(b.finish_with(b.attention(b.floats({256, 64}), 1, mask)));
    EXPECT_GE(run.array_cycles() * 256, run.profile.total.macs);
    return run.profile.total.macs - kProjections;
  };
  for (const float hidden : {-INFINITY, -3.4e38F}) {
    EXPECT_THAT(attention_macs(hidden),
                ::testing::AllOf(::testing::Gt(kAttention / 2), ::testing::Lt(kAttention * 2 / 3)));
  }
  // Nothing says that a score is smaller than that.
  EXPECT_EQ(attention_macs(-1e4F), kAttention);
}

// A row whose visible keys are all padding then spreads its weight over the hidden ones too.
TEST(Strips, SkipNothingWhereAnInputCanHideTheOtherKeysAsWell) {
  Blocks b;
  const NodeId x = b.floats({256, 64});
  const NodeId padding = b.input("padding", {DType::f32, {1, 1, 256}});
  const auto mask = [&](NodeId scores) {
    const Expr hides = select(Expr::apply(ScalarOp::less, {Expr::input(1), Expr::constant(0.5)}),
                              Expr::constant(-3.4e38), Expr::input(0));
    return b.add_causal_mask(b.map(hides, {scores, padding}), -3.4e38F);
  };
  const Graph graph = b.finish_with(b.attention(x, 1, mask));
  EXPECT_EQ(checked_run(graph).profile.total.macs, model_macs(graph));
}

TEST(Overlap, HidesANormAndAPoolBehindTheProductsAroundThem) {
  Blocks text;
  const NodeId normed = text.norm(text.dense(text.floats({128, 384}), 384));
  EXPECT_GT(checked_run(text.finish_with(text.dense(normed, 384))).busy_share(), 0.96);

  Blocks image;
  const NodeId wide = relu(image, image.layer(image.floats({1, 48, 48, 16}), {3}, {3}, 64));
  const WindowAxis window{.size = 3, .pad_before = 1};
  const NodeId pooled =
      image.pool(wide, graph::ReduceOp::max, {{}, window, window, {}}, image.shape(wide));
  EXPECT_GT(checked_run(image.finish_with(image.layer(pooled, {3}, {3}, 16))).busy_share(), 0.96);
}

// Half of the kernel that splits the input into bytes is one channel of three, which was once
// written densely.
TEST(Overlap, AWidenedImageKeepsItsChannelsApart) {
  for (const int64_t channels : {2, 3}) {
    for (const auto& [side, window] : {std::pair(67, WindowAxis{4, 4}), {96, {3, 2}}}) {
      Blocks b;
      const NodeId image = b.transpose(b.floats({1, channels, side, side}), {0, 2, 3, 1});
      checked_run(b.finish_with(b.layer(image, window, window, 32)), {}, test::widest);
    }
  }
}

TEST(Rewrites, AFirstLayerFillsTheRowsWithAllItsTaps) {
  Blocks b;
  const Checked run =
      checked_run(b.finish_with(b.layer(b.floats({1, 64, 64, 3}), {7, 2}, {7, 2}, 64)));
  EXPECT_EQ(run.array_cycles(), 32 * 32 * 4 * 10);
}

TEST(Rewrites, AThinLayerTakesSeveralPixelsAtOnce) {
  Blocks b;
  EXPECT_EQ(checked_run(b.finish_with(b.pointwise(b.floats({1, 64, 64, 4}), 4))).array_cycles(),
            64 * 64 / 4);
}

TEST(Rewrites, TheArrayTransposesBytesNearlyAsFastAsTheyAreCopied) {
  Blocks b;
  const NodeId codes = relu(b, b.pointwise(b.floats({1, 4, 200, 16}), 112));
  const Checked run = checked_run(b.finish_with(b.pointwise(b.transpose(codes, {0, 1, 3, 2}), 16)));
  // DMA would take two cycles for each byte.
  EXPECT_LT(run.profile.total.cycles, 4 * 200 * 112 / 2);
}

// Strips once took the bytes of a transposed float32 tensor for its elements.
TEST(Rewrites, WideElementsAreTransposedBetweenFusedLayers) {
  for (const int64_t tokens : {64, 75}) {
    Blocks b;
    const NodeId x = b.norm(b.dense(b.floats({tokens, 32}), 48));
    const NodeId mixed = b.dense(relu(b, b.dense(b.transpose(x, {1, 0}), 40)), tokens);
    const NodeId sum = b.map(Expr::input(0) + Expr::input(1), {x, b.transpose(mixed, {1, 0})});
    const Checked run = checked_run(b.finish_with(b.dense(sum, 16)),
                                    {"array.rows=32", "array.cols=32", "scratchpad.kib=32"});
    EXPECT_GT(count_instructions(run.program, "matmul_t"), 0);
  }
}

TEST(Tiling, ALargerArrayWithAsManyAccumulatorRowsIsNoSlower) {
  Blocks b;
  const NodeId inner = relu(b, b.layer(b.floats({1, 16, 16, 64}), {3}, {3}, 64));
  const Graph graph = b.finish_with(b.layer(inner, {3, 2}, {3, 2}, 96));
  int64_t least = INT64_MAX;
  for (const int side : {8, 12, 16, 24, 32}) {
    const int64_t found = cycles(compile_for_timing(
        graph, edge16({fmt::format("array.rows={}", side), fmt::format("array.cols={}", side),
                       fmt::format("accumulator.kib={}", side / 2), "vector.lanes=8",
                       "scratchpad.kib=32", "dram.bytes_per_cycle=4"})));
    EXPECT_LT(found - found / 25, least) << side;
    least = std::min(least, found);
  }
}

Graph random_blocks(Blocks& b) {
  const auto pick = [&](std::initializer_list<int64_t> all) {
    return all.begin()[b.random() % all.size()];
  };
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(b.random() % (high - low + 1));
  };
  if (pick({0, 1}) == 0) {
    const int64_t heads = between(1, 3);
    const int64_t width = heads * pick({8, 16, 20});
    NodeId x = b.dense(b.floats({between(17, 150), 16}), width);
    const bool is_causal = pick({0, 1}) == 0;
    const auto mask = [&](NodeId scores) { return is_causal ? b.add_causal_mask(scores) : scores; };
    x = b.map(Expr::input(0) + Expr::input(1),
              {x, b.dense(b.attention(b.norm(x), heads, mask), width)});
    return b.finish_with(b.dense(relu(b, b.dense(b.norm(x), 4 * width)), width));
  }
  const auto window = [&] {
    return WindowAxis{pick({1, 2, 3, 3, 5, 7}), pick({1, 1, 2, 3}), pick({1, 1, 1, 2})};
  };
  NodeId x = b.floats({between(1, 2), between(20, 44), pick({24, 32, 37}), pick({1, 3})});
  x = relu(
      b, b.layer(x, {pick({3, 7}), pick({1, 2})}, {pick({3, 7}), pick({1, 2})}, pick({4, 8, 24})));
  x = b.inverted_residual(x, pick({20, 48}), {pick({3, 5}), pick({1, 1, 2})});
  const int64_t wide = pick({12, 40});
  x = relu(b, b.layer(relu(b, b.pointwise(x, wide)), window(), window(), wide, wide));
  return b.finish_with(b.pointwise(pick({0, 1}) == 0 ? x : b.transpose(x, {0, 3, 2, 1}), 8));
}

TEST(SameBits, RandomBlocksOnSmallMemories) {
  int64_t fused = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Blocks b(seed);
    const Graph graph = random_blocks(b);
    const auto pick = [&](const char* key, std::initializer_list<const char*> all) {
      return fmt::format("{}={}", key, all.begin()[b.random() % all.size()]);
    };
    const Checked run = checked_run(
        graph,
        {pick("array.rows", {"4", "12", "16", "32"}), pick("array.cols", {"8", "12", "16"}),
         pick("scratchpad.kib", {"24", "32", "64"}), "scratchpad.banks=16",
         pick("accumulator.kib", {"2", "8"}), pick("accumulator.banks", {"1", "2", "2", "3"}),
         pick("dram.bytes_per_cycle", {"4", "16"}),
         pick("disable", {"matmul4", "matmul4", "matmul_t", "unaligned_reads"})},
        seed % 4 == 3 ? test::widest : test::PickFormat());
    fused += std::ssize(run.profile.stretches) > 3 * std::ssize(run.profile.layers) ? 1 : 0;
  }
  EXPECT_GT(fused, 15);
}

}  // namespace
}  // namespace systola::testing
