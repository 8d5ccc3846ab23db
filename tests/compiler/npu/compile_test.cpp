// What the back end promises beyond right values: fusion, overlap, and clear refusals.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "compiler/graph/builder.h"
#include "compiler/npu/select/select_instructions.h"
#include "tests/compiler/npu/blocks.h"
#include "tests/compiler/npu/random_layers.h"
#include "tests/compiler/npu/run_npu.h"

namespace systola::testing {
namespace {

using namespace graph;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Graph bottleneck() {
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {1, 28, 28, 512}});
  const NodeId inner = relu(b, same_conv(b, relu(b, same_conv(b, x, 1, 128)), 3, 128));
  const NodeId sum = b.map(max(Expr::input(0) + Expr::input(1), Expr::constant(0)),
                           {same_conv(b, inner, 1, 512), x});
  b.output("y", same_conv(b, sum, 1, 16));
  return b.finish();
}

TEST(Compile, FusesBiasResidualActivationAndRequantisationIntoOnePass) {
  const isa::Program program = compile_for_timing(bottleneck(), edge16());
  ASSERT_EQ(program.layers.size(), 4);
  int64_t results = 0;
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    if (program.instruction_layers[i] != 2) continue;
    const isa::InstructionSpec& spec = program.hardware.spec(program.instructions[i]);
    if (spec.engine != isa::Engine::vector) continue;
    const auto& pass = std::get<isa::Vector>(program.instructions[i].fields);
    results += count_positions(pass.first) * pass.channels;
    EXPECT_EQ(spec.name, "scale_add_max");
    EXPECT_TRUE(pass.has_bias);
  }
  EXPECT_EQ(results, 28 * 28 * 512);
}

TEST(Compile, KeepsTheArrayBusyOnTensorsLargerThanTheScratchpad) {
  const Graph graph = bottleneck();
  for (const auto& [config, cells] : {std::pair("tiny8", 64), std::pair("edge16", 256)}) {
    const int64_t ideal = model_macs(graph) / cells;
    const int64_t found = cycles(compile_for_timing(graph, isa::Hardware::load(config)));
    EXPECT_GT(found, ideal) << config;
    EXPECT_LT(found, ideal * 105 / 100) << config;
  }
}

TEST(Compile, KeepsTensorsOnChipWhenTheyFitAndDramIsTheLimit) {
  const auto stores = [](const std::string& scratchpad) {
    const isa::Program program =
        compile_for_timing(bottleneck(), edge16({scratchpad, "dram.bytes_per_cycle=1"}));
    std::set<int32_t> layers;
    for (size_t i = 0; i < program.instructions.size(); ++i) {
      if (program.hardware.spec(program.instructions[i]).engine == isa::Engine::store)
        layers.insert(program.instruction_layers[i]);
    }
    return layers;
  };
  EXPECT_THAT(stores("scratchpad.kib=2048"), ElementsAre(3));
  EXPECT_THAT(stores("scratchpad.kib=16"), ElementsAre(0, 1, 2, 3));
}

TEST(Compile, MapsAFewChannelsAcrossTheArrayByRowsOfTaps) {
  Builder b;
  b.output("y", same_conv(b, b.input("x", {DType::f32, {1, 64, 64, 3}}), 5, 64));
  // A row of 5 taps of 3 channels is one tile, where a tile for each tap would take 5.
  EXPECT_LT(cycles(compile_for_timing(b.finish(), edge16())), 64 * 64 * 4 * 5 * 11 / 10);
}

TEST(Compile, RunsDepthwiseLayersWithOrWithoutTheirInstruction) {
  Builder b;
  b.output("y", same_conv(b, b.input("x", {DType::f32, {1, 32, 32, 64}}), 3, 64, 64));
  const Graph graph = b.finish();
  const isa::Program with = compile_for_timing(graph, edge16({"disable=depthwise2d"}));
  const isa::Program without = compile_for_timing(graph, edge16({"disable=depthwise,depthwise2d"}));
  EXPECT_GT(count_instructions(with, "depthwise"), 0);
  EXPECT_EQ(count_instructions(with, "matmul"), 0);
  EXPECT_GT(count_instructions(without, "matmul"), 0);
  EXPECT_LT(cycles(with), 32 * 32 * 4 * 9 * 11 / 10);
}

TEST(Compile, WritesTheOnlyUseOfAConcatPartInPlace) {
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {1, 8, 8, 16}});
  b.output("y", same_conv(b, b.concat({same_conv(b, x, 1, 16), same_conv(b, x, 3, 16)}, 3), 1, 16));
  EXPECT_EQ(compile_for_timing(b.finish(), edge16()).layers.size(), 3);
}

