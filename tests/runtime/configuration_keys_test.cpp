// No key of a configuration is only for show.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "compiler/onnx/file/write.h"
#include "isa/hardware_state.h"
#include "runtime/run.h"
#include "tests/support/scratch_folder.h"

namespace systola::runtime {
namespace {

using Figures = std::array<double, 4>;

// Nothing if the setting is refused, which does not count as an effect.
std::optional<Figures> figures_with(const std::string& model,
                                    const std::vector<std::string>& settings) {
  try {
    Workload workload(model,
                      GivenOptions{.hardware = {"tiny8", settings}, .run = {.timing_only = true}});
    const RunResult result = run(workload);
    const sim::LayerProfile& total = result.profile.value().total;
    return Figures{
        static_cast<double>(total.cycles),
        latency_ms(workload.program()->hardware.config(), total.cycles, result.cost->host_cycles),
        result.cost.value().energy.total_mj(), result.cost.value().area.total_mm2()};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// Every other key is held, so that this one gets no credit for another that follows it.
bool has_effect(const std::string& model, const isa::Parameter& key,
                const isa::Hardware& hardware) {
  const auto& values = hardware.state().parameters.values;
  const auto figures_at = [&](double value) {
    std::vector<std::string> settings;
    for (const isa::Parameter& each : hardware.state().description->parameters) {
      if (each.derived || !each.words.empty()) continue;
      settings.push_back(
          fmt::format("{}={}", each.key, each.key == key.key ? value : values.at(each.key).value));
    }
    return figures_with(model, settings);
  };
  const double usual = values.at(key.key).value;
  const Figures before = figures_at(usual).value();
  return std::ranges::any_of(std::array{2 * usual, usual / 2, key.min, key.max}, [&](double value) {
    return figures_at(value).value_or(before) != before;
  });
}

TEST(ConfigurationKeys, EachChangesCyclesLatencyEnergyOrArea) {
  const isa::Hardware tiny8 = isa::Hardware::load("tiny8");
  // The length of a burst shows only where DRAM holds too few of them to hide its latency.
  const isa::Hardware one_burst =
      isa::Hardware::load("tiny8", std::vector<std::string>{"dram.max_bursts=1"});
  // Another channel shows only where the bus has room for it.
  const isa::Hardware wide_bus =
      isa::Hardware::load("tiny8", std::vector<std::string>{"dram.bus_bytes=32"});
  // The array has no int32 product, so the first is the host's.
  onnx_import::OnnxModel::File file{.opset = 13};
  file.inputs = {onnx_import::ValueInfo::of("x", {DType::i32, {4, 4}}),
                 onnx_import::ValueInfo::of("w", {DType::f32, {4, 4}})};
  file.outputs = {onnx_import::ValueInfo::of("y", {DType::f32, {4, 4}})};
  file.nodes = {
      {.op = "MatMul", .inputs = {"x", "x"}, .outputs = {"a"}},
      {.op = "Add", .inputs = {"a", "x"}, .outputs = {"b"}},
      {.op = "Cast", .inputs = {"b"}, .outputs = {"c"}, .attributes = {{"to", int64_t{1}}}},
      {.op = "MatMul", .inputs = {"c", "w"}, .outputs = {"y"}}};
  const test::ScratchFolder folder;
  const std::string staged = folder.write("staged.onnx", onnx_import::serialize_model(file));
  int keys = 0;
  for (const isa::Parameter& key : tiny8.state().description->parameters) {
    // Keys of words have tests of their own.
    if (key.derived || !key.words.empty()) continue;
    const std::string model =
        key.key.starts_with("host.") ? staged : SYSTOLA_SOURCE_DIR "/examples/digits/model.onnx";
    ++keys;
    EXPECT_TRUE(has_effect(model, key, tiny8) || has_effect(model, key, one_burst) ||
                has_effect(model, key, wide_bus))
        << key.key << " changes nothing";
  }
  EXPECT_GT(keys, 0);
}

}  // namespace
}  // namespace systola::runtime
