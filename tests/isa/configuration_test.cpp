#include "isa/hardware_state.h"
#include "tests/isa/support.h"

namespace systola::isa {
namespace {

using Settings = std::vector<std::string>;

Hardware from_text(std::string_view text, const Settings& settings = {}) {
  return Hardware::load(ScratchFolder().write("c.yaml", text), settings);
}

std::string yaml_problem(std::string_view text) {
  return refusal([&] { from_text(text); });
}

std::string option_problem(const Settings& settings) {
  return refusal([&] { edge16(settings); });
}

TEST(Configuration, PresetsHaveTheirPublishedSizes) {
  struct Preset {
    const char* name;
    int64_t side, scratchpad_kib, banks, accumulator_kib, lanes, bandwidth, latency;
  };
  for (const Preset& preset :
       {Preset{"tiny8", 8, 32, 8, 8, 4, 8, 40}, Preset{"edge16", 16, 256, 16, 64, 16, 16, 100},
        Preset{"mid32", 32, 1024, 16, 128, 32, 32, 100},
        Preset{"server64", 64, 4096, 16, 512, 64, 64, 100}}) {
    const Hardware hardware = Hardware::load(preset.name);
    const Config& config = hardware.config();
    EXPECT_EQ(hardware.name(), preset.name);
    EXPECT_EQ(config.rows, preset.side);
    EXPECT_EQ(config.cols, preset.side);
    EXPECT_EQ(config.scratchpad_bytes, preset.scratchpad_kib * 1024);
    EXPECT_EQ(config.scratchpad_banks, preset.banks);
    EXPECT_EQ(config.accumulator_rows() * config.cols * 4, preset.accumulator_kib * 1024);
    EXPECT_EQ(config.lanes, preset.lanes);
    EXPECT_EQ(config.dram_bytes_per_cycle, preset.bandwidth);
    EXPECT_EQ(config.bus_bytes, preset.bandwidth);
    EXPECT_EQ(config.dram_latency_cycles, preset.latency);
    EXPECT_EQ(config.instruction_bytes, 128);
  }
}

TEST(Configuration, UnsetKeysFollow) {
  EXPECT_EQ(edge16({"array.cols=14"}).config().lanes, 14);
  EXPECT_EQ(edge16({"array.cols=32"}).config().lanes, 16);
  EXPECT_EQ(edge16({"scratchpad.kib=63"}).config().scratchpad_banks, 8);
  EXPECT_EQ(edge16({"scratchpad.kib=63", "scratchpad.banks=10"}).config().bank_bytes, 6400);
  EXPECT_EQ(edge16({"dram.bytes_per_cycle=20"}).config().bus_bytes, 32);
  EXPECT_EQ(edge16({"dram.bytes_per_cycle=1"}).config().burst_bytes, 128);
  EXPECT_EQ(edge16({"dram.bytes_per_cycle=5000"}).config().burst_bytes, 4096);
  EXPECT_EQ(edge16({"dram.bus_bytes=8"}).config().dram_bytes_per_cycle, 8);
  EXPECT_EQ(edge16().config().dram_max_bursts, 50);
  EXPECT_EQ(edge16({"dram.latency=0"}).config().dram_max_bursts, 8);
  EXPECT_EQ(edge16({"array.rows=8", "array.cols=4"}).name(),
            "edge16 with array.rows=8, array.cols=4");
}

TEST(Configuration, LanesFollowALaterNarrowingButNeverExceedTheColumns) {
  EXPECT_EQ(from_text("vector: {lanes: 12}", {"array.cols=8"}).config().lanes, 8);
  EXPECT_EQ(edge16({"vector.lanes=24", "array.cols=32"}).config().lanes, 24);
  EXPECT_THAT(option_problem({"vector.lanes=17"}), HasSubstr("cannot exceed array.cols"));
  EXPECT_THAT(yaml_problem("vector: {lanes: 12}\narray: {cols: 8}"), HasSubstr("c.yaml:1: "));
}

TEST(Configuration, EveryKeyWorksAtBothEndsOfItsRange) {
  const Hardware base = edge16();
  for (const Parameter& parameter : base.state().description->parameters) {
    if (parameter.derived || parameter.or_device) continue;
    for (const double value : {parameter.min, parameter.max}) {
      const std::string setting = parameter.key + "=" + parameter.text_of(value);
      const bool conflicts = setting == "vector.lanes=256" || setting == "vector.table_lanes=256" ||
                             setting == "dram.burst_beats=1" || setting == "depthwise.taps_y=7";
      EXPECT_EQ(option_problem({setting}) == "accepted", !conflicts) << setting;
    }
  }
}

TEST(Configuration, RefusesBadOptionsByName) {
  EXPECT_THAT(option_problem({"array.rwos=8"}), HasSubstr("did you mean 'array.rows'"));
  EXPECT_THAT(option_problem({"lanes=8"}), HasSubstr("did you mean 'vector.lanes'"));
  EXPECT_THAT(option_problem({"array.rows=0"}), HasSubstr("array.rows must be from 2 to 256"));
  EXPECT_THAT(option_problem({"array.rows=8.5"}), HasSubstr("whole number"));
  EXPECT_THAT(option_problem({"array.rows=nan"}), HasSubstr("plain number"));
  EXPECT_THAT(option_problem({"array.rows"}), HasSubstr("KEY=VALUE"));
  EXPECT_THAT(option_problem({"bank_bytes=64"}), HasSubstr("unknown key"));
  EXPECT_THAT(option_problem({"scratchpad.kib=1e30"}), HasSubstr("scratchpad.kib must be"));
  EXPECT_THAT(option_problem({"dram.bus_bytes=24"}), HasSubstr("power of two"));
  EXPECT_THAT(refusal([] { Hardware::load("edge61"); }), HasSubstr("did you mean 'edge16'"));
}

TEST(Configuration, RefusesBanksThatHoldNoRow) {
  EXPECT_THAT(option_problem({"array.cols=256", "accumulator.kib=1"}),
              HasSubstr("cannot hold one row of 256 int32"));
  EXPECT_THAT(option_problem({"scratchpad.kib=1", "scratchpad.banks=64"}),
              HasSubstr("a scratchpad bank cannot hold two lines of 64 bytes"));
  EXPECT_THAT(yaml_problem("\nscratchpad: {kib: 1}\narray: {rows: 200}"),
              HasSubstr("c.yaml:2: a scratchpad bank cannot hold two lines of 256 bytes"));
}

TEST(Configuration, ReadsFilesAsPeopleSaveThem) {
  using namespace std::string_view_literals;
  for (const std::string_view text :
       {"\xef\xbb\xbf"
        "base: edge16\r\n\r\narray:\r\n  rows: 8  # small\r\n"sv,
        "# small\rarray:\r  rows: 8\r"sv, "array: {rows: '8'}"sv, "array.rows: 8.0"sv,
        "---\narray: {rows: +8}\nvector:\n...\n"sv, R"({"array": {"rows": 8}})"sv,
        "array: {cols: &side 8, rows: *side}"sv,
        "\xff\xfe"
        "a\0r\0r\0a\0y\0.\0r\0o\0w\0s\0:\0 \0"
        "8\0\r\0\n\0"sv}) {
    EXPECT_EQ(from_text(text).config().rows, 8) << text;
  }
}

TEST(Configuration, RefusesBadFilesWithTheLine) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"array: {rows: 8\n", "broken YAML"},
      {"array:\n  rows: 8\n  rows: 4\n", "c.yaml:3: the key 'rows' is given twice"},
      {"array: {rows: 8}\narray.rows: 4\n", "c.yaml:2: the key 'array.rows' is given twice"},
      {"\naray: {rows: 8}", "c.yaml:2: unknown key 'aray.rows'; did you mean 'array.rows'?"},
      {"array: 8", "c.yaml:1: 'array' must be a map"},
      {"array: {rows: [8, 16]}", "must be a single value"},
      {"array:\n  rows:\n", "c.yaml:2: 'rows' must be a single value, but is empty"},
      {"scratchpad: {kib: 256 KiB}", "plain number"},
      {"version: 2", "version 2"},
      {"base: c.yaml", "c.yaml:1: the base 'c.yaml' leads back"},
      {"base: nothing.yaml", "c.yaml:1: the base 'nothing.yaml' is neither"},
      {"array.rows: 8\n---\narray.rows: 4\n", "c.yaml:3: a second YAML document"},
      {"array:\n\trows: 8\n", "c.yaml:2: broken YAML: this line is indented with a tab"},
      {"clock_mhz:\u00a0900\narray.rows: 8\n", "c.yaml:1: this line has a no-break space"},
      {"```yaml\narray.rows: 8\n```", "in '```yaml'"},
      {"array:\n\u00a0\u00a0rows: 8\n", "c.yaml:2: this line has a no-break space"},
      {"- 8", "must be a map"},
      {"# nothing\n", "empty"},
      {",", "broken YAML"},
      {std::string(5000, '['), "c.yaml:1: "},
      {"a: &a [1, 1]\nb: [*a, *a]", "alias"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(yaml_problem(text), HasSubstr(message));
}

TEST(Configuration, ABaseIsRelativeToItsFile) {
  const ScratchFolder folder;
  folder.write("common/root.yaml", "base: tiny8\narray: {rows: 4}\ndisable: [depthwise]");
  folder.write("common/middle.yaml", "base: root.yaml\narray: {cols: 6}");
  const Hardware hardware = Hardware::load(folder.write("top.yaml", "base: common/middle.yaml"));
  EXPECT_EQ(hardware.config().rows, 4);
  EXPECT_EQ(hardware.config().cols, 6);
  EXPECT_EQ(hardware.config().dram_latency_cycles, 40);
  EXPECT_EQ(hardware.find(Semantics::depthwise), nullptr);

  const std::string root = folder.write("common/root.yaml", "base: ../top.yaml");
  EXPECT_THAT(refusal([&] { Hardware::load(root); }), HasSubstr("leads back"));
}

TEST(Configuration, AddsAndDisablesInstructions) {
  const Hardware hardware = from_text(R"(
disable: [clamp]
instructions:
  - {name: distance, operands: [a, b], expr: (a - b) * (a - b), reduce: sum}
  - {name: step, opcode: 0x80, operands: [x], expr: x > -0.5, description: })");
  EXPECT_EQ(hardware.find("clamp"), nullptr);
  const InstructionSpec& distance = *hardware.find("distance");
  const Expr difference = Expr::input(0) - Expr::input(1);
  EXPECT_EQ(to_text(distance.expr), to_text(difference * (Expr::input(0) - Expr::input(1))));
  EXPECT_EQ(distance.reduction, Reduction::sum);
  EXPECT_EQ(distance.opcode, 0x81);
  EXPECT_TRUE(same_structure(hardware.find("step")->expr,
                             Expr::apply(ScalarOp::less, {Expr::constant(-0.5), Expr::input(0)})));
  EXPECT_EQ(edge16({"disable=clamp, sigmoid"}).instructions().size(),
            edge16().instructions().size() - 2);
}

TEST(Configuration, AnExpressionNamesPartsCallsInstructionsAndReadsBackAsPrinted) {
  const auto read = [](const std::string& text) {
    return from_text("instructions: [{name: f, operands: [x0], expr: '" + text + "'}]")
        .find("f")
        ->expr;
  };
  const Expr expr = read("t = x0 * -0.1; u = t - (t - 1e-20); u * sigmoid(u) > -0");
  EXPECT_EQ(to_text(expr),
            "t0 = x0 * -0.1; t1 = t0 - (t0 - 1e-20); -0 < t1 * recip(1 + exp(neg(t1)))");
  EXPECT_TRUE(same_structure(read(to_text(expr)), expr));

  // Written out, this would have 2^60 terms.
  std::string squares = "t0 = x0 * x0; ";
  for (int i = 1; i < 60; ++i) squares += fmt::format("t{0} = t{1} * t{1}; ", i, i - 1);
  EXPECT_EQ(flatten(read(squares + "t59")).size(), 61);
}

TEST(Configuration, RefusesBadInstructions) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"name: f, operands: [x], expr: sin(x)", "the lanes have no operator 'sin'"},
      {"name: f, operands: [x], expr: 1 / x", "recip"},
      {"name: f, operands: [x], expr: x * y", "'y' is not one of the operands"},
      {"name: f, operands: [x, y], expr: x", "never uses the operand 'y'"},
      {"name: f, operands: [x, x], expr: x", "given twice"},
      {"name: f, operands: [], expr: 1", "from 1 to 8 operands"},
      {"name: f, operands: [x], expr: x * 1e39", "too large for float32"},
      {"name: f, operands: [x], expr: min(x)", "min takes 2 arguments"},
      {"name: f, operands: [x], expr: x, reduce: min", "none, sum or max"},
      {"name: f, operands: [x], exp: x", "did you mean 'expr'"},
      {"name: f, operands: [x], expr: x, opcode: 1", "collides with that of 'load'"},
      {"name: f, operands: [x], expr: x, opcode: 256", "does not fit in 8 bits"},
      {"name: add, operands: [x], expr: x", "already an instruction 'add'"},
      {"name: a b, operands: [x], expr: x", "not a name"},
      {"name: f, operands: [x], expr: max(x, 0)", "a comma needs quotes"},
      {"name: Add, operands: [x], expr: x", "must differ in more than case"},
      {"name: f, operands: [x], expr: x / 6", "in place of / 6 write * 0.16666667"},
      {"name: f, operands: [x], expr: x ** 2", "there are no powers"},
      {"name: f, operands: [x], expr: x * -inf", "must be finite"},
      {"name: f, operands: [x], expr: sum(x)", "the key 'reduce'"},
      {"name: f, operands: [x], expr: clamp(x)", "clamp takes 3 arguments"},
      {"name: f, operands: [x], expr: t = x; x", "never uses 't'"},
      {"name: f, operands: [x], expr: x = x; x", "'x' already has a value"},
      {"name: f, operands: [x], expr: t = t * x; t", "'t' is not one of the operands"},
      {"name: f, operands: [x], expr: t = x", "expected ';'"},
      {"name: f, operands: [a, b, c, d, e, f, g, h, i], expr: a", "from 1 to 8 operands"},
      {"name: f, operands: [x], expr: " + std::string(999, '(') + "x", "at most 256 terms"},
  };
  for (const auto& [entry, message] : cases) {
    EXPECT_THAT(yaml_problem("instructions:\n  - {" + entry + "}"),
                ::testing::AllOf(HasSubstr("c.yaml:2: "), HasSubstr(message)));
  }
  EXPECT_THAT(yaml_problem("disable: [matmul]"), HasSubstr("'matmul' is mandatory"));
  EXPECT_THAT(yaml_problem("disable: [sigmod]"), HasSubstr("did you mean 'sigmoid'"));
}

