#include "simulator/functional/functional.h"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <cstring>
#include <set>

#include "isa/program/assembly.h"
#include "isa/program/encoding.h"
#include "simulator/functional/machine.h"
#include "simulator/functional/matmul_kernel.h"
#include "simulator/systemc/systemc_model.h"
#include "tests/simulator/plain_machine.h"
#include "tests/simulator/programs.h"
#include "tests/support/random_program.h"
#include "tests/support/stop_cases.h"

namespace systola::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

template <class T>
bool same_bytes(const void* actual, const std::vector<T>& expected) {
  return std::memcmp(actual, expected.data(), expected.size() * sizeof(T)) == 0;
}

// Compares all three memories after every instruction.
void expect_plain_results(const isa::Program& program) {
  isa::check(program);
  Dram dram(program);
  Machine machine(program);
  PlainMachine plain(program.hardware, contents_of(dram));
  for (int64_t i = 0; i < std::ssize(program.instructions); ++i) {
    machine.execute(i, dram.bytes());
    plain.execute(program.instructions[i]);
    ASSERT_TRUE(same_bytes(machine.memory().scratchpad(0), plain.scratchpad) &&
                same_bytes(machine.memory().accumulator(0), plain.accumulator) &&
                same_bytes(dram.bytes().data(), plain.dram))
        << i << ": " << isa::instruction_text(program.hardware, program.instructions[i]);
  }
}

template <class T>
std::vector<T> read_values(const Dram& dram, int64_t address, size_t count) {
  std::vector<T> values(count);
  std::memcpy(values.data(), dram.bytes().data() + address, count * sizeof(T));
  return values;
}

class FunctionalOnDesign : public ::testing::TestWithParam<Design> {};

TEST_P(FunctionalOnDesign, RandomInstructionsEqualPlainLoops) {
  const isa::Hardware hardware = GetParam().load();
  for (uint64_t seed = 0; seed < 4; ++seed) {
    expect_plain_results(testing::random_program(hardware, seed, 400));
  }
}

INSTANTIATE_TEST_SUITE_P(Designs, FunctionalOnDesign, ::testing::ValuesIn(designs()),
                         ::testing::PrintToStringParamName());

// Deeper than one block of the kernel, with taps that straddle blocks, and the extreme codes that
// would saturate a u8 x i8 instruction.
isa::Program deep_products(const isa::Hardware& hardware) {
  testing::Dice dice(7);
  Tensor bytes(DType::u8, {1 << 16});
  for (uint8_t& byte : bytes.values<uint8_t>()) {
    byte = dice.pick<int64_t>({0, 127, 128, 255, dice.between(0, 255)});
  }
  ProgramWriter writer(hardware);
  writer.constant(0, bytes);
  writer.add("load", isa::Dma{.run_bytes = 1 << 16});
  for (int64_t rows = 1; rows <= 8; ++rows) {
    const bool transposed = rows % 3 == 0;
    isa::Matrix m{.data = {.height = 3,
                           .width = 900,
                           .pitch = 901,
                           .y_origin = -(rows % 2),
                           .x_origin = -117,
                           .out_width = rows,
                           .x_step = 117,
                           .taps_y = 3,
                           .ky_step = 1},
                  .depth = 351,
                  .channels = 37,
                  .weight_address = hardware.config().bank_bytes + rows,
                  .weight_stride = transposed ? 1053 : 37,
                  .accumulate = rows > 4,
                  .data_signed = rows % 2 == 0,
                  .weight_signed = rows % 4 < 2};
    m.data_zero_point = m.data_signed ? -128 : 255;
    m.weight_zero_point = m.weight_signed ? 127 : 0;
    writer.add(transposed ? "matmul_t" : "matmul", m, {1, 0, 0, 0});
  }
  return writer.checked();
}

TEST(Functional, EverySimdTargetEqualsPlainLoops) {
  const isa::Program deep = deep_products(isa::Hardware::load("edge16"));
  const isa::Program random = testing::random_program(designs()[2].load(), 11, 300);
  std::set<std::string_view> names;
  const bool used_bytes = std::exchange(uses_byte_kernel(), false);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    SCOPED_TRACE(simd_target());
    names.insert(simd_target());
    expect_plain_results(deep);
    expect_plain_results(random);
  }
  hwy::SetSupportedTargetsForTest(0);
  uses_byte_kernel() = used_bytes;
  expect_plain_results(deep);
  expect_plain_results(random);
#ifdef __x86_64__
  // From version 1.1, the least that Highway compiles for here is SSE2.
  EXPECT_TRUE(names.contains("portable") || names.contains("SSE2"));
  if (__builtin_cpu_supports("avx2")) {
    EXPECT_EQ(simd_target(), used_bytes ? "AVX-512 VNNI" : "AVX2");
  }
#endif
}

