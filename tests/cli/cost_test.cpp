// Energy and area in a run's summary and JSON.
#include "tests/cli/fixture.h"

namespace systola::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

double sum_of(const Json& breakdown) {
  double sum = 0;
  for (const Json& part : breakdown) sum += part.get<double>();
  return sum;
}

TEST_F(Cli, ARunEstimatesEnergyAndArea) {
  const std::string out = succeed("run model.onnx --timing-only --json a.json").out;
  EXPECT_THAT(out, ContainsRegex("energy +[0-9.e-]+ mJ, estimated: array .* leakage"));
  EXPECT_THAT(out, ContainsRegex("area +[0-9.]+ mm2, estimated: array .* control"));
  EXPECT_THAT(out, Not(HasSubstr("host's energy")));
  Json run = json("a.json");
  EXPECT_EQ(run["technology"], "45nm");
  EXPECT_NEAR(sum_of(run["energy_breakdown_mj"]) / run["energy_mj"].get<double>(), 1, 1e-12);
  EXPECT_NEAR(sum_of(run["area_breakdown_mm2"]) / run["area_mm2"].get<double>(), 1, 1e-12);
  double layers_mj = 0;
  for (const Json& layer : run["layers"]) layers_mj += layer["energy_mj"].get<double>();
  EXPECT_NEAR(layers_mj / run["energy_mj"].get<double>(), 1, 1e-12);
  expect_keys_in_manual({run["energy_breakdown_mj"], run["area_breakdown_mm2"]});

  write_file(path("half.yaml"), "base: 45nm\ndram_bit_pj: 4\n");
  succeed("run model.onnx --timing-only --technology half.yaml --json b.json");
  Json halved = run["energy_breakdown_mj"];
  halved["dram"] = halved["dram"].get<double>() / 2;
  EXPECT_EQ(json("b.json")["energy_breakdown_mj"], halved);
  EXPECT_EQ(json("b.json")["technology"], "half.yaml");
  expect_failure(2, "run model.onnx --timing-only --technology half.yaml --json half.yaml",
                 "would replace the input");
}

TEST_F(Cli, TimesAtAClockAboveTheTechnologysAreMarked) {
  EXPECT_THAT(succeed("run model.onnx --timing-only --json a.json").out,
              Not(HasSubstr("overclocked")));
  EXPECT_EQ(json("a.json")["overclocked"], false);
  const std::string above = "a clock above the 1000 MHz";
  EXPECT_THAT(
      succeed("run model.onnx --timing-only --set clock_mhz=1500 --json a.json --report a.html")
          .out,
      HasSubstr("at 1500 MHz, overclocked: " + above));
  EXPECT_EQ(json("a.json")["overclocked"], true);
  EXPECT_THAT(text("a.html"), HasSubstr(above));

  write_file(path("sweep.yaml"), "models: [model.onnx]\nparameters: {clock_mhz: [900, 1100]}\n");
  const std::string note = "the times of 1 point assume " + above;
  EXPECT_THAT(succeed("sweep sweep.yaml -o out").out, HasSubstr(note));
  EXPECT_THAT(text("out/report.html"), HasSubstr(note));
  EXPECT_THAT(text("out/results.csv"),
              ContainsRegex(",overclocked,.*\n.*,0,[0-9]+\n.*,1,[0-9]+\n$"));
  EXPECT_EQ(json("out/results.json")["points"][1]["overclocked"], true);
}

TEST_F(Cli, ACompiledProgramTakesAnyTechnology) {
  compile_digits();
  succeed("run digits.npu --json a.json");
  succeed("run digits.npu --technology 7nm --json b.json");
  EXPECT_LT(json("b.json")["energy_mj"], json("a.json")["energy_mj"]);
  expect_failure(2, "run digits.npu --technology 8nm", "neither a file nor one of 45nm, 7nm");
  expect_failure(2, "run digits.npu --on functional --technology 7nm", "counts cycles");
  succeed("run digits.npu --on functional --json c.json");
  EXPECT_FALSE(json("c.json").contains("energy_mj"));
}

TEST_F(Cli, AProgramFromBeforeTheHostsKeysGetsTheirDefaults) {
  std::filesystem::copy(SYSTOLA_SOURCE_DIR "/tests/cli/samples/staged_v1.npu", path("staged.npu"));
  EXPECT_THAT(succeed("run staged.npu --json a.json").out, HasSubstr("and an estimated 4,0"));
  EXPECT_GT(json("a.json")["energy_breakdown_mj"]["host"], 4000 * 100e-9);
}

}  // namespace
}  // namespace systola::testing
