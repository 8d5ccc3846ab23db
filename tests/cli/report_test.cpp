// The HTML reports: their figures, read from the data in a page, and the pages in a browser.
#include <numeric>
#include <sstream>

#include "core/io/process.h"
#include "tests/cli/fixture.h"

namespace systola::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

const std::string kAwkwardName = "</script><b id=x>\"'&lt;<!--\xff";

int64_t total_of(const Json& numbers) {
  const auto values = numbers.get<std::vector<int64_t>>();
  return std::reduce(values.begin(), values.end());
}

class Reports : public Cli {
 protected:
  Json data_of(const std::string& page) const {
    const std::string html = text(page);
    const size_t start = html.find('>', html.find("<script id=\"data\"")) + 1;
    return Json::parse(html.substr(start, html.find("</script>", start) - start));
  }

  Json report(const std::string& arguments) const {
    succeed("run " + arguments + " --timing-only --report run.html");
    return data_of("run.html");
  }

  int64_t cycles(const std::string& arguments) const {
    succeed("run " + arguments + " --timing-only --json run.json");
    return json("run.json")["cycles"];
  }

  void save_convolution(const std::string& file, int64_t channels, int64_t side, int64_t taps,
                        int64_t groups = 1) const {
    TestModel model;
    model.input("x", DType::f32, {1, channels, side, side})
        .external("w", {DType::f32, {channels, channels / groups, taps, taps}}, "absent");
    model.node("Conv", {"x", "w"}, {"y"}, {{"group", groups}}).output("y");
    write_file(path(file), model.proto().SerializeAsString());
  }

  // Two products, the first awkwardly named, with a sort on the host between them.
  void save_awkward_model() const {
    TestModel model;
    model.input("x", DType::f32, {64, 64})
        .external("w", {DType::f32, {64, 64}}, "absent")
        .external("v", {DType::f32, {64, 16}}, "absent")
        .constant("k", Tensor::of<int64_t>({1}, {64}));
    model.node("MatMul", {"x", "w"}, {"first"}).node("TopK", {"first", "k"}, {"sorted", "places"});
    model.node("MatMul", {"sorted", "v"}, {"y"}).output("y");
    model.graph().mutable_node(0)->set_name(kAwkwardName);
    write_file(path("awkward.onnx"), model.proto().SerializeAsString());
  }
};

struct Limited {
  std::string name;
  std::string design;
  std::string finding;
  std::string cure;  // a setting, whose key the advice must name

  friend std::ostream& operator<<(std::ostream& out, const Limited& each) {
    return out << each.name;
  }
};

class Verdicts : public Reports, public ::testing::WithParamInterface<Limited> {};

