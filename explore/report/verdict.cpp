#include "explore/report/verdict.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "isa/hardware_state.h"

namespace systola::explore {
namespace {

// A second bottleneck below this share of the run is not worth a mention.
constexpr double kNotableShare = 0.15;
constexpr double kNearlyAsBusy = 0.75;

struct Words {
  std::string_view name;
  std::string_view subject;
  std::string_view spent;  // what the cycles go to
};
constexpr std::array<Words, kBottleneckCount> kWords{{
    {"Array at work", "The array's size limits", "useful multiplications"},
    {"Array unfilled", "An unfilled array limits", "cells with nothing to multiply"},
    {"Vector lanes", "The vector lanes limit", "waiting for the vector lanes"},
    {"DRAM bandwidth", "DRAM bandwidth limits", "waiting for data to cross the DRAM bus"},
    {"DRAM latency", "DRAM latency limits", "waiting for DRAM to answer"},
    {"Fetch", "Instruction fetch limits", "waiting for instructions"},
    {"Pipeline drain", "Pipeline latency limits", "waiting for the array or the lanes to drain"},
}};

// The kind of layer that leaves the array most unfilled.
std::string emptiest_kind(const isa::Program& program, const CriticalPath& path) {
  std::map<std::string, int64_t> cycles;
  for (size_t l = 0; l < path.layers.size(); ++l) {
    cycles[program.layers[l].kind] +=
        path.layers[l][static_cast<size_t>(Bottleneck::unfilled_array)];
  }
  const auto most =
      std::ranges::max_element(cycles, {}, [](const auto& entry) { return entry.second; });
  return most == cycles.end() ? "" : most->first;
}

// A bus that nobody set widens with the bandwidth.
bool is_capped_by_bus(const isa::Hardware& hardware) {
  return hardware.config().dram_bytes_per_cycle >= hardware.config().bus_bytes &&
         !hardware.state().choices.settings.at("dram.bus_bytes").followed;
}

std::string advice_on(Bottleneck bottleneck, const isa::Program& program,
                      const CriticalPath& path) {
  const isa::Config& config = program.hardware.config();
  switch (bottleneck) {
    case Bottleneck::array:
      return fmt::format("To go faster, raise `array.rows` or `array.cols` (now {}×{}).",
                         config.rows, config.cols);
    case Bottleneck::unfilled_array:
      return fmt::format(
          "The {} layers lose the most. Sweep `array.rows` and `array.cols` (now {}×{}): a smaller "
          "array costs less time than its size suggests, and a larger one gains less.",
          emptiest_kind(program, path), config.rows, config.cols);
    case Bottleneck::lanes:
      return fmt::format("Raise `vector.lanes` (now {}){}.", config.lanes,
                         config.lanes < config.cols ? "" : ", and `array.cols`, which caps them");
    case Bottleneck::bandwidth:
      return fmt::format(
          "Raise {} (now {}). A larger `scratchpad.kib` helps only where data is loaded twice.",
          is_capped_by_bus(program.hardware) ? "`dram.bus_bytes`, which caps `dram.bytes_per_cycle`"
                                             : "`dram.bytes_per_cycle`",
          config.dram_bytes_per_cycle);
    case Bottleneck::latency:
      return fmt::format(
          "Lower `dram.latency` (now {}), or keep more in flight with `dram.max_bursts` ({}), "
          "`dma.depth` ({}) and a larger `scratchpad.kib`.",
          config.dram_latency_cycles, config.dram_max_bursts, config.dma_depth);
    case Bottleneck::fetch:
      return fmt::format("Raise `fetch.depth` (now {}), or lower `dram.latency` ({}).",
                         config.fetch_depth, config.dram_latency_cycles);
    case Bottleneck::pipeline:
      return fmt::format(
          "Instructions are too short to hide it. A smaller array than {}×{} drains sooner, and a "
          "larger `accumulator.kib` or `accumulator.banks` lets more of them overlap.",
          config.rows, config.cols);
  }
  fail_assertion("a known bottleneck", __FILE__, __LINE__);
}

// The critical path hides a resource that is nearly as busy, and that would be the next limit.
std::string caution_on(Bottleneck bottleneck, const isa::Config& config,
                       const sim::LayerProfile& total) {
  struct Resource {
    std::string_view subject;
    int64_t busy_cycles = 0;
  };
  const auto busy = [&](isa::Engine engine) {
    return total.engines[static_cast<size_t>(engine)].busy_cycles;
  };
  std::vector<Resource> others;
  if (bottleneck != Bottleneck::array && bottleneck != Bottleneck::unfilled_array) {
    others.push_back({"the array is", busy(isa::Engine::matrix)});
  }
  if (bottleneck != Bottleneck::lanes)
    others.push_back({"the lanes are", busy(isa::Engine::vector)});
  if (bottleneck != Bottleneck::bandwidth) {
    others.push_back({"the DRAM bus is", (total.dram_read_bytes + total.dram_write_bytes) /
                                             config.dram_bytes_per_cycle});
  }
  const Resource next = std::ranges::max(others, {}, &Resource::busy_cycles);
  const double share = static_cast<double>(next.busy_cycles) / static_cast<double>(total.cycles);
  if (share < kNearlyAsBusy) return "";
  return fmt::format(" Expect little from that alone: {} also busy for {:.0f}% of the run.",
                     next.subject, 100 * share);
}

}  // namespace

std::string_view name_of(Bottleneck bottleneck) {
  return kWords[static_cast<size_t>(bottleneck)].name;
}

Verdict verdict_of(const isa::Program& program, const sim::Profile& profile,
                   const CriticalPath& path) {
  const auto cycles = static_cast<double>(std::reduce(path.total.begin(), path.total.end()));
  if (cycles == 0) return {.finding = "Nothing runs on the NPU."};
  std::array<size_t, kBottleneckCount> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t each) { return path.total[each]; });
  const auto share = [&](size_t rank) {
    return static_cast<double>(path.total[order[rank]]) / cycles;
  };

  const Words& first = kWords[order[0]];
  std::string finding =
      fmt::format("{} this design{}: {:.0f}% of the critical path goes to {}", first.subject,
                  share(0) < 0.5 ? " most" : "", 100 * share(0), first.spent);
  if (share(1) >= kNotableShare) {
    finding += fmt::format(", and {:.0f}% to {}", 100 * share(1), kWords[order[1]].spent);
  }
  const auto bottleneck = static_cast<Bottleneck>(order[0]);
  return {finding + ".", advice_on(bottleneck, program, path) +
                             caution_on(bottleneck, program.hardware.config(), profile.total)};
}

}  // namespace systola::explore
