// No key of a configuration is only for show.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "isa/hardware_state.h"
#include "runtime/run.h"

namespace systola::runtime {
namespace {

using Figures = std::array<double, 4>;

// Nothing if the setting is refused, which does not count as an effect.
std::optional<Figures> figures_with(const std::vector<std::string>& settings) {
  try {
    Workload workload(SYSTOLA_SOURCE_DIR "/examples/digits/model.onnx",
                      {.config = "tiny8", .settings = settings, .timing_only = true});
    const RunResult result = run(workload);
    const sim::LayerProfile& total = result.profile.value().total;
    return Figures{static_cast<double>(total.cycles),
                   latency_ms(workload.program()->hardware.config(), total),
                   result.cost.value().energy.total_mj(), result.cost.value().area.total_mm2()};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// Every other key is held, so that this one gets no credit for another that follows it.
bool has_effect(const isa::Parameter& key, const isa::Hardware& hardware) {
  const auto& values = hardware.state().parameters.values;
  const auto figures_at = [&](double value) {
    std::vector<std::string> settings;
    for (const isa::Parameter& each : hardware.state().description->parameters) {
      if (each.derived) continue;
      settings.push_back(
          fmt::format("{}={}", each.key, each.key == key.key ? value : values.at(each.key).value));
    }
    return figures_with(settings);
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
  int keys = 0;
  for (const isa::Parameter& key : tiny8.state().description->parameters) {
    if (key.derived) continue;
    ++keys;
    EXPECT_TRUE(has_effect(key, tiny8) || has_effect(key, one_burst))
        << key.key << " changes nothing";
  }
  EXPECT_GT(keys, 0);
}

}  // namespace
}  // namespace systola::runtime
