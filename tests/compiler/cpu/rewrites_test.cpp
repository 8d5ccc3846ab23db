// Products of bytes on each instruction, and the CPU's own rewrites of a graph.
#include <gmock/gmock.h>

#include "compiler/loops/printer.h"
#include "compiler/passes/pipeline.h"
#include "runtime/cpu/executor.h"
#include "tests/compiler/cpu/support.h"
#include "tests/support/seeds.h"
#ifdef __x86_64__
#include "tests/compiler/cpu/amx_emulator.h"
#endif

namespace systola::cpu {
namespace {

using graph::NodeId;
using testing::HasSubstr;
using namespace test;

// Large enough for every method, with codes over their whole range.
GraphCase byte_product(uint64_t seed) {
  GraphMaker m(seed);
  const DType data = m.pick({DType::u8, DType::i8});
  const DType weights = m.pick({DType::u8, DType::i8});
  const auto zero_point = [&](DType type) {
    return static_cast<int32_t>(m.one_in(3) ? 0
                                            : m.between(0, 255) - (type == DType::i8 ? 128 : 0));
  };
  const graph::Product op{zero_point(data), zero_point(weights)};
  const int64_t depth = m.pick({32, 64, 96, 128});
  const int64_t columns = m.pick({16, 32, 41, 70});
  const int64_t rows = m.between(7, 37);
  const int64_t groups = seed % 2 == 0 ? 1 : m.between(1, 2);
  std::optional<NodeId> bias;
  if (!m.one_in(3)) bias = m.weights(DType::i32, {columns * groups});
  if (seed % 2 == 0) {
    return m.done({m.matmul(m.operand(data, {2, rows, depth}),
                            m.weights(weights, {m.between(1, 2), depth, columns}), bias, {op})});
  }
  const int64_t taps = m.pick({1, 3});
  const graph::WindowAxis window{taps, m.between(1, 2), 1, taps / 2};
  return m.done(
      {m.conv(m.operand(data, {1, 3 * window.stride, rows * window.stride, depth * groups}),
              m.weights(weights, {taps, taps, depth, columns * groups}), bias,
              {op, {window, window}, groups}, {3, rows})});
}

// Gives the LLVM IR.
std::string check_bytes(uint64_t seed, const Target& target) {
  SCOPED_TRACE(fmt::format("seed {} on {}", seed, target.cpu));
  const GraphCase c = byte_product(seed);
  std::string code;
  CompileOptions options{target};
  options.observer = [&](auto /*stage*/, auto /*extension*/, const std::string& text) {
    code = text;
  };
  const Program program = compile(c.graph, options);
  for (const Fence fence : {Fence::before, Fence::after})
    EXPECT_TRUE(agrees_with_reference(c, run_fenced(c, options, program, fence)));
  return code;
}

TEST(ByteProducts, AreExactOnThisProcessor) {
  for (uint64_t seed = 0; seed < seed_count(24); ++seed) check_bytes(seed, find_target());
}

#ifdef __x86_64__
TEST(ByteProducts, AreExactOnAvxVnni) {
  if (!find_target().dots_unsigned) GTEST_SKIP() << "this processor has no VNNI";
  Target target = find_target({}, "x86-64-v3");
  target.features = find_target().features.find("+avxvnni,") != std::string::npos
                        ? "+avxvnni"
                        : "+avx512vnni,+avx512vl";
  target.dots_unsigned = true;
  for (uint64_t seed = 0; seed < seed_count(8); ++seed)
    EXPECT_THAT(check_bytes(seed, target), HasSubstr("vpdpbusd.256"));
}

TEST(ByteProducts, AreExactOnAmx) {
  const AmxEmulator emulator;
  Target target = find_target();
  target.features += ",+amx-tile,+amx-int8";
  target.has_tiles = target.dots_unsigned = true;
  for (uint64_t seed = 0; seed < seed_count(24); ++seed) {
    target.l2_bytes = seed % 3 == 0 ? 16 << 10 : 1 << 20;
    EXPECT_THAT(check_bytes(seed, target), HasSubstr("tdpbusd"));
  }
}
#endif

TEST(ByteProducts, EachProcessorGetsItsInstruction) {
  for (const auto& [triple, cpu, instruction] : std::vector<std::array<std::string, 3>>{
           {"x86_64-linux-gnu", "x86-64-v3", "pmadd.wd"},
           {"x86_64-linux-gnu", "alderlake", "vpdpbusd.256"},
           {"x86_64-linux-gnu", "cascadelake", "vpdpbusd.512"},
           {"x86_64-linux-gnu", "sapphirerapids", "tdpbusd"},
           {"aarch64-linux-gnu", "neoverse-n1", "neon.sdot"},
           {"aarch64-linux-gnu", "neoverse-v1", "neon.usdot"}}) {
    GraphMaker m(0);
    const NodeId x = m.given(m.numbers(DType::u8, {16, 64}));
    const GraphCase c = m.done({m.matmul(x, m.constant(m.numbers(DType::i8, {64, 32})))});
    std::string code;
    CompileOptions options{find_target(triple, cpu)};
    options.observer = [&](auto /*stage*/, auto /*extension*/, const std::string& text) {
      code = text;
    };
    compile(c.graph, options);
    EXPECT_THAT(code, HasSubstr(instruction)) << cpu;
  }
}

// Gives the multiply-adds that it executes, and the program's loops.
std::pair<int64_t, std::string> check_rewritten(const GraphCase& c) {
  const graph::Graph graph = for_cpu(passes::optimize(c.graph));
  graph::verify(graph);
  EXPECT_EQ(graph::model_macs(graph), graph::model_macs(c.graph));
  const CompileOptions options{find_target()};
  const Program program = compile(graph, options);
  EXPECT_TRUE(
      agrees_with_reference(c, run_fenced({graph, c.inputs}, options, program, Fence::after)));
  int64_t macs = 0;
  for (const loops::Launch& launch : program.plan.launches) macs += launch.executed_macs;
  return {macs, graph::to_text(graph)};
}

TEST(CpuRewrites, TapsThatMeetOnlyPaddingAreLeftOut) {
  for (uint64_t seed = 0; seed < seed_count(12); ++seed) {
    GraphMaker m(seed);
    const int64_t dilation = m.between(8, 14);
    const graph::WindowAxis window{3, m.between(1, 2), dilation, dilation};
    const int64_t side = ceil_div(12, window.stride);
    const GraphCase c =
        m.done({m.conv(m.operand(DType::f32, {2, 12, 12, 32}), m.weights(DType::f32, {3, 3, 32, 5}),
                       m.weights(DType::f32, {5}), {{}, {window, window}}, {side, side})},
               1e-5);
    EXPECT_LT(check_rewritten(c).first, graph::model_macs(c.graph) / 3);
  }
}

TEST(CpuRewrites, SmallGroupsShareAVector) {
  for (const int64_t depth : {2, 4, 8}) {
    for (const int64_t taps : {1, 3, 5}) {
      GraphMaker m(depth);
      const graph::WindowAxis window{taps, depth == 4 ? 2 : 1, 1, taps / 2};
      check_rewritten(
          m.done({m.conv(m.given(m.numbers(DType::f32, {1, 14, 14, 48})),
                         m.weights(DType::f32, {taps, taps, depth, 48}), {},
                         {{}, {window, window}, 48 / depth}, Dims(2, 14 / window.stride))},
                 1e-5));
    }
  }
}

// Scales that are powers of two make every sum exact, so even ties must fall alike.
TEST(CpuRewrites, AQuantisedModelKeepsItsCodesThroughIntegerKernels) {
  for (uint64_t seed = 0; seed < seed_count(16); ++seed) {
    GraphMaker m(seed);
    const auto rounded = [&](NodeId x, double step) {
      const NodeId scale = m.constant(Tensor::filled(DType::f32, {}, step));
      const DType type = m.pick({DType::u8, DType::i8});
      const NodeId zero_point = m.constant(m.integers(type, {}, 0, 127));
      return m.dequantize(m.quantize(x, scale, zero_point), scale, zero_point);
    };
    const auto layer = [&](NodeId x, int64_t groups) {
      Tensor steps = m.integers(DType::f32, {24}, -10, -8);
      for (float& step : steps.values<float>()) step = std::exp2(step);
      const DType type = m.pick({DType::u8, DType::i8});
      const NodeId weights =
          m.dequantize(m.constant(m.numbers(type, {3, 3, 24 / groups, 24})), m.constant(steps),
                       m.constant(Tensor::filled(type, {}, type == DType::u8 ? 130 : 0)));
      const graph::WindowAxis window{3, 1, 1, 1};
      return rounded(m.conv(x, weights, m.constant(m.numbers(DType::f32, {24})),
                            {{}, {window, window}, groups}, {6, 6}),
                     0.125);
    };
    const NodeId x = rounded(m.given(m.numbers(DType::f32, {1, 6, 6, 24})), 0.03125);
    const NodeId sum = rounded(
        m.map(Expr::input(0) + Expr::input(1), {x, layer(layer(x, 1), m.pick({1, 24}))}), 0.25);
    const NodeId pooled = m.pool(m.concat({sum, sum}, 3), graph::ReduceOp::max,
                                 {{}, {2, 2}, {3, 2, 1, 1}, {}}, {1, 3, 3, 48});
    const NodeId scores =
        m.matmul(m.reshape(pooled, {9, 48}), m.transpose(m.reshape(pooled, {9, 48}), {1, 0}));
    const std::string graph = check_rewritten(m.done({sum, scores}, 1e-7)).second;
    EXPECT_THAT(graph,
                testing::Not(testing::ContainsRegex("float32[^ ]* = (Conv|MatMul|Reduce|Concat)")));
  }
}

}  // namespace
}  // namespace systola::cpu
