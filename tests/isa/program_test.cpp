// Program files and assembly.
#include <zlib.h>

#include <bit>
#include <cstring>

#include "core/io/files.h"
#include "isa/program/assembly.h"
#include "isa/program/invocation.h"
#include "isa/program/program_file.h"
#include "tests/isa/support.h"

namespace systola::isa {
namespace {

Program sample() {
  const std::string path = source_path("tests/isa/samples/program_v1.s");
  return assemble(read_file(path), path);
}

void expect_sample(const Program& program) {
  EXPECT_EQ(fault(program), "accepted");
  EXPECT_EQ(program.hardware.name(), "tiny8 with dram.latency=20");
  EXPECT_EQ(program.hardware.config().dram_latency_cycles, 20);
  EXPECT_EQ(program.code_address, 384);
  ASSERT_EQ(program.instructions.size(), 5);
  const Matrix matrix{.data = {.width = 8, .out_width = 2, .x_step = 4},
                      .depth = 4,
                      .channels = 3,
                      .weight_address = 4096,
                      .weight_stride = 3,
                      .data_signed = true,
                      .weight_signed = true};
  EXPECT_TRUE(program.instructions[2] ==
              (Instruction{program.hardware.find("matmul")->opcode, {1, 0, 0, 0}, matrix}));
  EXPECT_EQ(std::get<Vector>(program.instructions[3].fields).operands[1].value, 0x3f000000);
  EXPECT_TRUE(program.constants.at(0).contents.get() ==
              Tensor::of<int8_t>({4, 3}, {1, 2, 3, -1, -2, -3, 0, 1, 0, 127, -128, 0}));
  EXPECT_EQ(program.inputs.at(0).factor, 16.0F);
  EXPECT_EQ(program.inputs.at(0).stored_type, DType::i8);
  EXPECT_EQ(program.outputs.at(0).strides, (Dims{3, 1}));
  EXPECT_THAT(program.layers.at(0).nodes, ::testing::ElementsAre("MatMul_0", "Relu_1"));
}

// Valid as a file, with everything in it that text could get wrong.
Program awkward_program() {
  std::string name = " a=b #(\"quoted\") \\x41 \xc3\xa9";
  for (int code = 0; code < 256; ++code) name += static_cast<char>(code);
  const ScratchFolder folder;
  Program program{Hardware::load(folder.write("odd \"name\" #1.yaml", R"(
clock_mhz: 0.1
disable: [clamp]
instructions:
  - name: "null"
    operands: [first, channels, "null"]
    expr: |
      first * -1e-3
        + min(channels, null)
    description: "Two\nlines: \"é\", \\ and \t # more")"))};
  std::mt19937 random(9);
  program.layers = {{"unused"}, {name, name, {name, "", "x"}, 7}, {""}, {"same"}, {"same"},
                    {"last"}};
  for (int i = 0; i < 2000; ++i) {
    program.instructions.push_back(arbitrary_instruction(program.hardware, random));
    program.instruction_layers.push_back(static_cast<int32_t>(pick(random, 1, 4)));
  }
  Vector vector;
  vector.operands = {
      {{Source::immediate, 0x80000000}, {Source::immediate, 1}, {Source::immediate, 0xff800000}}};
  program.instructions[0] = {program.hardware.find("null")->opcode, {}, vector};
  program.constants = {{name, 5, Tensor::filled(DType::f16, {3, 67}, 0.1)},
                       {"empty", 0, Tensor(DType::f32, {0, 16})},
                       {"", 7, Tensor::filled(DType::i64, {}, -3)}};
  program.inputs = {
      {name, {DType::f64, {}}, DType::u8, 3, {}, 1e-40F, 255},
      {"nan", {DType::f32, {1}}, DType::i8, 3, {0}, std::bit_cast<float>(0xffc00123)}};
  program.outputs = {{"y", {DType::boolean, {0, 2}}, DType::u8, 9, {2, 1}}};
  return program;
}

std::string with_checksum(std::string file) {
  const uint64_t size = file.size();
  std::memcpy(&file[16], &size, 8);
  const uint32_t sum = crc32_z(0, reinterpret_cast<const Bytef*>(&file[16]), size - 16);
  std::memcpy(&file[12], &sum, 4);
  return file;
}

std::string file_problem(const std::string& bytes) {
  return refusal([&] { load_program(ScratchFolder().write("p.npu", bytes)); });
}

TEST(ProgramFile, VersionOneStillOpens) {
  const std::string path = source_path("tests/isa/samples/program_v1.npu");
  EXPECT_TRUE(is_program_file(path));
  expect_sample(load_program(path));
  expect_sample(parse_program(program_bytes(load_program(path)), "migrated.npu"));
}

TEST(ProgramFile, VersionTwoStillOpens) {
  const std::string source = source_path("tests/isa/samples/program_v2.s");
  const std::string path = source_path("tests/isa/samples/program_v2.npu");
  const Program assembled = assemble(read_file(source), source);
  if (regenerating("samples")) write_file(path, program_bytes(assembled));
  for (const Program& program :
       {assembled, load_program(path), assemble(disassemble(load_program(path)), "t.s")}) {
    EXPECT_EQ(fault(program), "accepted");
    EXPECT_EQ(program.state.at(0).size_bytes, 32);
    EXPECT_EQ(program.arguments.at(1).max, 8);
    EXPECT_EQ(program.entries.at(1).first_instruction, 2);
    EXPECT_EQ(program.entries.at(1).outputs.at(0).address, 64);
    const Recipe& recipe = *program.constants.at(0).recipe;
    EXPECT_EQ(recipe.steps.at(0).fill, 9);

    const auto run = [&](const char* entry, int64_t row, int64_t rows) {
      return specialize(program, {entry, {{"row", row}, {"rows", rows}}}).instructions;
    };
    EXPECT_EQ(std::get<Dma>(run("append", 3, 0).at(1).fields).dram_address, 268);
    EXPECT_EQ(std::get<Dma>(run("read", 0, 5).at(1).fields).run_bytes, 20);
    EXPECT_TRUE(run("read", 0, 0).at(3).is_skipped);
    EXPECT_THAT(refusal([&] { run("append", 8, 0); }), HasSubstr("must be from 0 to 7"));
    EXPECT_THAT(refusal([&] { run("write", 0, 0); }), HasSubstr("append, read"));
  }
}

TEST(ProgramFile, KeepsEverything) {
  const Program program = awkward_program();
  const Program loaded = parse_program(program_bytes(program), "p.npu");
  EXPECT_TRUE(loaded.instructions == program.instructions);
  EXPECT_EQ(loaded.hardware.find("null")->description, program.hardware.find("null")->description);
  EXPECT_TRUE(disassemble(loaded) == disassemble(program));
}

TEST(ProgramFile, NeverAsksATimingOnlyProgramForItsWeights) {
  Program program = sample();
  program.timing_only = true;
  program.constants[0].contents = absent_contents({DType::i8, {4, 3}});
  const Program loaded = parse_program(program_bytes(program), "p.npu");
  EXPECT_EQ(fault(loaded), "accepted");
  EXPECT_THAT(refusal([&] { loaded.constants[0].contents.get(); }), HasSubstr("timing only"));
  EXPECT_TRUE(program_bytes(assemble(disassemble(loaded), "t.s")) == program_bytes(program));
  EXPECT_TRUE(program_bytes(assemble(disassemble(sample(), false), "t.s")) ==
              program_bytes(program));
}

TEST(ProgramFile, RefusesOtherCutDamagedAndNewerFiles) {
  const std::string good = program_bytes(sample());
  EXPECT_THAT(file_problem(""), HasSubstr("p.npu: not a Systola program"));
  EXPECT_THAT(file_problem("ONNX or anything else"), HasSubstr("p.npu: not a Systola program"));
  for (const size_t size : {size_t{10}, size_t{24}, good.size() - 1}) {
    EXPECT_THAT(file_problem(good.substr(0, size)), HasSubstr("cut short"));
  }
  EXPECT_THAT(file_problem(good + "x"), HasSubstr("damaged"));
  EXPECT_THAT(file_problem(replaced(good, "weights", "Weights")), HasSubstr("checksum"));
  EXPECT_THAT(file_problem(replaced(good, "\n\x02", "\n\x03")), HasSubstr("format version 3"));
  EXPECT_THAT(file_problem(with_checksum(good + "more")), HasSubstr("bytes to spare"));
  const std::string first = read_file(source_path("tests/isa/samples/program_v1.npu"));
  EXPECT_THAT(file_problem(with_checksum(first + "HOST" + std::string(8, '\0'))),
              HasSubstr("'HOST'"));
  EXPECT_THAT(refusal([] { load_program("no/such.npu"); }), HasSubstr("no/such.npu"));
  EXPECT_FALSE(is_program_file(source_path("isa")));
}

TEST(ProgramFile, SurvivesDamageThatTheChecksumHides) {
  const std::string good = program_bytes(sample());
  const auto configuration = static_cast<int64_t>(good.find("set:\n"));
  std::mt19937 random(10);
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string bad = good;
    bad[pick(random, trial % 3 == 0 ? 24 : configuration, std::ssize(good) - 1)] =
        static_cast<char>(pick(random, 0, 255));
    const auto use = [&] {
      const Program program = parse_program(with_checksum(bad), "p.npu");
      fault(program);
      EXPECT_TRUE(program_bytes(assemble(disassemble(program), "t.s")) == program_bytes(program));
    };
    refused += refusal(use).starts_with("p.npu: ") ? 1 : 0;
  }
  EXPECT_GT(refused, 80);
}

TEST(Assembly, ReadsAHandWrittenProgram) {
  expect_sample(sample());
}

TEST(Assembly, TheManualsExamplePassesTheChecker) {
  const std::string page = read_file(source_path("docs/programs.md"));
  const size_t begin = page.find(".hardware");
  const Program program = assemble(page.substr(begin, page.find("```", begin) - begin), "page");
  EXPECT_EQ(program.instructions.size(), 4);
  EXPECT_EQ(fault(program), "accepted");
}

TEST(Assembly, LeavesDefaultsOutAndNamesOperands) {
  const Program program = sample();
  EXPECT_EQ(instruction_text(program.hardware, program.instructions[0]), "load run_bytes=8");
  EXPECT_EQ(instruction_text(program.hardware, program.instructions[3]),
            "scale_max(x=first, s=0.5, lo=0) wait.matrix=1 first.out_width=2 from_accumulator "
            "tile_channels=8 result.address=8192 result.x_stride=12 channels=3");
}

TEST(Assembly, RoundTripsToTheSameBytesEvenThroughWindows) {
  const Program program = awkward_program();
  const std::string text = disassemble(program);
  EXPECT_TRUE(program_bytes(assemble(text, "t.s")) == program_bytes(program));
  std::string windows = "\xef\xbb\xbf";
  for (const char c : text) windows += c == '\n' ? " \r\n" : std::string(1, c);
  EXPECT_TRUE(program_bytes(assemble(windows, "t.s")) == program_bytes(program));
}

TEST(Assembly, FindsAConfigurationBesideItsFile) {
  const ScratchFolder folder;
  folder.write("mine.yaml", "array.rows: 5");
  const std::string text = ".hardware mine.yaml\n.dram bytes=0";
  EXPECT_EQ(assemble(text, folder.write("t.s", text)).hardware.config().rows, 5);
}

TEST(Assembly, RefusesMistakesWithTheLine) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"laod", "did you mean 'load'"},
      {"clamp(x=0, lo=0, hi=0)", "disables 'clamp'"},
      {"load run_byte=1", "did you mean 'run_bytes'"},
      {"matmul pitch=1", "did you mean 'data.pitch'"},
      {"load run_bytes=0", "run_bytes is 0"},
      {"load run_bytes=1k", "whole number"},
      {"load run_bytes", "needs a value"},
      {"load run_bytes=", "the line's end"},
      {"load count0=2 count0=2", "twice"},
      {"load opcode=3", "twice"},
      {"load(x=1)", "no operands"},
      {"matmul accumulate=2", "holds 0 to 1"},
      {"add(a=1)", "add(a=..., b=...)"},
      {"add(a=1, a=2)", "each operand once"},
      {"add(a=1, b=frist)", "an operand is"},
      {"add(a=1, b=1e50)", "an operand is"},
      {"add(a=1, b=2", "closing bracket"},
      {"move(x=row@-4)", "value0 is -4"},
      {"move(x=0) result.type=int64", "must be one of"},
      {".layer \"open", "closing quote"},
      {".layre a", "did you mean '.layer'"},
      {".layer a mac=1", "does not take 'mac'"},
      {".in 0", "no layer 0"},
      {".input x type=float32 shape=1", "lacks address="},
      {".input x type=float shape=1 address=0", "not an element type"},
      {".constant c type=int8 shape=99999999999 address=0", "has 0 .bytes, but needs 99999999999"},
      {".constant c type=int8 shape=9999999999x9999999999 address=0", "64 bits"},
      {".bytes 00", "must follow"},
      {".dram bytes=1", "twice"},
      {".hardware tiny8", "twice"},
      {".version 3", "version 3"},
  };
  for (const auto& test : cases) {
    const std::string text = ".hardware edge16 disable=clamp\n.dram bytes=4096\n" + test.first;
    EXPECT_THAT(refusal([&] { assemble(text, "t.s"); }),
                ::testing::AllOf(::testing::StartsWith("t.s:3: "), HasSubstr(test.second)));
  }
  EXPECT_THAT(refusal([] { assemble("load", "t.s"); }), HasSubstr("t.s: a program must name"));
  EXPECT_THAT(refusal([] { assemble(".hardware tiny8", "t.s"); }), HasSubstr(".dram"));
  EXPECT_THAT(refusal([] { assemble("\n.hardware tiny9", "t.s"); }), HasSubstr("t.s:2: "));
}

}  // namespace
}  // namespace systola::isa
