// GPU programs made by hand: their segments, statuses and files, on the simulator and a mock
// driver.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <random>
#include <thread>

#include "compiler/graph/builder.h"
#include "core/io/envelope.h"
#include "runtime/gpu/executor.h"

namespace systola::runtime {
namespace {

using loops::Region;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const TensorType kGpuRow{DType::i32, {4}};

// `add` sums two rows, and fails with any sum that is negative.
constexpr const char* kPtx = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry add(.param .u64 a, .param .u64 b, .param .u64 sum, .param .u64 status)
{
  .reg .pred %p<2>;
  .reg .b32 %r<5>;
  .reg .b64 %rd<8>;
  mov.u32 %r1, %tid.x;
  mul.wide.u32 %rd1, %r1, 4;
  ld.param.u64 %rd2, [a];
  add.s64 %rd2, %rd2, %rd1;
  ld.global.u32 %r2, [%rd2];
  ld.param.u64 %rd3, [b];
  add.s64 %rd3, %rd3, %rd1;
  ld.global.u32 %r3, [%rd3];
  add.s32 %r4, %r2, %r3;
  ld.param.u64 %rd4, [sum];
  add.s64 %rd4, %rd4, %rd1;
  st.global.u32 [%rd4], %r4;
  setp.ge.s32 %p1, %r4, 0;
  @%p1 bra $done;
  ld.param.u64 %rd5, [status];
  mov.u64 %rd6, 1;
  st.global.u64 [%rd5], %rd6;
  cvt.s64.s32 %rd7, %r4;
  st.global.u64 [%rd5+8], %rd7;
$done:
  ret;
}
)";

// y = 2 * cumsum(2 * (x + {1, 2, 3, 4})), with the cumulative sum on the host.
GpuProgram doubled_sums() {
  graph::Builder builder;
  const graph::NodeId sums = builder.scan(builder.input("x", kGpuRow), graph::ReduceOp::sum, 0);
  const auto add = [](const std::string& name, std::vector<loops::Address> arguments) {
    return loops::Launch{.name = name,
                         .symbol = "add",
                         .arguments = std::move(arguments),
                         .fault_before = name + " gives ",
                         .fault_after = "!"};
  };
  const loops::Address low{Region::arena, 0, 0};
  const loops::Address high{Region::arena, 0, 64};
  loops::Plan plan{.inputs = {{"x", kGpuRow}},
                   .outputs = {{"y", kGpuRow}},
                   .arena_bytes = 80,
                   .weights = Tensor::of<int32_t>({4}, {1, 2, 3, 4})};
  plan.launches = {
      add("first", {{Region::input}, {Region::weights}, low}),
      add("second", {low, low, high}),
      {.name = "scan", .arguments = {high, low}, .external = {{builder[sums], {kGpuRow}}}},
      add("last", {low, low, {Region::output}})};
  return {{.module = kPtx, .plan = plan, .threads = {4, 4, 0, 4}}};
}

std::vector<Tensor> row(int32_t first) {
  return {Tensor::of<int32_t>({4}, {first, 0, 0, 0})};
}

bool is_right(const Inference& inference, int32_t first) {
  const int32_t n = 4 * first;
  return inference.outputs.at(0) == Tensor::of<int32_t>({4}, {n + 4, n + 12, n + 24, n + 40});
}

// The parameter says whether it is the mock driver that runs.
class GpuMachines : public ::testing::TestWithParam<bool> {
 protected:
  static std::unique_ptr<GpuMachine> open() {
    if (!GetParam()) return open_simulated_machine(kPtx);
    // Once it is loaded, it answers to the driver's name.
    SYSTOLA_ASSERT(::dlopen(SYSTOLA_MOCK_CUDA, RTLD_NOW) != nullptr);
    return open_cuda_machine(kPtx, gpu::kOldestArch);
  }

