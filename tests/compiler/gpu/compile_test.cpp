// Compiled graphs on the PTX simulator against the reference interpreter, and through ptxas.
#include "compiler/gpu/compile.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <set>

#include "compiler/gpu/index_width.h"
#include "compiler/gpu/tiling.h"
#include "core/io/files.h"
#include "runtime/gpu/executor.h"
#include "tests/support/random_graphs.h"
#include "tests/support/seeds.h"
#include "tests/support/stopping_graphs.h"

namespace systola::gpu {
namespace {

using graph::NodeId;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using namespace test;
using enum DType;

bool has_ptxas() {
  static const bool found = std::system("ptxas --version >/dev/null 2>&1") == 0;
  return found;
}

void expect_ptxas_takes(const Program& program) {
  if (!has_ptxas()) return;
  const std::string path = fmt::format("{}systola-{}.ptx", testing::TempDir(), getpid());
  write_file(path, program.module);
  const std::string command = fmt::format(
      "ptxas -arch=sm_{} --warn-on-spills -Werror '{}' -o /dev/null", program.target.arch, path);
  EXPECT_EQ(std::system(command.c_str()), 0);
  std::filesystem::remove(path);
}

runtime::Inference simulate(const Program& code, const GraphCase& c) {
  const runtime::GpuProgram program{code};
  return runtime::GpuExecutor(program, runtime::open_simulated_machine(code.module)).run(c.inputs);
}

Program check(const GraphCase& c, const CompileOptions& options = {}) {
  Program program = compile(c.graph, options);
  EXPECT_TRUE(agrees_with_reference(c, simulate(program, c).outputs));
  expect_ptxas_takes(program);
  return program;
}

std::vector<std::string> kinds_of(const Program& program) {
  std::vector<std::string> kinds;
  for (const loops::Launch& launch : program.plan.launches) kinds.push_back(launch.kind);
  return kinds;
}

class RandomGraphs : public testing::TestWithParam<GraphFamily> {};

// The operands of their products are exact in float16.
TEST_P(RandomGraphs, AgreeWithTheReference) {
  for (uint64_t seed = 0; seed < seed_count(12); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const CompileOptions options{.target = {.arch = std::array{75, 80, 90}[seed % 3]},
                                 .float16 = seed % 4 == 3};
    EXPECT_NO_THROW(check(GetParam()(seed), options));
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, RandomGraphs, testing::ValuesIn(kGraphFamilies),
                         testing::PrintToStringParamName());

class OtherTargets : public testing::TestWithParam<GraphFamily> {};

// AMD's code is only compiled, but OpenCL runs its schedules, whose warps may be twice as wide.
TEST_P(OtherTargets, AgreeWithTheReferenceOnOpenClAndCompileForAmd) {
  for (uint64_t seed = 0; seed < seed_count(3); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const GraphCase c = GetParam()(seed);
    CompileOptions options{.target = kOpenCl, .float16 = seed % 3 == 2};
    if (seed % 2 == 1) options.target.warp_threads = 64;
    const runtime::GpuProgram program{compile(c.graph, options)};
    runtime::GpuExecutor executor(program, runtime::open_machine(program.code));
    EXPECT_TRUE(agrees_with_reference(c, executor.run(c.inputs).outputs));
    options.target = target_named(seed % 2 == 1 ? "gfx90a" : "gfx1100");
    EXPECT_THAT(compile(c.graph, options).module, testing::StartsWith("\177ELF"));
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, OtherTargets, testing::ValuesIn(kGraphFamilies),
                         testing::PrintToStringParamName());

GraphCase product(const Dims& sizes, DType data = f32, DType weights = f32,
                  graph::Product op = {}) {
  GraphMaker m(1);
  const NodeId a = m.given(m.numbers(data, {sizes[0], sizes[1]}));
  return m.done({m.matmul(a, m.constant(m.numbers(weights, {sizes[1], sizes[2]})), {}, {op})});
}

// Sizes that take each tile, with partial ones at every edge.
TEST(GpuProducts, EveryTileIsRight) {
  for (const bool on_tensor_cores : {false, true}) {
    std::set<std::pair<int64_t, int64_t>> tiles;
    for (const Dims& sizes : std::vector<Dims>{{1270, 20, 1019},
                                               {1270, 20, 509},
                                               {630, 20, 509},
                                               {10200, 20, 30},
                                               {10200, 20, 13},
                                               {70, 36, 45},
                                               {3, 20, 10200}}) {
      SCOPED_TRACE(shape_text(sizes));
      const Matrices matrices{
          .depth = sizes[1], .data = {.lines = sizes[0]}, .weights = {.lines = sizes[2]}};
      const TileShape shape = choose_tiling(matrices, on_tensor_cores).shape;
      tiles.emplace(shape.rows, shape.columns);
      check(product(sizes), {.float16 = on_tensor_cores});
    }
    EXPECT_EQ(tiles.size(), 7);
  }
}

TEST(GpuProducts, TensorCoresTakeEachPairOfTypesAndZeroPoints) {
  for (const int arch : {75, 80}) {
    for (const DType data : {i8, u8}) {
      for (const DType weights : {i8, u8}) {
        const graph::Product op{data == i8 ? -7 : 131, weights == i8 ? 0 : 90};
        EXPECT_THAT(
            check(product({37, 150, 29}, data, weights, op), {{.arch = arch}}).module,
            HasSubstr(arch == 75 ? "mma.sync.aligned.m8n8k16" : "mma.sync.aligned.m16n8k32"));
      }
    }
    EXPECT_THAT(check(product({37, 150, 29}), {{.arch = arch}, true}).module,
                HasSubstr(arch == 75 ? "mma.sync.aligned.m16n8k8" : "mma.sync.aligned.m16n8k16"));
  }
}

TEST(GpuProducts, ByteWideLoadsSpillNoRegisters) {
  GraphMaker m(1);
  const NodeId image = m.given(m.numbers(u8, {1, 224, 224, 3}));
  const graph::WindowAxis window{.size = 7, .stride = 2, .pad_before = 3};
  check(m.done({m.conv(image, m.constant(m.numbers(i8, {7, 7, 3, 64})), {},
                       {{114}, {window, window}}, {112, 112})}));
}

TEST(GpuProducts, AFewDeepTilesSplitTheirDepth) {
  EXPECT_THAT(kinds_of(check(product({20, 2000, 40}))), ElementsAre("matmul", "reduce"));
}

TEST(GpuProducts, LoadsAreWideAndCoalesced) {
  const GraphCase c = product({256, 64, 256});
  const Program program = compile(c.graph, {});
  EXPECT_THAT(program.module, ::testing::ContainsRegex("ld.global.nc.v4.[fb]32"));
  EXPECT_THAT(program.module, Not(::testing::ContainsRegex("ld.global.nc.[fb]32")));
  const sim::ptx::Counts counts = simulate(program, c).launch_counts.at(0);
  EXPECT_EQ(counts.global_sectors * 32, counts.global_read_bytes + counts.global_write_bytes);
}

TEST(GpuGraphs, SoftmaxIsOneKernelOfShuffles) {
  GraphMaker m(1);
  const Expr x = Expr::input(0);
  const NodeId scores = m.given(m.numbers(f32, {9, 197}));
  const NodeId powers = m.map(Expr::apply(ScalarOp::exp, {x - Expr::input(1)}),
                              {scores, m.reduce(scores, graph::ReduceOp::max, {1})});
  const NodeId shares =
      m.map(x / Expr::input(1), {powers, m.reduce(powers, graph::ReduceOp::sum, {1})});
  const Program program = check(m.done({shares}, 1e-6));
  EXPECT_THAT(kinds_of(program), ElementsAre("rows"));
  EXPECT_THAT(program.module, HasSubstr("shfl.sync.bfly"));
}

TEST(GpuGraphs, AFewLongReductionsTakeABlockEach) {
  for (const graph::ReduceOp op : {graph::ReduceOp::sum, graph::ReduceOp::min}) {
    GraphMaker m(1);
    const NodeId x = m.given(m.numbers(f32, {3, 9001}));
    EXPECT_THAT(check(m.done({m.reduce(x, op, {1})})).threads, ElementsAre(512));
  }
}

TEST(GpuGraphs, ASortStopsAtWhatIsRead) {
  GraphMaker m(1);
  check(m.done({m.slice(m.sort(m.given(m.wild_numbers(f32, {2, 3000})), 1, true), 1, 0, 7)}));
}

TEST(GpuGraphs, WhatNeedsTheCLibraryGoesToTheHostOrIsRefused) {
  GraphMaker m(1);
  const NodeId angles =
      m.map(Expr::apply(ScalarOp::atan, {Expr::input(0)}), {m.given(m.numbers(f32, {50}))});
  const GraphCase c = m.done({m.reduce(angles, graph::ReduceOp::max, {0})});
  EXPECT_THAT(kinds_of(check(c)), ElementsAre("external", "reduce"));
  EXPECT_THAT([&] { compile(c.graph, {.no_host = true}); },
              ThrowsMessage<InputError>(HasSubstr("atan")));
}

TEST(GpuGraphs, RefuseABadIndex) {
  GraphMaker m(1);
  const NodeId indices = m.given(Tensor::of<int64_t>({3}, {1, int64_t{1} << 32, -5}));
  const GraphCase c = m.done({m.gather(m.given(m.numbers(f32, {5, 8})), indices, 0)});
  EXPECT_THAT([&] { simulate(compile(c.graph, {}), c); },
              ThrowsMessage<InputError>(HasSubstr("index 4294967296 is out of range for 5")));
}

TEST(GpuGraphs, StopOnWhatAResultCannotCarry) {
  expect_stops([](const graph::Graph& graph) {
    return [code = compile(graph, {})](const std::vector<Tensor>& inputs) {
      return simulate(code, {.inputs = inputs}).outputs;
    };
  });
}

TEST(GpuIndices, AreWideOnlyIfTheyMustBe) {
  for (const int64_t stride : {1 << 20, 1 << 21}) {
    loops::Function function;
    const loops::BufferId buffer = function.add_buffer({"x"});
    const loops::Var i = function.add_var("i");
    function.body = {
        loops::Loop{i, 1500, {}, {loops::fill({buffer, loops::Index(i) * stride}, f32, 0)}}};
    EXPECT_EQ(fits_32_bits(function), stride == 1 << 20);
  }
}

TEST(GpuArchitectures, AreNamedAsNvidiaDoes) {
  EXPECT_EQ(target_named("sm_86").arch, 86);
  EXPECT_EQ(compile(product({2, 2, 2}).graph, {target_named("120")}).target.arch, 90);
  for (const char* name : {"", "sm_", "sm_70", "sm_90a", "hopper", "-80"})
    EXPECT_THROW(target_named(name), InputError) << name;
}

}  // namespace
}  // namespace systola::gpu
