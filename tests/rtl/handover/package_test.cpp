// `systola export-rtl`, and what its package does in the hands of a C compiler and Verilator.
#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/cli/process.h"
#include "tests/support/scratch_folder.h"

namespace systola::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::string_view kSmall = "--config tiny8 --set array.rows=4 --set vector.lanes=2";

// The input's name would end a C string, a comment or a table's cell, and holds a trigraph.
constexpr std::string_view kName = "../a\"b\\*/?\?/|<i>\n%s";
constexpr std::string_view kAssembly = R"(.hardware tiny8
.dram bytes=1024
.input "../a\"b\\*/?\x3f/|<i>\x0a%s" type=float32 shape=4 address=0
.output y type=float32 shape=4 address=64
load run_bytes=16
store wait.load=1 dram_address=64 run_bytes=16
)";

// Each test works in a folder of its own, which starts as a copy of the digits example.
class Export : public ::testing::Test {
 protected:
  Export() {
    fs::copy(SYSTOLA_SOURCE_DIR "/examples/digits", folder_);
    write_file(path("copy.s"), kAssembly);
  }

  fs::path path(const std::string& name) const { return folder_ / name; }
  std::string text(const std::string& name) const { return read_file(path(name)); }

  Outcome shell(const std::string& line) const {
    const std::string command =
        fmt::format(R"(cd '{}' && systola() {{ '{}' "$@"; }} && ({}) >stdout 2>stderr)",
                    folder_.string(), SYSTOLA_PROGRAM, line);
    const int status = std::system(command.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, text("stdout"), text("stderr")};
  }

  Outcome succeed(const std::string& line) const {
    Outcome outcome = shell(line);
    EXPECT_EQ(outcome.status, 0) << line << '\n' << outcome.out << outcome.err;
    return outcome;
  }

  void expect_refusal(const std::string& arguments, const std::string& cause) const {
    const Outcome outcome = shell("systola export-rtl -o p " + arguments);
    EXPECT_NE(outcome.status, 0) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << arguments;
    EXPECT_FALSE(fs::exists(path("p/files.f"))) << arguments;
  }

 private:
  test::ScratchFolder scratch_{"systola expört "};
  fs::path folder_ = scratch_.path();
};

class ExportWithVerilator : public Export {
 protected:
  void SetUp() override {
    if (shell("verilator --version").status != 0) GTEST_SKIP() << "Verilator is not installed";
  }
};

TEST_F(ExportWithVerilator, LintsClean) {
  for (const char* hardware :
       {"--config tiny8",
        "--config '" SYSTOLA_SOURCE_DIR "/tests/rtl/npu/added_instructions.yaml' "
        "--set array.rows=5 --set array.cols=3 --set vector.lanes=2 "
        "--set scratchpad.banks=3 --set accumulator.banks=1 --set dram.bytes_per_cycle=3"}) {
    succeed(fmt::format("systola export-rtl -o p {}", hardware));
    EXPECT_EQ(succeed("cd p && verilator --lint-only -Wall -f files.f").err, "") << hardware;
  }
}

TEST_F(ExportWithVerilator, TestbenchPassesOnDigitsAndNoticesASpoiledByte) {
  succeed(
      fmt::format("systola compile model.onnx {} --calibrate calibration.npy -o d.npu", kSmall));
  succeed("systola export-rtl -o p --program d.npu --input calibration.npy");
  const std::string make = "make -C p/testbench JOBS=2 OPTIMIZE=-O0 SAMPLES=2";
  ASSERT_THAT(succeed(make).out, HasSubstr("PASS: 2 of 2 outputs"));

  std::string expected = text("p/program/expected0.bin");
  ASSERT_EQ(expected.size(), sizeof(float) * 128 * 10);
  expected[sizeof(float) * 13] ^= 1;
  write_file(path("p/program/expected0.bin"), expected);
  const Outcome spoiled = shell(make);
  EXPECT_NE(spoiled.status, 0);
  EXPECT_THAT(spoiled.out, AllOf(HasSubstr("sample 1, output 0, element 3"),
                                 HasSubstr("FAIL: 1 of 2 outputs differ")));
}

std::string board_command(const std::string& source) {
  return "'" SYSTOLA_C_COMPILER
         "' -std=c99 -pedantic-errors -Wall -Wextra -Wconversion -Wshadow -Werror -Ip/driver "
         "-Ip/program p/driver/*.c p/program/*.c '" SYSTOLA_SOURCE_DIR "/tests/rtl/handover/" +
         source + "' -o board && ./board";
}

