#include "simulator/trace.h"

#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>

#include "simulator/systemc/systemc_model.h"
#include "tests/support/random_program.h"

namespace systola::sim {
namespace {

using Json = nlohmann::json;

TEST(Trace, HasASlicePerInstructionAndNoneOverlapsOnARow) {
  const std::vector<std::string> settings = {"clock_mhz=700"};
  const isa::Program program = testing::random_program(isa::Hardware::load("tiny8", settings), 1);
  const Timeline timeline = run_systemc(program, nullptr);
  const Json trace = Json::parse(chrome_trace(program, timeline));

  std::map<int, std::string> track_names;
  std::map<int, int64_t> row_ends_ns;
  size_t index = 0;
  for (const Json& event : trace["traceEvents"]) {
    if (event["name"] == "process_name") track_names[event["pid"]] = event["args"]["name"];
    if (event["ph"] != "X") continue;
    const int64_t start_ns = std::llround(event["ts"].get<double>() * 1000);
    EXPECT_GE(start_ns, row_ends_ns[event["tid"]]);
    row_ends_ns[event["tid"]] = start_ns + std::llround(event["dur"].get<double>() * 1000);
    if (event["cat"] != "instruction") continue;

    const isa::InstructionSpec& spec = program.hardware.spec(program.instructions.at(index));
    const InstructionTimes& times = timeline.instructions[index];
    EXPECT_EQ(event["name"], spec.name);
    EXPECT_EQ(track_names[event["pid"]], name_of(spec.engine));
    EXPECT_EQ(event["args"]["index"], index);
    EXPECT_EQ(event["args"]["start"], times.start);
    EXPECT_EQ(event["args"]["end"], times.end);
    EXPECT_EQ(event["args"]["layer"], program.layers[program.instruction_layers[index]].name);
    EXPECT_NEAR(start_ns, times.start / 0.7, 0.51);
    EXPECT_NEAR(row_ends_ns[event["tid"]], times.end / 0.7, 0.51);
    ++index;
  }
  EXPECT_EQ(index, program.instructions.size());
  EXPECT_GT(row_ends_ns.size(), track_names.size());
}

TEST(Trace, AnyLayerNameStaysValidJson) {
  isa::Program program = testing::random_program(isa::Hardware::load("tiny8"), 1, 0);
  program.layers[0].name = "a\"b\\\n\xff";
  const Json trace = Json::parse(chrome_trace(program, run_systemc(program, nullptr)));
  const Json& events = trace["traceEvents"];
  const auto layer = std::find_if(events.begin(), events.end(), [](const Json& event) {
    return event.value("cat", "") == "layer";
  });
  ASSERT_NE(layer, events.end());
  EXPECT_EQ((*layer)["name"], "a\"b\\\n\uFFFD");
}

}  // namespace
}  // namespace systola::sim