// The simulator is the oracle: the change that the report advises must be one that helps.
TEST_P(Verdicts, NameWhatSpeedsTheDesignUp) {
  const auto& [name, design, finding, cure] = GetParam();
  save_convolution("deep.onnx", 64, 24, 3);
  save_convolution("shallow.onnx", 16, 48, 1);
  const Json page = report(design);
  EXPECT_THAT(page["finding"].get<std::string>(), ::testing::StartsWith(finding));

  const int64_t before = page["total"]["cycles"];
  const auto cycles_with = [&](const std::string& setting) {
    const std::string key = " --set " + setting.substr(0, setting.find('=') + 1);
    std::string others = design;
    if (const size_t at = design.find(key); at != design.npos) {
      others.erase(at, design.find(' ', at + key.size()) - at);
    }
    return cycles(others + " --set " + setting);
  };
  const int64_t after = cycles_with(cure);
  EXPECT_LT(after, before * 3 / 4);
  // Every change that it lists has the cycles of a run with that change, and the best is advised.
  std::string listed;
  for (const Json& tried : page["tried"]) {
    std::istringstream words(tried["settings"].get<std::string>());
    std::string options;
    for (std::string setting; words >> setting;) options += " --set " + setting;
    EXPECT_EQ(tried["cycles"], cycles(design + options)) << options;
    EXPECT_NEAR(tried["saved"], 1 - tried["cycles"].get<double>() / before, 1e-3);
    listed += options;
  }
  EXPECT_THAT(listed, HasSubstr(cure.substr(0, cure.find('='))));
  EXPECT_GT(page["tried"][0]["saved"], 0.1);
  const std::string best = page["tried"][0]["settings"];
  EXPECT_THAT(page["advice"].get<std::string>(), HasSubstr("`" + best.substr(0, best.find(' '))));
  // And more of what it does not blame helps less.
  for (const std::string other : {"array.rows=32", "vector.lanes=16", "dram.bytes_per_cycle=64"}) {
    EXPECT_TRUE(other == cure || cycles_with(other) > after) << other;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Designs, Verdicts,
    ::testing::Values(Limited{"Array", "deep.onnx", "The array's size", "array.rows=32"},
                      Limited{"Lanes", "shallow.onnx --set vector.lanes=1", "The vector lanes",
                              "vector.lanes=16"},
                      Limited{"Bandwidth", "shallow.onnx --set dram.bytes_per_cycle=2",
                              "DRAM bandwidth", "dram.bytes_per_cycle=64"},
                      Limited{"Bus", "shallow.onnx --set dram.bus_bytes=4", "DRAM bandwidth",
                              "dram.bus_bytes=16"},
                      Limited{"Latency",
                              "shallow.onnx --set dram.latency=500 --set dram.max_bursts=2",
                              "DRAM latency", "dram.max_bursts=64"},
                      Limited{"Fetch", "shallow.onnx --set accumulator.kib=2 --set fetch.depth=1",
                              "Instruction fetch", "fetch.depth=16"},
                      Limited{"Pipeline",
                              "shallow.onnx --set accumulator.kib=1 --set accumulator.banks=1 "
                              "--set dram.latency=1 --set dram.bytes_per_cycle=64",
                              "Pipeline latency", "accumulator.kib=64"}),
    [](const auto& each) { return each.param.name; });

TEST_F(Reports, AnUnfilledArrayIsToldFromAFullOne) {
  save_convolution("depthwise.onnx", 32, 32, 3, 32);
  const Json depthwise = report("depthwise.onnx --set disable=depthwise2d");
  EXPECT_THAT(depthwise["finding"].get<std::string>(), HasSubstr("An unfilled array"));
  EXPECT_THAT(depthwise["finding"].get<std::string>(), HasSubstr("The depthwise layers"));
  // A quarter of the cells take far less than four times as long.
  EXPECT_LT(
      cycles("depthwise.onnx --set disable=depthwise2d --set array.rows=8 --set array.cols=8"),
      depthwise["total"]["cycles"].get<int64_t>() * 5 / 2);

  save_convolution("thin.onnx", 4, 64, 5);
  const Json thin = report("thin.onnx --config mid32");
  EXPECT_THAT(thin["finding"].get<std::string>(), HasSubstr("An unfilled array"));
  EXPECT_LT(cycles("thin.onnx --config mid32 --set array.cols=16"),
            thin["total"]["cycles"].get<int64_t>() * 5 / 4);
}

TEST_F(Reports, ACureThatASecondLimitSpoilsShowsItsSmallGain) {
  // One position: the array takes each weight once, as quickly as DRAM can bring it.
  save_convolution("dense.onnx", 512, 1, 1);
  const Json page = report("dense.onnx --set dram.bytes_per_cycle=15");
  EXPECT_THAT(page["finding"].get<std::string>(), HasSubstr("DRAM bandwidth"));
  EXPECT_LT(page["tried"][0]["saved"], 0.15);
  EXPECT_GT(cycles("dense.onnx --set dram.bytes_per_cycle=64"),
            page["total"]["cycles"].get<int64_t>() * 3 / 4);
}

TEST_F(Reports, TheFiguresAddUpToTheRunsOwn) {
  save_awkward_model();
  save_convolution("long.onnx", 32, 200, 3);
  const std::string long_run = "long.onnx --config tiny8 --set accumulator.kib=1";
  for (const std::string& design :
       {std::string("model.onnx"), std::string("awkward.onnx"), long_run}) {
    const Json page = report(design + " --json run.json");
    const Json run = json("run.json");
    EXPECT_EQ(total_of(page["total"]["path"]), run["cycles"]) << design;
    for (size_t l = 0; l < run["layers"].size(); ++l) {
      EXPECT_EQ(total_of(page["layers"][l]["path"]), run["layers"][l]["cycles"]) << design;
    }
    size_t track = 0;
    for (const char* engine : {"load", "matrix", "vector", "store"}) {
      const auto numbers = page["tracks"][track++].get<std::vector<int64_t>>();
      int64_t busy_cycles = 0;
      int64_t instructions = 0;
      for (size_t i = 0; i < numbers.size(); i += 6) {
        busy_cycles += numbers[i + 1] - numbers[i + 2];
        instructions += numbers[i + 3];
      }
      EXPECT_EQ(busy_cycles, run["engines"][engine]["busy_cycles"]) << design << engine;
      EXPECT_EQ(instructions, run["engines"][engine]["instructions"]) << design << engine;
      EXPECT_LE(numbers.size(), 6 * 8000) << design << engine;
    }
  }
  EXPECT_GT(json("run.json")["engines"]["matrix"]["instructions"], 8000);
}

TEST_F(Reports, AnEarlierStageIsNotTakenForWaitingOnFetch) {
  save_awkward_model();
  const Json page = report("awkward.onnx --set dram.latency=1");
  const size_t fetch =
      std::ranges::find(page["bottlenecks"], "Fetch") - page["bottlenecks"].begin();
  EXPECT_LT(page["total"]["path"][fetch].get<int64_t>(), 50);
}

TEST_F(Reports, TheConfigurationShownIsTheSameHardware) {
  write_file(path("own.yaml"),
             "base: tiny8\ndisable: [depthwise]\n"
             "instructions: [{name: twice, operands: [x], expr: x + x}]\n");
  const Json first = report("model.onnx --config own.yaml --set clock_mhz=12.5");
  write_file(path("pasted.yaml"), first["hardware"]["yaml"].get<std::string>());
  const Json second = report("model.onnx --config pasted.yaml");
  EXPECT_EQ(first["total"], second["total"]);
  EXPECT_EQ(first["area"], second["area"]);
  EXPECT_EQ(first["hardware"]["opcodes"], second["hardware"]["opcodes"]);
}

TEST_F(Reports, APageNeedsNothingBesideIt) {
  report("model.onnx");
  for (const char* link : {"src=", "href=", "url(", "@import"}) {
    EXPECT_THAT(text("run.html"), Not(HasSubstr(link)));
  }
}

TEST_F(Reports, AreRefusedBeforeAnyWork) {
  write_file(path("broken.onnx"), "not a model");
  for (const std::string device : {"reference", "functional", "cpu", "ptx-sim"}) {
    expect_failure(2, "run broken.onnx --report run.html --on " + device, "--report");
  }
  expect_failure(2, "run model.onnx --report model.onnx", "would replace the input");
  EXPECT_FALSE(std::filesystem::exists(path("run.html")));
}

class Browser : public Reports {
 protected:
  void SetUp() override {
    if (!find_program("chromium")) GTEST_SKIP() << "run scripts/setup browser";
  }

  // Opens the page with tests/cli/browser/`script` added to it.
  void drive(const std::string& page, const std::string& script, const Json& expected,
             int width_pixels) const {
    const auto source = [](const std::string& name) {
      return read_file(SYSTOLA_SOURCE_DIR "/tests/cli/browser/" + name);
    };
    std::string html = text(page);
    html.insert(html.rfind("</body>"),
                fmt::format("<script>const expected = {};</script><script>{}</script>",
                            expected.dump(), source(script)));
    html.insert(html.find("</head>"), fmt::format("<script>{}</script>", source("harness.js")));
    write_file(path("driven.html"), html);
    // Tests may run as root, which the sandbox does not allow. No host name resolves.
    const Outcome outcome = run_systola(
        model_.folder(),
        {"--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + path("profile").string(),
         fmt::format("--window-size={},900", width_pixels), "--dump-dom",
         "file://" + path("driven.html").string()},
        {}, *find_program("chromium"));
    EXPECT_THAT(outcome.out, ::testing::ContainsRegex(">All [0-9]+ checks passed")) << outcome.err;
  }
};

TEST_F(Browser, ARunsControlsWork) {
  save_awkward_model();
  report("awkward.onnx --config tiny8");
  drive("run.html", "run.js", {}, 600);
}

TEST_F(Browser, ASweepsControlsWork) {
  save_awkward_model();
  write_file(path("sweep.yaml"), R"(
base: tiny8
models:
  - awkward.onnx
  - {file: model.onnx, name: "</script><b id=x>\"'&lt;<!--\uFFFD"}
parameters:
  array.rows: [4, 8, 128]
  scratchpad.kib: [1, 32, 64]
constraints: {area_mm2: 1.5}
objective: area
)");
  succeed("sweep sweep.yaml -o out --jobs 2");
  const Json results = json("out/results.json");
  const Json& points = results["points"];
  int front = 0;
  for (const Json& point : points) front += point["pareto"].get<bool>() ? 1 : 0;
  const size_t winner = results["winners"][0]["point"];
  drive("out/report.html", "sweep.js",
        {{"points", points.size()},
         {"front", front},
         {"winner", winner},
         {"rows", points[winner]["parameters"]["array.rows"]}},
        1280);
}

}  // namespace
}  // namespace systola::testing
