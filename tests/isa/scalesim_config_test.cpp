#include "core/text.h"
#include "isa/hardware_state.h"
#include "tests/isa/support.h"

namespace systola::isa {
namespace {

using ::testing::AllOf;
using ::testing::Not;

constexpr const char* kClean = R"([architecture_presets]
ArrayHeight: 12
ArrayWidth: 20
IfmapSramSzkB: 48
FilterSramSzkB: 80
OfmapSramSzkB: 10
Dataflow: ws
Bandwidth: 6
[run_presets]
InterfaceBandwidth: USER
)";

Hardware load(std::string_view text, const std::vector<std::string>& settings = {}) {
  return Hardware::load(ScratchFolder().write("a.cfg", text), settings);
}

std::string notices(const Hardware& hardware) {
  return join(hardware.state().choices.notices, "\n");
}

TEST(ScaleSimConfig, MapsSizesAndBandwidthAndSaysSo) {
  const Hardware hardware = load(kClean);
  const Config& config = hardware.config();
  EXPECT_EQ(config.rows, 12);
  EXPECT_EQ(config.cols, 20);
  EXPECT_EQ(config.lanes, 20);
  EXPECT_EQ(config.scratchpad_bytes, 128 * 1024);
  EXPECT_EQ(config.accumulator_rows(), 10 * 1024 / (20 * 4));
  EXPECT_EQ(config.dram_bytes_per_cycle, 18);
  EXPECT_EQ(config.dram_latency_cycles, 0);
  EXPECT_THAT(notices(hardware),
              AllOf(HasSubstr("array.rows=12 (ArrayHeight)"),
                    HasSubstr("scratchpad.kib=128 (IfmapSramSzkB + FilterSramSzkB)"),
                    HasSubstr("dram.bytes_per_cycle=18 (Bandwidth"), Not(HasSubstr("\n"))));
}

TEST(ScaleSimConfig, DerivesOrCutsTheBandwidth) {
  const Hardware derived = load(replaced(kClean, "USER", "CALC"));
  EXPECT_EQ(derived.config().dram_bytes_per_cycle, 64);
  EXPECT_THAT(notices(derived), HasSubstr("no effect: Bandwidth"));
  const std::string ports = "IfmapSRAMBankBandwidth: 20\nFilterSRAMBankBandwidth: 30\n";
  EXPECT_EQ(load(kClean + ports).config().dram_bytes_per_cycle, 56);
  const Hardware cut = load(replaced(kClean, "Bandwidth: 6", "Bandwidth: 5000"));
  EXPECT_EQ(cut.config().dram_bytes_per_cycle, 1024);
  EXPECT_THAT(notices(cut), HasSubstr("cut to the widest bus"));
}

TEST(ScaleSimConfig, QuirksGiveTheCleanFilesHardware) {
  const std::string clean = record_of(load(kClean)).configuration_text;
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
           {"[arch", "\ufeff# a: remark\r\n\r\n[general]\r\nrun_name = \"x\"\r\n[arch"},
           {"ArrayHeight: 12", "arrayHEIGHT\u00a0=\t12  ; rows"},
           {"IfmapSramSzkB", "IfmapSramSz"},
           {"Bandwidth: 6", "Bandwidth : 6, 7, 8"},
           {"ws", "WS\r"},
           {"USER\n", "user"}}) {
    EXPECT_EQ(record_of(load(replaced(kClean, from, to))).configuration_text, clean) << to;
  }
}

TEST(ScaleSimConfig, NamesWhatIsNotModelled) {
  const std::string more =
      "IfmapCustomLayout: on\nFilterCustomLayout: False\nIfmapOffset: 0\nCores: 4\n";
  EXPECT_THAT(notices(load(kClean + more)),
              AllOf(HasSubstr("a.cfg:11: IfmapCustomLayout = on is not modelled"),
                    Not(HasSubstr("FilterCustomLayout")), HasSubstr("no effect: IfmapOffset"),
                    HasSubstr("a.cfg:14: the key 'Cores' is unknown")));
}

TEST(ScaleSimConfig, SelectsTheDataflowAndSparsityUnlessOverridden) {
  for (const auto& [word, dataflow] :
       {std::pair("os", Dataflow::output), {"is", Dataflow::input}}) {
    const std::string text = replaced(kClean, "ws", word);
    EXPECT_EQ(load(text).config().dataflow, dataflow);
    EXPECT_EQ(load(text, {"array.dataflow=weight"}).config().dataflow, Dataflow::weight);
  }
  const std::string sparse = std::string(kClean) + "SparsitySupport: true";
  EXPECT_EQ(load(sparse).config().sparse_factor, 2);
  EXPECT_EQ(load(sparse, {"array.sparsity=none"}).config().sparse_factor, 1);
  EXPECT_THAT(refusal([&] { load(replaced(sparse, "ws", "os")); }),
              HasSubstr("needs array.dataflow=weight"));
  EXPECT_THAT(refusal([] { load(std::string(kClean) + "UseRamulatorTrace: True"); }),
              AllOf(HasSubstr("a.cfg:11:"), HasSubstr("dram.device")));
}

TEST(HostKeys, HaveTheDefaultsOfAnIsaWithoutThem) {
  EXPECT_EQ(edge16().config().host, HostConfig{});
}

TEST(ScaleSimConfig, ServesAsABaseAndTakesSettings) {
  const ScratchFolder folder;
  folder.write("a.cfg", kClean);
  const std::vector<std::string> settings{"array.cols=8"};
  const Hardware hardware =
      Hardware::load(folder.write("b.yaml", "base: a.cfg\ndram.latency: 30\n"), settings);
  EXPECT_EQ(hardware.config().rows, 12);
  EXPECT_EQ(hardware.config().lanes, 8);
  EXPECT_EQ(hardware.config().dram_latency_cycles, 30);
  EXPECT_THAT(notices(hardware), HasSubstr("ArrayHeight"));
  EXPECT_EQ(load("array.rows: 8").config().rows, 8) << "YAML may have any ending";
}

TEST(ScaleSimConfig, RefusesWithTheLineAndTheCause) {
  const auto problem = [](std::string_view from, std::string_view to) {
    return refusal([&] { load(replaced(kClean, from, to)); });
  };
  EXPECT_THAT(problem("12", "512"), HasSubstr("a.cfg:2: array.rows must be from 2 to 256"));
  EXPECT_THAT(problem("48", "48kB"), HasSubstr("a.cfg:4: IfmapSramSzkB must be a positive"));
  EXPECT_THAT(problem("ws", "rs"), HasSubstr("a.cfg:7: Dataflow must be one of ws, os, is"));
  EXPECT_THAT(problem("USER", "SOME"), HasSubstr("a.cfg:10: InterfaceBandwidth must be"));
  EXPECT_THAT(problem("Dataflow: ws", "Dataflow"), HasSubstr("a.cfg:7: 'Dataflow' is neither"));
  EXPECT_THAT(problem("Dataflow: ws", "arraywidth=4"), HasSubstr("already given on line 3"));
  EXPECT_THAT(problem("Bandwidth: 6", ""), HasSubstr("has no Bandwidth"));
  EXPECT_THAT(problem("OfmapSramSzkB: 10", ""), HasSubstr("has no OfmapSramSzkB"));
}

}  // namespace
}  // namespace systola::isa