TEST(Functional, SumsWrapAndReachDramExactly) {
  const isa::Hardware hardware = isa::Hardware::load("tiny8");
  const int64_t bank = hardware.config().bank_bytes;
  ProgramWriter writer(hardware);
  writer.constant(0, Tensor::of<int32_t>({1}, {-7}));
  writer.add("load", isa::Dma{.scratchpad_address = 2 * bank, .run_bytes = 4});
  // The scratchpad's zeros, less zero points of 255, over 40,001 taps.
  writer.add("matmul", isa::Matrix{.data = {.taps_x = 40001},
                                   .weight_address = bank,
                                   .data_zero_point = 255,
                                   .weight_zero_point = 255});
  isa::Vector drain = float_row(0, 3 * bank, 1);
  drain.from_accumulator = drain.has_bias = true;
  drain.bias_address = 2 * bank;
  drain.result.type = DType::i32;
  writer.add("move", drain, {1, 1, 0, 0});
  writer.add("store", isa::Dma{.dram_address = 64, .scratchpad_address = 3 * bank, .run_bytes = 4},
             {0, 0, 1, 0});
  const isa::Program program = writer.checked();
  Dram dram(program);
  run_functional(program, dram);
  EXPECT_THAT(read_values<uint32_t>(dram, 64, 1), ElementsAre(uint32_t{40001} * 65025 - 7));
}

TEST(Functional, VectorsLongerThanABlockEqualPlainLoops) {
  const isa::Hardware hardware = isa::Hardware::load("edge16");
  testing::Dice dice(3);
  Tensor values(DType::f32, {4000});
  for (float& value : values.values<float>()) value = static_cast<float>(dice.between(-999, 999));
  ProgramWriter writer(hardware);
  writer.constant(0, values);
  writer.add("load", isa::Dma{.run_bytes = 16000});
  for (const std::string_view name : {"neg", "sum", "maximum"}) {
    isa::Vector v = float_row(0, 1 << 15, 1301);
    v.first.width = 16000;
    v.first.out_width = 3;
    v.first.x_step = v.result.x_stride = 6000;
    v.first.taps_x = name == "neg" ? 1 : 2;
    v.first.kx_step = 40;
    writer.add(name, v, {1, 0, 0, 0});
    v.across_channels = name != "neg";
    writer.add(name, v);
  }
  expect_plain_results(writer.checked());
}

isa::Program gather_of(const std::vector<int32_t>& indices) {
  ProgramWriter writer(isa::Hardware::load("tiny8"));
  writer.constant(0, Tensor::of<int64_t>({3}, {100, 101, 102}));
  writer.constant(64, Tensor::of<int32_t>({2}, indices));
  writer.add("load", isa::Dma{.dram_address = 64, .run_bytes = 8});
  isa::Dma gather{.scratchpad_address = 8, .run_bytes = 8, .index_limit = 3};
  gather.loops[2] = {.count = 2, .dram_stride = 8, .scratchpad_stride = 8};
  writer.add("gather", gather, {1, 0, 0, 0});
  writer.add("store", isa::Dma{.dram_address = 128, .scratchpad_address = 8, .run_bytes = 16},
             {1, 0, 0, 0});
  return writer.checked();
}

TEST(Functional, ANegativeIndexCountsBack) {
  const isa::Program program = gather_of({2, -3});
  Dram dram(program);
  run_functional(program, dram);
  EXPECT_THAT(read_values<int64_t>(dram, 128, 2), ElementsAre(102, 100));
}

TEST(Functional, ABadIndexFaultsInBothModels) {
  for (const int32_t index : {3, -4, INT32_MIN}) {
    const isa::Program program = gather_of({0, index});
    const auto faults = ThrowsMessage<ProgramFault>(
        HasSubstr(fmt::format("instruction 1 (gather): index {}, at position 1", index)));
    Dram dram(program);
    EXPECT_THAT([&] { run_functional(program, dram); }, faults);
    EXPECT_THAT([&] { run_systemc(program, &dram); }, faults);
  }
}

TEST(Functional, AValueThatAResultCannotCarryFaultsInBothModels) {
  const isa::Hardware hardware = isa::Hardware::load("tiny8", {});
  for (const DType type : test::kStoppingTypes) {
    for (const Stops& asked : test::kStopFlags) {
      for (const auto& [value, stops] : test::stop_cases(type, asked)) {
        SCOPED_TRACE(fmt::format("{} as {}", value, name_of(type)));
        const isa::Program program = converting_program(hardware, value, type, asked);
        if (!stops) {
          expect_plain_results(program);
          continue;
        }
        const auto faults =
            ThrowsMessage<ProgramFault>("layer 'second', instruction 2 (move): " + stop_text(type));
        Dram dram(program);
        EXPECT_THAT([&] { run_functional(program, dram); }, faults);
        EXPECT_THAT([&] { run_systemc(program, &dram); }, faults);
      }
    }
  }
}

TEST(Dram, HoldsTheCodeAndRefusesAProgramWithoutValues) {
  isa::Program program = gather_of({0, 0});
  const int64_t size = program.hardware.config().instruction_bytes;
  std::vector<std::byte> word(size);
  isa::encode(program.hardware, program.instructions[2], word);
  EXPECT_EQ(read_values<std::byte>(Dram(program), program.code_address + 2 * size, size), word);

  program.timing_only = true;
  EXPECT_THROW(Dram{program}, InputError);
}

}  // namespace
}  // namespace systola::sim
