// Large jobs. Each test counts work, or has a size that would take minutes if time were quadratic.
#include <gmock/gmock.h>

#include "compiler/graph/builder.h"
#include "compiler/npu/emit/dependencies.h"
#include "compiler/npu/lower/lower.h"
#include "compiler/npu/select/selection_memo.h"
#include "isa/check/checker.h"
#include "runtime/stages/host_work.h"
#include "tests/compiler/npu/run_npu.h"

namespace systola::testing {
namespace {

using namespace graph;

TEST(Scale, SelectsOnceForTasksThatAreAlike) {
  const isa::Hardware hardware = isa::Hardware::load("edge16", {});
  npu::SelectionMemo memo(hardware);
  const auto task = [](const Expr& first, const Expr& second) {
    const Expr x = Expr::input(0);
    return npu::LaneTask{{npu::Extent::full}, {}, {{x * first}, {x + second}}};
  };
  const auto usual = [&] { return task(Expr::scale(2), Expr::scale(2)); };
  const npu::LaneProgram* known = &memo.select(usual());
  EXPECT_EQ(&memo.select(usual()), known);

  const Expr shared = Expr::scale(2);
  std::vector others(5, usual());
  others[0].rows = 1;
  others[1].channels = 1;
  others[2].inputs[0] = npu::Extent::row;
  others[3].outputs[0].is_integer = true;
  others[4].outputs[0].per_row = true;
  others.insert(others.end(), {task(shared, shared), task(Expr::scale(2), Expr::scale(3)),
                               task(Expr::scale(2), Expr::constant(2))});
  for (const npu::LaneTask& other : others) EXPECT_NE(&memo.select(other), known);
}

TEST(Scale, CutsAndDescribesVeryManyStages) {
  constexpr int kPairs = 50'000;
  Builder b;
  NodeId x = b.input("x", {DType::f32, {4}});
  for (int i = 0; i < kPairs; ++i) {
    b.set_origins({fmt::format("abs{}", i)});
    x = b.map(Expr::apply(ScalarOp::abs, {Expr::input(0)}), {x});
    b.set_origins({fmt::format("atan{}", i)});
    x = b.map(Expr::apply(ScalarOp::atan, {Expr::input(0)}), {x});
  }
  b.output("y", x);
  const runtime::HostWork work = runtime::host_work(runtime::place(b.finish(), {}));
  EXPECT_EQ(work.npu_stages, kPairs);
  EXPECT_EQ(work.nodes.size(), kPairs);
}

TEST(Scale, LowersAConcatOfVeryManyPartsAndNames) {
  constexpr int kParts = 200'000;
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {4}});
  const NodeId part = b.map(Expr::apply(ScalarOp::abs, {Expr::input(0)}), {x});
  b.output("y", b.concat(std::vector(kParts, part), 0));
  Graph graph = quantize::quantize(b.finish(), {});
  Node& concat = *std::ranges::find_if(graph.nodes, &Node::is<Concat>);
  for (int i = 0; i < kParts; ++i) concat.origins.push_back(std::to_string(i));
  const npu::KernelList list = npu::lower(graph);
  ASSERT_EQ(list.kernels.size(), 2);
  EXPECT_EQ(list.layers[1].nodes.size(), kParts);
}

TEST(Scale, LowersAVeryLongChainOfConcats) {
  constexpr int kLinks = 100'000;
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {4}});
  NodeId chain = b.map(Expr::apply(ScalarOp::abs, {Expr::input(0)}), {x});
  for (int i = 0; i < kLinks; ++i) chain = b.concat(std::vector{chain, x}, 0);
  b.output("y", chain);
  const npu::KernelList list = npu::lower(quantize::quantize(b.finish(), {}));
  EXPECT_EQ(list.kernels.size(), kLinks + 1);
  EXPECT_EQ(list.buffers.size(), 2);
}

// As in a transposition, each load spans all that the stores wrote.
TEST(Scale, OrdersVeryManyLoadsAfterVeryManyStores) {
  constexpr int kEach = 150'000;
  const isa::Hardware hardware = isa::Hardware::load("edge16", {});
  isa::Program program{.hardware = hardware};
  std::vector<isa::Instruction>& instructions = program.instructions;
  for (int i = 0; i < kEach; ++i) {
    instructions.push_back(
        {.opcode = hardware.find("store")->opcode, .fields = isa::Dma{.dram_address = i}});
  }
  const isa::Dma load{.scratchpad_address = 1, .run_bytes = kEach};
  instructions.resize(2 * kEach, {.opcode = hardware.find("load")->opcode, .fields = load});
  std::vector<uint8_t> queues(kEach, npu::queue_of(isa::Engine::store, true));
  queues.resize(2 * kEach, npu::queue_of(isa::Engine::load, true));
  const std::vector<npu::Needs> needs = npu::find_dependencies(program, queues).own;
  EXPECT_EQ(needs[kEach], (npu::Needs{0, 0, 0, kEach}));
}