TEST_F(Export, DriverIsStrictC99AndRefusesOtherHardware) {
  succeed("systola asm copy.s -o copy.npu && systola export-rtl -o p --program copy.npu");
  EXPECT_EQ(succeed(board_command("mock_board.c")).out, kName);
}

TEST_F(Export, DriverKeepsStateAndChecksArguments) {
  succeed("systola export-rtl -o p --program '" SYSTOLA_SOURCE_DIR
          "/tests/isa/samples/program_v2.npu' --entry read --argument row=0 --argument rows=2");
  EXPECT_EQ(succeed(board_command("logging_board.c")).out, "");
  EXPECT_EQ(text("p/program/expected0.bin").substr(0, 5), std::string("\1\2\t\t\0", 5));
}

TEST_F(Export, SaysThatInputsAreSeededAndKeepsNamesAsText) {
  succeed("systola asm copy.s -o copy.npu");
  EXPECT_THAT(succeed("systola export-rtl -o p --program copy.npu").err, HasSubstr("seeded"));
  EXPECT_THAT(text("p/program/README.md"),
              AllOf(HasSubstr("seeded random data"), HasSubstr(R"(| ../a"b\\\*/)"),
                    HasSubstr(R"(/\|\<i\> %s |)")));
  EXPECT_EQ(text("p/program/input0.bin").size(), 16);
  EXPECT_EQ(text("p/program/expected0.bin"), text("p/program/input0.bin"));
}

TEST_F(Export, StandsAlone) {
  succeed("systola export-rtl -o p --config tiny8");
  EXPECT_EQ(text("p/LICENSE"), read_file(SYSTOLA_SOURCE_DIR "/LICENSE"));
  EXPECT_THAT(text("p/README.md"), AllOf(HasSubstr("8 rows by 8 columns"), Not(HasSubstr("@"))));
  EXPECT_THAT(text("p/docs/registers.md"), HasSubstr("| `0x0c` | `status` |"));
  EXPECT_THAT(text("p/docs/isa.md"), AllOf(HasSubstr("## Parameters"), HasSubstr("[waits](#waits)"),
                                           Not(HasSubstr(".md")), Not(HasSubstr("build/bin"))));
}

TEST_F(Export, KeepsWhatTheUserHasEdited) {
  succeed("systola export-rtl -o p --config tiny8");
  const std::string ram = "p/rtl/memory/systola_ram.sv";
  const std::string edited = text(ram) + "// our macro\n";
  write_file(path(ram), edited);
  for (const char* config : {"edge16", "mid32"}) {
    EXPECT_THAT(succeed(fmt::format("systola export-rtl -o p --config {}", config)).err,
                HasSubstr("edits of rtl/memory/systola_ram.sv are kept"));
    EXPECT_EQ(text(ram), edited);
  }
  const std::string header = text("p/driver/systola_hardware.h");
  write_file(path("p/README.md"), "mine");
  EXPECT_THAT(shell("systola export-rtl -o p --config tiny8").err,
              HasSubstr("README.md: it has been edited"));
  EXPECT_EQ(text("p/README.md"), "mine");
  EXPECT_EQ(text("p/driver/systola_hardware.h"), header);
}

TEST_F(Export, ReplacesOnlyAnEarlierPackage) {
  fs::create_directory(path("p"));
  write_file(path("p/README.md"), "mine");
  expect_refusal("", "README.md");
  fs::rename(path("p/README.md"), path("p/notes.md"));
  succeed("systola export-rtl -o p --config tiny8 && systola export-rtl -o p --config edge16");
  EXPECT_THAT(text("p/README.md"), HasSubstr("16 rows by 16 columns"));
  EXPECT_EQ(text("p/notes.md"), "mine");
}

TEST_F(Export, RefusesWhatItCannotHandOver) {
  succeed("systola asm copy.s -o copy.npu");
  succeed("sed 's/ wait.load=1//' copy.s >race.s && systola asm race.s -o race.npu");
  succeed("systola compile model.onnx --timing-only --shape image=1x1x8x8 -o timing.npu");
  expect_refusal("--program copy.npu --config edge16", "other hardware");
  expect_refusal("--program copy.npu --set array.rows=4", "array.rows");
  expect_refusal("--program race.npu", "race");
  expect_refusal("--program timing.npu", "timing only");
  expect_refusal("--program model.onnx", "model.onnx");
  expect_refusal("--input samples.npy", "--program");
  succeed("systola export-rtl -o p --program copy.npu --config tiny8 --set dram.latency=3");
}

}  // namespace
}  // namespace systola::testing
