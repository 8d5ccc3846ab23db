// Energy and area against sums worked out by hand, and the tables that they come from.
#include "simulator/cost/cost.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "core/io/files.h"
#include "isa/generate/lane_plan.h"
#include "isa/hardware_state.h"
#include "simulator/cost/technology.h"
#include "simulator/systemc/systemc_model.h"
#include "tests/simulator/programs.h"
#include "tests/support/random_program.h"

namespace systola::sim {
namespace {

namespace fs = std::filesystem;
using isa::Source;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr int64_t kSecondBank = 4096;
constexpr double kPj = 1e9;  // in a millijoule

class Costs : public ::testing::Test {
 protected:
  Costs() { make_directory(folder_); }
  ~Costs() override { fs::remove_all(folder_); }

  std::string write(const std::string& name, const std::string& text) const {
    write_file(folder_ / name, text);
    return folder_ / name;
  }
  Technology table(const std::string& text) const {
    return Technology::load(write("t.yaml", text));
  }

  void count_only_operators() { standard_ = table("base: 45nm\nlane_bit_pj: 0\n"); }

  static isa::Hardware tiny8(const std::vector<std::string>& settings = {}) {
    return isa::Hardware::load("tiny8", settings);
  }
  Area area(const std::vector<std::string>& settings = {}) const {
    return estimate_area(tiny8(settings), standard_);
  }
  Cost cost(const isa::Program& program) const {
    return estimate_cost(program, profile(program, run_systemc(program, nullptr)), 0, standard_);
  }
  Energy energy(const isa::Hardware& hardware, std::string_view name,
                const decltype(isa::Instruction::fields)& fields) const {
    ProgramWriter writer(hardware);
    writer.add(name, fields);
    return cost(writer.checked()).energy;
  }