TEST(Configuration, RunSettingsLeaveTheHardwareAlone) {
  const auto saved = [](const Settings& settings) {
    return restore_hardware(record_of(edge16(settings)), "saved");
  };
  const auto changed = [&](const Settings& compiled, const Settings& run) {
    return saved(compiled).with_run_settings(run).config();
  };
  const Config slow = changed({}, {"dram.bytes_per_cycle=4", "dram.latency=2000", "array.rows=16"});
  EXPECT_EQ(slow.bus_bytes, 16);
  EXPECT_EQ(slow.burst_bytes, 256);
  EXPECT_EQ(slow.dram_bytes_per_cycle, 4);
  EXPECT_EQ(slow.dram_max_bursts, 250);
  EXPECT_EQ(changed({"dram.max_bursts=50"}, {"dram.latency=2000"}).dram_max_bursts, 50);
  EXPECT_EQ(changed({"array.cols=5"}, {"clock_mhz=0.5"}).lanes, 5);
  EXPECT_EQ(changed({"dram.bus_bytes=8"}, {"dram.bytes_per_cycle=16"}).dram_bytes_per_cycle, 8);
  for (const char* setting :
       {"array.rows=8", "queue.depth=5", "dram.bytes_per_cycle=17", "disable=clamp"}) {
    EXPECT_THAT(refusal([&] { changed({}, {setting}); }), HasSubstr("compile the model again"));
  }
}

TEST(Configuration, VersionOneStillOpens) {
  const Hardware hardware = Hardware::load(source_path("tests/isa/samples/configuration_v1.yaml"));
  EXPECT_EQ(hardware.config().clock_mhz, 312.5);
  EXPECT_EQ(hardware.config().rows, 12);
  EXPECT_EQ(hardware.config().bank_bytes, 8192);
  EXPECT_EQ(hardware.field_max(Engine::matrix, "depth"), 4095);
  EXPECT_EQ(hardware.find("matmul_t"), nullptr);
  EXPECT_NE(hardware.find("softsign"), nullptr);
}

}  // namespace
}  // namespace systola::isa
