// The RTL against the models, on random programs. SYSTOLA_SEEDS=N runs N programs for each case.
#include "core/io/files.h"
#include "core/text.h"
#include "explore/difference.h"
#include "isa/hardware_state.h"
#include "isa/program/assembly.h"
#include "simulator/functional/functional.h"
#include "simulator/profile.h"
#include "simulator/systemc/systemc_model.h"
#include "tests/rtl/npu/support.h"

namespace systola::sim {
namespace {

constexpr explore::Sides kSides{"model", "rtl"};

int seed_count() {
  const char* chosen = std::getenv("SYSTOLA_SEEDS");
  return chosen != nullptr ? std::stoi(chosen) : 4;
}

Writes functional_writes(const isa::Program& program, Dram& dram, int64_t kept_index = -1) {
  WriteLog log(program, kept_index);
  run_functional(program, dram, {}, &log);
  return std::move(log).finish();
}

// Runs it on `npu`, and holds every instruction's result and all of DRAM to the functional model.
Timeline run_and_check_values(RtlNpu& npu, const isa::Program& program, RtlOptions options,
                              const isa::Program* stored = nullptr) {
  const isa::Program& image = stored != nullptr ? *stored : program;
  Dram expected(image);
  const Writes expected_writes = functional_writes(program, expected);
  Dram dram(image);
  WriteLog log(program);
  options.writes = &log;
  Timeline timeline = npu.run(program, dram, options);
  EXPECT_TRUE(contents_of(dram) == contents_of(expected));

  if (const auto index =
          explore::first_differing_result(expected_writes, std::move(log).finish())) {
    Dram model_dram(image);
    Dram rtl_dram(image);
    WriteLog kept(program, *index);
    options.writes = &kept;
    RtlNpu(load_rtl(program.hardware), options).run(program, rtl_dram, options);
    ADD_FAILURE() << explore::result_difference(program, kSides, *index,
                                                functional_writes(program, model_dram, *index),
                                                std::move(kept).finish());
  }
  return timeline;
}

class RtlOnDesign : public ::testing::TestWithParam<Design> {};

TEST_P(RtlOnDesign, EqualsTheModelInEveryValueAndCycle) {
  const isa::Hardware built = GetParam().load();
  const RtlFunctions& library = load_rtl(built);
  const std::vector<std::vector<std::string>> memories{
      {},
      {"dram.latency=0"},
      {"dram.latency=7", "dram.bytes_per_cycle=3", "dram.max_bursts=2"},
      {"dram.latency=150", "dram.max_bursts=64"},
      {"dram.latency=2", "dram.max_bursts=1"},
      {"dram.device=lpddr4-2400"},
      {"dram.device=hbm2", "dram.channels=2", "clock_mhz=1700"}};
  uint64_t seed = 0;
  for (const std::vector<std::string>& settings : memories) {
    const isa::Hardware hardware = built.with_run_settings(settings);
    ASSERT_EQ(&load_rtl(hardware), &library) << "the memory is no part of a build";
    for (int i = 0; i < seed_count() && !HasFailure(); ++i) {
      SCOPED_TRACE(fmt::format("{}, seed {}", hardware.name(), ++seed));
      const isa::Program program = systola::testing::random_program(hardware, seed, 200);
      isa::check(program);
      RtlNpu npu(library, {});
      const Timeline found = run_and_check_values(npu, program, {});
      const Timeline expected = run_systemc(program, nullptr);
      EXPECT_EQ(explore::time_difference(program, kSides, expected, found).value_or(""), "");
      EXPECT_TRUE(found.instructions == expected.instructions);
      EXPECT_EQ(found.cycles, expected.cycles);
      EXPECT_EQ(found.fetch_bytes_each, expected.fetch_bytes_each);

      const Profile figures = profile(program, found);
      const auto counters = npu.busy_cycles();
      for (int e = 0; e < isa::kEngineCount; ++e) {
        EXPECT_EQ(counters[e], figures.total.engines[e].busy_cycles) << "engine " << e;
      }
    }
  }
}

TEST_P(RtlOnDesign, CutsMovesAndSkipsAsTheModelDoes) {
  const isa::Hardware built = GetParam().load();
  RtlNpu npu(load_rtl(built), {});
  for (int seed = 1; seed <= 2 * seed_count() && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const auto [stored, run] = systola::testing::random_run(
        built.with_run_settings(std::array{fmt::format("dram.latency={}", seed % 2 * 30)}), seed);
    const Timeline found = run_and_check_values(npu, run, {}, &stored);
    const Timeline expected = run_systemc(run, nullptr);
    EXPECT_EQ(explore::time_difference(run, kSides, expected, found).value_or(""), "");
    EXPECT_EQ(found.cycles, expected.cycles);
  }
}

TEST_P(RtlOnDesign, KeepsItsValuesBehindAnyMemoryAndFromAnyPowerUpState) {
  const isa::Hardware hardware = GetParam().load();
  const RtlFunctions& library = load_rtl(hardware);
  for (int seed = 1; seed <= 2 * seed_count() && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    // The program lies across a multiple of 4 GiB.
    const RtlOptions options{.memory = {.base_address = 0x7'ffff'f000, .random_seed = seed},
                             .power_up_seed = seed};
    RtlNpu npu(library, options);
    for (const int offset : {1'000'000, 2'000'000}) {
      const isa::Program program = systola::testing::random_program(hardware, offset + seed, 100);
      EXPECT_NE(run_and_check_values(npu, program, options).cycles,
                run_systemc(program, nullptr).cycles);
    }
  }
}

// `systola_ram` corrupts the read of a row that is being written.
TEST(RtlMemories, ARowIsReadWhileOtherBytesOfItAreWritten) {
  const isa::Program program =
      isa::assemble(".hardware tiny8 " + join(rtl_designs().front().settings, " ") + R"(
.dram bytes=4096
load run_bytes=4
load wait.load=1 scratchpad_address=4 run_bytes=4 count0=40 dram_stride0=4
mul_add(a=first, b=2, c=1) wait.load=2 first.width=4 first.out_width=200 result.address=2048 result.x_stride=4
store wait.vector=1 dram_address=1024 scratchpad_address=2048 run_bytes=800
)",
                    "same_row.s");
  isa::check(program);
  RtlNpu npu(load_rtl(program.hardware), {});
  const Timeline timeline = run_and_check_values(npu, program, {});
  EXPECT_LT(timeline.instructions[2].start, timeline.instructions[1].issued);
  EXPECT_GT(timeline.instructions[2].issued, timeline.instructions[1].end);
}

TEST(RtlStages, FollowTheLatenciesOfTheIsaFile) {
  std::string text = read_file(SYSTOLA_SOURCE_DIR "/isa/npu.yaml");
  for (const std::string formula : {"fill_and_drain: ", "latency: 17 + "}) {
    text.insert(text.find(formula) + formula.size(), "2 + ");
  }
  const isa::Hardware usual = rtl_designs().back().load();
  const isa::Hardware slower =
      make_hardware("slower", isa::read_description(text, "slower.yaml"), usual.state().choices);
  RtlNpu npu(load_rtl(slower), {});
  for (int seed = 1; seed <= seed_count(); ++seed) {
    isa::Program program = systola::testing::random_program(slower, seed, 200);
    const Timeline found = run_and_check_values(npu, program, {});
    EXPECT_TRUE(found.instructions == run_systemc(program, nullptr).instructions);
    program.hardware = usual;
    EXPECT_GT(found.cycles, run_systemc(program, nullptr).cycles);
  }
}

INSTANTIATE_TEST_SUITE_P(Designs, RtlOnDesign, ::testing::ValuesIn(rtl_designs()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace systola::sim