  const fs::path folder_ = fs::temp_directory_path() / fmt::format("systola-cost-{}", ::getpid());
  Technology standard_ = Technology::standard();
};

TEST_F(Costs, AProductPaysForWholeTiles) {
  // Arrays of 2 KiB in the scratchpad, at 1.25 pJ a byte, and of 32 KiB in the accumulator, at 2.5.
  const isa::Hardware hardware = tiny8({"accumulator.kib=64"});
  isa::Matrix matrix{.data = {.width = 50, .out_width = 5, .x_step = 10},
                     .depth = 10,
                     .channels = 9,
                     .weight_address = kSecondBank,
                     .weight_stride = 9};
  const Energy found = energy(hardware, "matmul", matrix);

  // Two tiles by two, each of 5 positions and 8 cycles.
  const double arithmetic = 4 * 5 * (64 * (0.2 + 0.1) + 8 * 0.1);
  const double nibble_bits = 8 * (2 * 26 + 16 + 4 * 9) + 28 * 9;
  const double pixel_bits = (8 + 6) * 9;
  const double clocked_bits =
      64 * (9 + 21) + (28 + 28) * 9 + 36 * 21 + 2 * 16 + nibble_bits + pixel_bits;
  const double registers = (4 * 8 * clocked_bits + 4 * 64 * 9) * 0.009;
  EXPECT_NEAR(found.array_mj * kPj, arithmetic + registers, 1e-6);
  // The data twice, and each of 10 rows of sums written twice and read once.
  EXPECT_NEAR(found.sram_mj * kPj, (2 * 50 + 90) * 1.25 + 10 * 3 * 32 * 2.5, 1e-6);
  EXPECT_EQ(found.lanes_mj, 0);

  matrix.accumulate = true;
  EXPECT_NEAR((energy(hardware, "matmul", matrix).sram_mj - found.sram_mj) * kPj, 10 * 32 * 2.5,
              1e-6);
}

TEST_F(Costs, AVectorInstructionPaysForItsOperatorsAndConversions) {
  count_only_operators();
  const isa::Hardware hardware = tiny8({"accumulator.kib=64"});
  const auto lanes_pj = [&](std::string_view name, const isa::Vector& vector) {
    return energy(hardware, name, vector).lanes_mj * kPj;
  };
  EXPECT_EQ(lanes_pj("move", float_row(0, kSecondBank, 10)), 0);
  EXPECT_NEAR(lanes_pj("mul_add", float_row(0, kSecondBank, 10, 3)), 10 * (3.7 + 0.9), 1e-6);
  EXPECT_NEAR(lanes_pj("sigmoid", float_row(0, kSecondBank, 10)), 10 * (0.1 + 9.2 + 0.9 + 9.2),
              1e-6);

  isa::Vector sum = float_row(0, kSecondBank, 10);
  sum.across_channels = true;
  EXPECT_NEAR(lanes_pj("sum", sum), 10 * (0.9 + 2 * 0.1) + 0.9, 1e-6);
  EXPECT_NEAR(lanes_pj("maximum", sum), 10 * 0.1, 1e-6);

  isa::Vector sums{.first_type = DType::i32,
                   .from_accumulator = true,
                   .tile_channels = 8,
                   .has_bias = true,
                   .result = {.address = kSecondBank, .type = DType::i8},
                   .channels = 8};
  sums.operands[0].source = Source::first;
  const Energy requantized = energy(hardware, "scale_max", sums);
  EXPECT_NEAR(requantized.lanes_mj * kPj, 8 * (0.1 + 0.9 + 3.7 + 0.1 + 0.9), 1e-6);
  EXPECT_NEAR(requantized.sram_mj * kPj, 32 * 2.5 + (32 + 8) * 1.25, 1e-6);
  sums.result.type = DType::i32;
  EXPECT_NEAR(lanes_pj("move", sums), 8 * 0.1, 1e-6);
}

TEST_F(Costs, AnElementPaysForTheRegistersThatItPasses) {
  const auto lanes_pj = [&](std::string_view name, int operands) {
    return energy(tiny8(), name, float_row(0, kSecondBank, 10, operands)).lanes_mj * kPj;
  };
  // A converter, the operands, and the stages of terms and results.
  const double operands = isa::plan_lane(tiny8()).operands;
  const double around_bits = 130 + 32 * operands + 890;
  EXPECT_NEAR(lanes_pj("move", 1), 10 * 0.009 * around_bits, 1e-6);
  EXPECT_NEAR(lanes_pj("mul", 2), 10 * (3.7 + 0.009 * (around_bits + 221)), 1e-6);
  // The addend waits for the product in a delay line.
  EXPECT_GT(lanes_pj("mul_add", 3), 10 * (3.7 + 0.9 + 0.009 * (around_bits + 221 + 246 + 32)));
}

TEST_F(Costs, AnAddedInstructionIsCostedFromItsExpression) {
  count_only_operators();
  const isa::Hardware hardware = isa::Hardware::load(write("added.yaml", R"(base: tiny8
instructions:
  - {name: power, operands: [x], expr: "(x * x) * (x * x) * x + x"}
)"));
  // The square is computed once, and the third multiplier is new.
  EXPECT_NEAR(energy(hardware, "power", float_row(0, kSecondBank, 10)).lanes_mj * kPj,
              10 * (3 * 3.7 + 0.9), 1e-6);
  EXPECT_GT(estimate_area(hardware, standard_).lanes_mm2, area().lanes_mm2 + 4 * 5000e-6);
}

TEST_F(Costs, AnOperatorFasterThanTheRtlsIsCostedAsTheRtls) {
  count_only_operators();
  const isa::Hardware usual = tiny8();
  auto description = std::make_shared<isa::Description>(*usual.state().description);
  description->operators[ScalarOp::mul] = 1;
  const isa::Hardware fast = make_hardware("fast", description, usual.state().choices);
  EXPECT_EQ(estimate_area(fast, standard_).total_mm2(), area().total_mm2());
  EXPECT_NEAR(energy(fast, "mul", float_row(0, kSecondBank, 10, 2)).lanes_mj * kPj, 10 * 3.7, 1e-6);
}

TEST_F(Costs, DramPaysForWholeBeatsAndFetchAndLeakageForTime) {
  const isa::Hardware hardware = tiny8({"clock_mhz=500"});
  ProgramWriter writer(hardware);
  writer.add("load", isa::Dma{.dram_address = 6, .run_bytes = 12});
  const isa::Program program = writer.checked();
  const Cost found = cost(program);
  const auto bytes = static_cast<double>(24 + hardware.config().instruction_bytes);
  EXPECT_NEAR(found.energy.dram_mj * kPj, bytes * 8 * 8, 1e-6);
  const double seconds = static_cast<double>(run_systemc(program, nullptr).cycles) / 500e6;
  EXPECT_NEAR(found.energy.leakage_mj / (10 * found.area.total_mm2() * seconds), 1, 1e-12);
}

TEST_F(Costs, SramCostsWhatAnArrayOfItsSizeDoes) {
  // Two banks are four arrays.
  const auto word_pj = [&](int array_kib) {
    const auto hardware =
        tiny8({"scratchpad.banks=2", fmt::format("scratchpad.kib={}", 4 * array_kib)});
    return energy(hardware, "load", isa::Dma{.run_bytes = 8}).sram_mj * kPj;
  };
  EXPECT_NEAR(word_pj(1), 10, 1e-9);
  EXPECT_NEAR(word_pj(8), 10, 1e-9);
  EXPECT_NEAR(word_pj(16), std::sqrt(10 * 20), 1e-9);
  EXPECT_NEAR(word_pj(32), 20, 1e-9);
  EXPECT_NEAR(word_pj(1024), 100, 1e-9);
  EXPECT_NEAR(word_pj(32 * 1024), 500, 1e-9);
  EXPECT_NEAR(area().sram_mm2, (32 + 8) * 8192 * 0.76e-6, 1e-12);
}

TEST_F(Costs, LayersAddUpOnRandomPrograms) {
  for (const Design& design : designs()) {
    const Cost found = cost(testing::random_program(design.load(), 5));
    for (const auto& [name, mj] : kEnergyParts) {
      double sum = 0;
      for (const Energy& layer : found.layers) sum += layer.*mj;
      EXPECT_NEAR(sum, found.energy.*mj, 1e-9 * sum) << design.name << ' ' << name;
    }
  }
}

TEST_F(Costs, MoreHardwareTakesMoreArea) {
  for (const auto& [key, least, most] : {std::tuple{"array.rows", 2, 40},
                                         {"array.cols", 4, 40},
                                         {"vector.lanes", 1, 8},
                                         {"scratchpad.kib", 60, 68},
                                         {"vector.table_lanes", 1, 4},
                                         {"accumulator.kib", 1, 8},
                                         {"queue.depth", 1, 8},
                                         {"fetch.depth", 1, 8},
                                         {"dma.depth", 1, 8},
                                         {"isa.count_bits", 8, 20}}) {
    double before = 0;
    for (int value = least; value <= most; value += 1 + value / 16) {
      const double now = area({fmt::format("{}={}", key, value)}).total_mm2();
      EXPECT_GT(now, before) << key << '=' << value;
      before = now;
    }
  }
}

TEST_F(Costs, SwitchingAnInstructionOffSavesWhatOnlyItNeeds) {
  const Area all = area();
  const isa::Hardware hardware = tiny8();
  for (const isa::InstructionSpec& spec : hardware.instructions()) {
    if (!spec.optional) continue;
    EXPECT_LE(area({"disable=" + spec.name}).total_mm2(), all.total_mm2()) << spec.name;
  }
  EXPECT_LT(area({"disable=matmul_t"}).array_mm2, all.array_mm2);
  EXPECT_LT(area({"disable=shadow_weights"}).array_mm2, all.array_mm2);
  EXPECT_LT(area({"disable=unaligned_reads"}).control_mm2, all.control_mm2);
  EXPECT_LT(area({"disable=fused_residual"}).control_mm2, all.control_mm2);
  EXPECT_LT(area({"disable=fused_residual"}).lanes_mm2, all.lanes_mm2);
  // The one table lane's second table unit.
  EXPECT_LT(area({"disable=sigmoid"}).lanes_mm2, all.lanes_mm2 - 7000e-6);
}

TEST_F(Costs, EveryShippedEntryHasASourceAndChangesTheEstimate) {
  const isa::Program program =
      testing::random_program(tiny8({"scratchpad.kib=512", "accumulator.kib=256"}), 5);
  const Profile figures = profile(program, run_systemc(program, nullptr));
  const double standard_mj = estimate_cost(program, figures, 0, standard_).energy.total_mj();
  for (const auto& file : fs::directory_iterator(SYSTOLA_SOURCE_DIR "/configs/technology")) {
    EXPECT_EQ(Technology::load(file.path().stem()).name(), file.path().stem());
    const isa::Node root = isa::parse_document(read_file(file.path()), file.path());
    for (const isa::Node& entry : root.entries()) {
      if (entry.key == "version" || entry.key == "base") continue;
      EXPECT_NE(entry.text_at("source"), "") << entry.place.text();
      const Technology changed = table(fmt::format("base: 45nm\n{}: 777\n", entry.key));
      EXPECT_NE(changed.fingerprint(), standard_.fingerprint()) << entry.key;
      if (entry.key == "max_clock_mhz" || entry.key == "sram_access_ns") continue;
      EXPECT_NE(estimate_cost(program, figures, 0, changed).energy.total_mj(), standard_mj)
          << entry.key;
    }
  }
}

TEST_F(Costs, AClockAboveTheTablesIsMarked) {
  const auto is_marked = [&](const std::string& setting, const Technology& technology) {
    const isa::Program program = ProgramWriter(tiny8({setting})).checked();
    return estimate_cost(program, profile(program, run_systemc(program, nullptr)), 0, technology)
        .overclocked;
  };
  EXPECT_FALSE(is_marked("clock_mhz=1000", standard_));
  EXPECT_TRUE(is_marked("clock_mhz=1001", standard_));
  EXPECT_TRUE(is_marked("clock_mhz=300", table("base: 45nm\nmax_clock_mhz: 250\n")));
  EXPECT_FALSE(is_marked("clock_mhz=9000", table("base: 45nm\nmax_clock_mhz: 0\n")));
}

TEST_F(Costs, ATableReadsBackFromItsOwnText) {
  const Technology seven = Technology::load("7nm");
  const std::string text = seven.state().text([](auto) { return "a \"file\": {odd}\n"; });
  EXPECT_EQ(table(text).fingerprint(), seven.fingerprint());
}

TEST_F(Costs, TheSampleOfVersion1IsRead) {
  const Technology sample =
      Technology::load(SYSTOLA_SOURCE_DIR "/tests/simulator/samples/technology_v1.yaml");
  EXPECT_EQ(sample.state().dram_bit_pj, 3.9);
  EXPECT_EQ(sample.state().leakage_mw_per_mm2, 0);
  EXPECT_EQ(sample.state().int8_multiply_pj, 0.2);
}

TEST_F(Costs, ABaseIsFoundBesideItsFile) {
  write("parent.yaml", "base: 7nm\ngate_um2: 2\nsram_bit_um2: 3\n");
  const Technology child = table("base: parent.yaml\ngate_um2: 4\n");
  EXPECT_EQ(child.state().gate_um2, 4);
  EXPECT_EQ(child.state().sram_bit_um2, 3);
  EXPECT_EQ(child.state().int8_multiply_pj, 0.07);
  EXPECT_EQ(table("base: 45nm\n").fingerprint(), standard_.fingerprint());
}

TEST_F(Costs, ABadTableIsRefusedWithItsLine) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"base: 45nm\ndram_bits_pj: 1", "t.yaml:2: unknown key 'dram_bits_pj'; did you mean"},
           {"base: 45nm\ngate_um2: -1", "t.yaml:2: gate_um2 must be 0, or from"},
           {"base: 45nm\ngate_um2: 1e300", "t.yaml:2: gate_um2 must be 0, or from"},
           {"base: 45nm\nsram_8kib_pj: 0", "t.yaml:2: sram_8kib_pj must be from"},
           {"base: 45nm\ngate_um2: 1 um2", "t.yaml:2: "},
           {"base: 45nm\ngate_um2: {source: mine}", "t.yaml:2: "},
           {"base: 45nm\ngate_um2: {value: 1, unit: nm2}", "t.yaml:2: "},
           {"version: 2", "t.yaml:1: this is version 2"},
           {"\nbase: 46nm", "t.yaml:2: the technology '46nm' is neither a file nor one of"},
           {"base: t.yaml", "t.yaml:1: the base 't.yaml' leads back"},
           {"int8_multiply_pj: 1", "t.yaml: it lacks int32_add_pj, "},
           {"", "t.yaml: it lacks int8_multiply_pj, "}}) {
    EXPECT_THAT([&] { table(text); }, ThrowsMessage<InputError>(HasSubstr(cause))) << text;
  }
}

}  // namespace
}  // namespace systola::sim
