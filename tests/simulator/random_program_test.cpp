#include "tests/support/random_program.h"

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "isa/program/assembly.h"
#include "simulator/functional/functional.h"
#include "simulator/systemc/systemc_model.h"
#include "tests/simulator/clocked_model.h"
#include "tests/simulator/programs.h"

namespace systola::sim {
namespace {

std::string text_of(const InstructionTimes& t) {
  return fmt::format("queued {} start {} issued {} end {} bytes {}", t.queued, t.start, t.issued,
                     t.end, t.dram_bytes);
}

void expect_same_times(const isa::Program& program, const Timeline& a, const Timeline& b) {
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    ASSERT_EQ(text_of(a.instructions[i]), text_of(b.instructions[i]))
        << i << ": " << isa::instruction_text(program.hardware, program.instructions[i]);
  }
  EXPECT_EQ(a.cycles, b.cycles);
  EXPECT_EQ(a.fetch_bytes_each, b.fetch_bytes_each);
}

class RandomPrograms : public ::testing::TestWithParam<Design> {};

TEST_P(RandomPrograms, AllModelsAgree) {
  const isa::Hardware hardware = GetParam().load();
  for (uint64_t seed = 100; seed < 112; ++seed) {
    SCOPED_TRACE(seed);
    const isa::Program program = testing::random_program(hardware, seed);
    isa::check(program);
    Dram expected(program);
    run_functional(program, expected);
    Dram actual(program);
    const Timeline timeline = run_systemc(program, &actual);

    EXPECT_TRUE(contents_of(actual) == contents_of(expected));
    expect_same_times(program, timeline, run_systemc(program, nullptr));
    expect_same_times(program, timeline, run_clocked(program));
  }
}

TEST_P(RandomPrograms, AllModelsAgreeUnderArguments) {
  const isa::Hardware hardware = GetParam().load();
  for (uint64_t seed = 200; seed < 206; ++seed) {
    SCOPED_TRACE(seed);
    const auto [stored, run] = testing::random_run(hardware, seed);
    Dram expected(stored);
    run_functional(run, expected);
    Dram actual(stored);
    const Timeline timeline = run_systemc(run, &actual);

    EXPECT_TRUE(std::ranges::any_of(run.instructions, &isa::Instruction::is_skipped));
    EXPECT_TRUE(contents_of(actual) == contents_of(expected));
    expect_same_times(run, timeline, run_clocked(run));
  }
}

INSTANTIATE_TEST_SUITE_P(Designs, RandomPrograms, ::testing::ValuesIn(designs()),
                         ::testing::PrintToStringParamName());

// The clocked model has one core and a flat memory. The RTL's tests hold these designs' cycles.
TEST(RandomProgram, SeveralCoresGiveTheValuesOfProgramOrder) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const std::vector<std::string> settings{
        fmt::format("cores={}", 2 + seed % 4),
        seed % 2 == 0 ? "dram.latency=9" : "dram.device=ddr4-3200"};
    const auto [stored, run] = testing::random_run(isa::Hardware::load("tiny8", settings), seed);
    Dram expected(stored);
    run_functional(run, expected);
    Dram actual(stored);
    const Timeline timeline = run_systemc(run, &actual);
    EXPECT_TRUE(contents_of(actual) == contents_of(expected));
    expect_same_times(run, timeline, run_systemc(run, nullptr));
  }
}

TEST(RandomProgram, CoversEveryInstructionAndFlag) {
  const isa::Hardware hardware = isa::Hardware::load("tiny8");
  std::set<int> opcodes;
  std::set<isa::Source> sources;
  std::map<std::string, std::set<bool>> flags;
  for (const auto& instruction : testing::random_program(hardware, 0, 4000).instructions) {
    opcodes.insert(instruction.opcode);
    if (const auto* dma = std::get_if<isa::Dma>(&instruction.fields)) {
      flags["backwards"].insert(dma->loops[0].dram_stride < 0);
      flags["odd address"].insert(dma->dram_address % 2 == 1);
    } else if (const auto* m = std::get_if<isa::Matrix>(&instruction.fields)) {
      flags["accumulate"].insert(m->accumulate);
      flags["data_signed"].insert(m->data_signed);
      flags["weight_signed"].insert(m->weight_signed);
      flags["batches"].insert(m->batches > 1);
      flags["padding"].insert(m->data.x_origin < 0);
    } else {
      const auto& v = std::get<isa::Vector>(instruction.fields);
      sources.insert(v.operands[0].source);
      flags["from_accumulator"].insert(v.from_accumulator);
      flags["has_bias"].insert(v.has_bias);
      flags["second_broadcast"].insert(v.second_broadcast);
      flags["serial"].insert(v.serial);
      flags["across_channels"].insert(v.across_channels);
      flags["suspend and resume"].insert(v.suspend && v.resume);
    }
  }
  EXPECT_EQ(opcodes.size(), hardware.instructions().size());
  EXPECT_EQ(sources.size(), 5U);
  for (const auto& [name, values] : flags) EXPECT_EQ(values.size(), 2U) << name;
}

}  // namespace
}  // namespace systola::sim