// Listing the tiles of any of these would take more memory than a machine has.
TEST(Scale, RefusesTooManyInstructionsBeforeMakingThem) {
  constexpr int64_t kSide = 1 << 18;
  using Layer = std::function<NodeId(Builder&, NodeId)>;
  const std::vector<Layer> layers{
      [](Builder& b, NodeId x) { return b.map(Expr::apply(ScalarOp::abs, {Expr::input(0)}), {x}); },
      [](Builder& b, NodeId x) { return b.reduce(x, ReduceOp::max, {0, 1}); },
      [](Builder& b, NodeId x) { return b.concat(std::vector{x, x}, 0); },
      [](Builder& b, NodeId x) { return b.gather(x, b.input("i", {DType::i32, {kSide}}), 0); },
      [](Builder& b, NodeId x) {
        return b.matmul(x, b.constant(isa::absent_contents({DType::f32, {kSide / 2, kSide / 2}})));
      }};
  const isa::Hardware hardware = isa::Hardware::load("{base: tiny8, dram.mib: 1048576}");
  for (const Layer& layer : layers) {
    Builder b;
    b.output("y", layer(b, b.input("x", {DType::f32, {kSide, kSide / 2}})));
    const Graph graph = b.finish();
    EXPECT_THAT(
        [&] { compile_for_timing(graph, hardware); },
        ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("8,000,000 instructions")));
  }
}

TEST(Scale, DraftsALongProgramOnceIfLittleCouldStayOnChip) {
  constexpr int64_t kDepth = 32'768;
  Builder b;
  const NodeId x = b.input("x", {DType::f32, {1, kDepth}});
  const NodeId y = b.matmul(x, b.constant(isa::absent_contents({DType::f32, {kDepth, 98'000}})));
  b.output("y", b.reduce(y, ReduceOp::max, {1}));
  int drafts = 0;
  const auto count = [&](auto /*step*/, int64_t done, int64_t /*all*/) {
    drafts += done == 1 ? 1 : 0;
  };
  const isa::Program program = npu::compile(quantize::quantize(b.finish(), {}),
                                            isa::Hardware::load("tiny8", {}), {.progress = count});
  EXPECT_GT(program.instructions.size(), 750'000);
  EXPECT_EQ(drafts, 1);
}

isa::Program moved_up(isa::Program program, int64_t bytes) {
  for (isa::Instruction& instruction : program.instructions) {
    if (auto* dma = std::get_if<isa::Dma>(&instruction.fields)) dma->dram_address += bytes;
  }
  for (isa::Segment& segment : program.constants) segment.address += bytes;
  for (auto* bindings : {&program.inputs, &program.outputs}) {
    for (isa::Binding& binding : *bindings) binding.address += bytes;
  }
  program.code_address += bytes;
  program.dram_bytes += bytes;
  return program;
}

TEST(Scale, ComputesTheSameAcrossAndPastFourGibibytes) {
  const auto ramp = [](const Dims& shape) {
    std::vector<float> values(element_count(shape));
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 37) - 11;
    return Tensor::of<float>(shape, values);
  };
  const std::vector inputs{ramp({64, 256})};
  Builder b;
  b.output("y", b.matmul(b.input("x", inputs[0].type()), b.constant(LazyTensor(ramp({256, 96})))));
  const isa::Program low =
      npu::compile(calibrated(b.finish(), inputs), isa::Hardware::load("edge16", {}));
  const std::vector<Tensor> expected = simulate(low, inputs).outputs;
  // Every buffer in turn lies across the line, and at last all are past it.
  for (int64_t below = low.dram_bytes / 8192 * 8192; below >= 0; below -= 8192) {
    const isa::Program high = moved_up(low, (int64_t{1} << 32) - below);
    isa::check(high);
    for (const auto kind : {runtime::DeviceKind::functional, runtime::DeviceKind::systemc}) {
      EXPECT_TRUE(simulate(high, inputs, kind).outputs == expected) << below;
    }
  }
}

}  // namespace
}  // namespace systola::testing