TEST(Compile, CarriesAReductionLongerThanTheScratchpadExactly) {
  Builder b;
  b.output("y", b.reduce(b.input("x", {DType::f32, {50'000}}), ReduceOp::sum, {0}));
  std::vector<float> terms(50'000, 0.25F);
  terms[0] = 0x1p24F;  // in float32 order, every later term would be lost
  const std::vector<Tensor> inputs{Tensor::of<float>({50'000}, terms)};
  const isa::Program program =
      npu::compile(calibrated(b.finish(), inputs), isa::Hardware::load("tiny8"));
  EXPECT_GT(count_instructions(program, "sum"), 6);
  EXPECT_EQ(simulate(program, inputs).outputs[0].number(0), 0x1p24 + 12'500);
}

TEST(Compile, KeepsAnInt32ProductExactBeyondFloat32) {
  Builder b;
  const NodeId x = b.input("x", {DType::u8, {1, 2001}});
  b.output("y", b.matmul(x, b.constant(Tensor::filled(DType::i8, {2001, 1}, 127))));
  const isa::Program program = npu::compile(quantize::quantize(b.finish(), {}), edge16());
  EXPECT_EQ(simulate(program, {Tensor::filled(DType::u8, {1, 2001}, 255)}).outputs[0].number(0),
            2001 * 255 * 127);
}

// One head of attention over an embedding, with a mask that hides all of the last row.
Graph attention(const Tensor& table) {
  Builder b;
  const Expr x = Expr::input(0);
  const Expr y = Expr::input(1);
  const NodeId entries = b.gather(b.constant(table), b.input("ids", {DType::i64, {4}}), 0);
  const NodeId tokens = b.map(x - Expr::constant(0.1), {entries});
  const NodeId queries = b.map(x * Expr::constant(0.25), {tokens});
  const NodeId mask = b.constant(Tensor::of<float>({4, 1}, {0, 0, 0, -INFINITY}));
  const NodeId scores = b.map(x + y, {b.matmul(queries, b.transpose(tokens, {1, 0})), mask});
  const NodeId e =
      b.map(Expr::apply(ScalarOp::exp, {x - y}), {scores, b.reduce(scores, ReduceOp::max, {1})});
  const NodeId weights = b.map(x / y, {e, b.reduce(e, ReduceOp::sum, {1})});
  const Expr is_nan =
      Expr::apply(ScalarOp::equal, {Expr::apply(ScalarOp::equal, {x, x}), Expr::constant(0)});
  b.output("y",
           b.matmul(b.map(select(is_nan.cast(DType::boolean), Expr::constant(0), x), {weights}),
                    tokens));
  return passes::for_lanes(passes::optimize(b.finish()));
}

TEST(Compile, RunsAttentionWithItsSoftmaxAsOneLayerAndZerosForAMaskedRow) {
  std::mt19937 random(1);
  const Graph graph = attention(random_floats(random, {10, 24}));
  const std::vector<Tensor> inputs{Tensor::of<int64_t>({4}, {9, 0, -2, 3})};
  const isa::Program program = npu::compile(calibrated(graph, inputs), edge16());
  EXPECT_EQ(std::ranges::count(program.layers, "row", &isa::Layer::kind), 1);
  EXPECT_EQ(count_instructions(program, "gather"), 1);
  EXPECT_EQ(count_instructions(program, "matmul_t"), 1);
  EXPECT_EQ(count_instructions(program, "select"), 1);  // of the rows' factors, not the scores
  const Tensor expected = runtime::open_reference(graph)->run(inputs, {}).outputs[0];
  const Tensor found = simulate(program, inputs).outputs[0];
  for (int64_t i = 0; i < 3 * 24; ++i) EXPECT_NEAR(found.number(i), expected.number(i), 0.02);
  for (int64_t i = 3 * 24; i < found.count(); ++i) EXPECT_EQ(found.number(i), 0);
  EXPECT_THROW(simulate(program, {Tensor::of<int64_t>({4}, {9, 0, 10, 3})}), ProgramFault);
}

TEST(Compile, MixesARowsValueWithAScalarAndAByte) {
  Builder b;
  const Expr p = Expr::input(0);
  const NodeId x = b.input("x", {DType::f32, {2, 3}});
  const NodeId centred = b.map(p - Expr::input(1), {x, b.reduce(x, ReduceOp::max, {1})});
  b.output("y", b.map(p * Expr::input(1, DType::u8).cast(DType::f32) + Expr::input(2),
                      {b.reduce(centred, ReduceOp::sum, {1}), b.input("k", {DType::u8, {2, 1}}),
                       b.input("s", {DType::f32, {1, 1}})}));
  const std::vector<Tensor> inputs{Tensor::of<float>({2, 3}, {1, 2, 3, 0, 0, 8}),
                                   Tensor::of<uint8_t>({2, 1}, {2, 3}),
                                   Tensor::of<float>({1, 1}, {0.5})};
  const isa::Program program = npu::compile(calibrated(b.finish(), inputs), edge16());
  EXPECT_EQ(program.layers.size(), 1);
  EXPECT_THAT(simulate(program, inputs).outputs[0].values<float>(), ElementsAre(-5.5, -47.5));
}

TEST(Compile, ComputesRotaryAnglesFromRunTimePositionsInFloat) {
  Builder b;
  const NodeId frequencies = b.constant(Tensor::of<float>({2, 1}, {1, -0.01F}));
  const NodeId angles =
      b.matmul(frequencies, b.cast(b.input("positions", {DType::i64, {1, 2000}}), DType::f32));
  for (const ScalarOp op : {ScalarOp::sin, ScalarOp::cos}) {
    b.output(std::string(name_of(op)), b.map(Expr::apply(op, {Expr::input(0)}), {angles}));
  }
  Dims positions(2000);
  for (int64_t i = 0; i < 2000; ++i) positions[i] = i < 1000 ? i : i * 50;
  const std::vector<Tensor> inputs{Tensor::of<int64_t>({1, 2000}, positions)};
  const auto found =
      simulate(npu::compile(calibrated(passes::optimize(b.finish()), inputs), edge16()), inputs)
          .outputs;
  for (int64_t i = 0; i < 4000; ++i) {
    const double angle = static_cast<float>(positions[i % 2000]) * (i < 2000 ? 1 : -0.01F);
    ASSERT_NEAR(found[0].number(i), std::sin(angle), 2e-6) << angle;
    ASSERT_NEAR(found[1].number(i), std::cos(angle), 2e-6) << angle;
  }
}

TEST(Compile, TakesAChosenTileOrSaysWhyNot) {
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {1, 24, 24, 32}});
  b.set_origins({"conv"});
  b.output("y", same_conv(b, x, 3, 32));
  const Graph graph = quantize::quantize(b.finish(), {});
  const auto with = [&](const std::string& layer, const npu::TileChoice& tile) {
    return npu::compile(graph, edge16(), {.tiles = {{layer, tile}}});
  };
  EXPECT_EQ(count_instructions(with("conv", {6, 12, 999, 8}), "matmul"), 4 * 2 * 1 * 4);
  EXPECT_THAT([&] { with("conv", {24, 24, 32}); },
              ThrowsMessage<InputError>(HasSubstr("1152 accumulator rows")));
  EXPECT_THAT([&] { with("cnov", {}); },
              ThrowsMessage<InputError>(HasSubstr("did you mean 'conv'")));
}

TEST(Compile, AnEmptyTensorTakesNoInstructions) {
  Builder b;
  b.output("y", b.reshape(b.input("x", {DType::f32, {0, 3, 4}}), {3, 4, 0}));
  const isa::Program program = npu::compile(quantize::quantize(b.finish(), {}), edge16());
  EXPECT_TRUE(program.instructions.empty());
  EXPECT_EQ(simulate(program, {Tensor(DType::f32, {0, 3, 4})}).outputs[0].shape(), (Dims{3, 4, 0}));
}

TEST(Compile, ADoubleBeyondFloat32IsRefusedRatherThanMadeInfinite) {
  Builder b;
  b.output("y", b.map(Expr::input(0, DType::f64) + Expr::constant(1, DType::f64),
                      {b.input("x", {DType::f64, {1}})}));
  const isa::Program program = npu::compile(quantize::quantize(b.finish(), {}), edge16());
  EXPECT_EQ(simulate(program, {Tensor::filled(DType::f64, {1}, 2)}).outputs[0].number(0), 3);
  EXPECT_THAT([&] { simulate(program, {Tensor::filled(DType::f64, {1}, 1e200)}); },
              ThrowsMessage<InputError>(HasSubstr("input 'x' holds 1e+200")));
}

TEST(Compile, RefusesHardwareThatIsTooSmallAndSaysWhy) {
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {1, 1, 4000, 1}});
  b.set_origins({"wide"});
  Conv op;
  op.window = {{}, {.size = 3000}};
  b.output("y", b.conv(x, unread_weights(b, {1, 3000, 1, 1}), {}, op, {1, 1001}));
  const Graph graph = b.finish();
  EXPECT_THAT([&] { compile_for_timing(graph, edge16({"scratchpad.kib=4"})); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("'wide'"), HasSubstr("scratchpad.kib"))));
}

TEST(Compile, RefusesAProgramLargerThanDram) {
  Builder b;
  b.output("y", b.matmul(b.input("x", {DType::f32, {1, 2048}}), unread_weights(b, {2048, 1024})));
  const Graph graph = b.finish();
  EXPECT_THAT([&] { compile_for_timing(graph, edge16({"dram.mib=1"})); },
              ThrowsMessage<InputError>(HasSubstr("dram.mib")));
}

std::vector<std::string> selected(const Expr& expr, const std::vector<npu::Extent>& inputs) {
  const isa::Hardware hardware = edge16();
  std::vector<std::string> names;
  for (const npu::LaneStep& step :
       npu::select_instructions(hardware, {inputs, {}, {{expr}}}).steps) {
    names.push_back(step.spec->name);
  }
  return names;
}

constexpr auto kStream = npu::Extent::full;
constexpr auto kChannel = npu::Extent::channel;

TEST(SelectInstructions, ComputesWhatVariesByRowOnceForEachRow) {
  const Expr scaled = Expr::input(0) * Expr::apply(ScalarOp::exp, {Expr::input(1)});
  const isa::Hardware hardware = edge16();
  const npu::LaneProgram program =
      npu::select_instructions(hardware, {{kStream, npu::Extent::row}, {}, {{scaled}}});
  ASSERT_EQ(program.steps.size(), 2);
  EXPECT_TRUE(program.steps[0].per_row);
  EXPECT_EQ(program.temporaries, 0);
}

TEST(SelectInstructions, MatchesSwappedOperandsButNeverRegroups) {
  const Expr a = Expr::input(0);
  const Expr b = Expr::input(1);
  const Expr c = Expr::input(2);
  EXPECT_THAT(selected(c + b * a, {kStream, kChannel, kStream}), ElementsAre("mul_add"));
  EXPECT_THAT(selected(a * (b + c), {kStream, kChannel, kChannel}), ElementsAre("add", "mul"));
}

TEST(SelectInstructions, NeverReadsThreeStreams) {
  const Expr a = Expr::input(0);
  const Expr product = a * Expr::input(1);
  EXPECT_THAT(selected(product + Expr::input(2), {kStream, kStream, kStream}),
              ElementsAre("mul", "add"));
  EXPECT_THAT(selected(select(a, Expr::input(1), Expr::input(2)), {kStream, kStream, kStream}),
              ElementsAre("select", "select", "add"));
}

TEST(SelectInstructions, StoresSharedWorkAndIdlesWhatAnInstructionHasToSpare) {
  const Expr a = Expr::input(0);
  const Expr product = a * Expr::input(1);
  EXPECT_THAT(selected(min(product + a, product), {kStream, kChannel}),
              ElementsAre("mul", "scale_add_clamp"));
}

NodeId strided_conv(Builder& b, NodeId x, int64_t size, int64_t channels, int64_t stride) {
  const Dims shape = b.shape(x);
  Conv op;
  op.window.assign(2, {.size = size, .stride = stride, .pad_before = (size - stride + 1) / 2});
  return b.conv(x, unread_weights(b, {size, size, shape[3], channels}),
                unread_weights(b, {channels}), op, {shape[1] / stride, shape[2] / stride});
}

Graph small_resnet() {
  Builder b;
  NodeId x = relu(b, same_conv(b, b.input("x", {DType::f32, {1, 32, 32, 3}}), 3, 16));
  for (const int64_t channels : {16, 32, 64}) {
    const int64_t stride = channels == 16 ? 1 : 2;
    const NodeId skip = stride == 1 ? x : strided_conv(b, x, 1, channels, stride);
    const NodeId inner =
        same_conv(b, relu(b, strided_conv(b, x, 3, channels, stride)), 3, channels);
    x = b.map(max(Expr::input(0) + Expr::input(1), Expr::constant(0)), {inner, skip});
  }
  b.output("y", b.reduce(x, ReduceOp::sum, {1, 2}));
  return b.finish();
}

Graph small_separable_network() {
  Builder b;
  NodeId x = relu(b, same_conv(b, b.input("x", {DType::f32, {1, 25, 5, 1}}), 5, 64));
  for (int i = 0; i < 4; ++i) x = relu(b, same_conv(b, relu(b, same_conv(b, x, 3, 64, 64)), 1, 64));
  b.output("y", b.reduce(x, ReduceOp::sum, {1, 2}));
  return b.finish();
}

TEST(Compile, ALargerScratchpadNeverCostsAShortProgramMuch) {
  for (const auto& [graph, side, bandwidth] :
       {std::tuple(small_resnet(), 16, 2), std::tuple(small_resnet(), 32, 4),
        std::tuple(small_separable_network(), 32, 16)}) {
    int64_t least = INT32_MAX;
    for (int kib = 32; kib <= 2048; kib *= 2) {
      const isa::Hardware hardware =
          edge16({fmt::format("array.rows={}", side), fmt::format("array.cols={}", side),
                  fmt::format("scratchpad.kib={}", kib),
                  fmt::format("dram.bytes_per_cycle={}", bandwidth)});
      const int64_t found = cycles(compile_for_timing(graph, hardware));
      EXPECT_LE(found, least * 103 / 100) << hardware.name();
      least = std::min(least, found);
    }
  }
}

}  // namespace
}  // namespace systola::testing