  GpuProgram program_ = doubled_sums();
};
INSTANTIATE_TEST_SUITE_P(Both, GpuMachines, ::testing::Bool());

TEST_P(GpuMachines, TheHostComputesBetweenSegments) {
  GpuExecutor executor(program_, open());
  const Inference inference = executor.run(row(5), true);
  EXPECT_TRUE(is_right(inference, 5));
  ASSERT_EQ(inference.gpu_times.has_value(), GetParam());
  if (GetParam()) {
    EXPECT_NEAR(inference.gpu_times->kernel_seconds, 3e-3, 1e-9);
    EXPECT_THAT(inference.launch_seconds,
                ::testing::ElementsAre(1e-3, 1e-3, inference.gpu_times->host_seconds, 1e-3));
    return;
  }
  EXPECT_TRUE(inference.launch_seconds.empty());
  for (size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(inference.launch_counts.at(i).global_write_bytes, i == 2 ? 0 : 16);
  }
}

TEST_P(GpuMachines, TheEarliestFailureIsGivenAndThenForgotten) {
  GpuExecutor executor(program_, open());
  EXPECT_THAT([&] { executor.run(row(-8)); }, ThrowsMessage<InputError>("first gives -7!"));
  EXPECT_TRUE(is_right(executor.run(row(1)), 1));
}

TEST_P(GpuMachines, AnyThreadMayRun) {
  GpuExecutor executor(program_, open());
  std::vector<std::jthread> threads;
  for (int32_t first = 0; first < 4; ++first) {
    threads.emplace_back([&, first] {
      for (int i = 0; i < 10; ++i) EXPECT_TRUE(is_right(executor.run(row(first)), first));
    });
  }
}

TEST(GpuProgramFile, KeepsItsBytesAndItsMeaning) {
  const std::string bytes = gpu_program_bytes(doubled_sums());
  const GpuProgram program = parse_gpu_program(bytes);
  EXPECT_EQ(gpu_program_bytes(program), bytes);
  EXPECT_TRUE(
      is_right(GpuExecutor(program, open_simulated_machine(program.code.module)).run(row(3)), 3));
}

TEST(GpuProgramFile, RefusesLaunchesThatDoNotFitThePtx) {
  const auto expect_refusal = [](const char* cause, void (*change)(gpu::Program&)) {
    GpuProgram program = doubled_sums();
    change(program.code);
    EXPECT_THAT([&] { parse_gpu_program(gpu_program_bytes(program)); },
                ThrowsMessage<InputError>(HasSubstr(cause)));
  };
  expect_refusal("sm_70", [](auto& code) { code.target.arch = 70; });
  expect_refusal("not text", [](auto& code) { code.module[9] = 0; });
  expect_refusal("block sizes for 3", [](auto& code) { code.threads.pop_back(); });
  expect_refusal("launch 1: it has 1025 threads", [](auto& code) { code.threads[1] = 1025; });
  expect_refusal("launch 2: it has 1 threads", [](auto& code) { code.threads[2] = 1; });
  expect_refusal("blocks", [](auto& code) { code.plan.launches[0].tasks = int64_t{1} << 31; });
  expect_refusal("no entry 'ad'", [](auto& code) { code.plan.launches[0].symbol = "ad"; });
  expect_refusal("takes 4", [](auto& code) { code.plan.launches[0].arguments.pop_back(); });
  expect_refusal("out of bounds", [](auto& code) { code.plan.arena_bytes = 64; });
}

TEST(GpuProgramFile, ReadsAnyBytesSafely) {
  const std::string bytes = gpu_program_bytes(doubled_sums());
  std::mt19937 random(1);
  int refusals = 0;
  for (int i = 0; i < 2000; ++i) {
    ByteWriter out;
    out.append(bytes);
    char& changed = out.bytes()[random() % bytes.size()];
    changed = static_cast<char>(changed ^ (1 + random() % 255));
    EXPECT_THROW(parse_gpu_program(out.bytes()), InputError);
    try {
      parse_gpu_program(Envelope::finish(out));
    } catch (const InputError&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 200);
}

}  // namespace
}  // namespace systola::runtime
