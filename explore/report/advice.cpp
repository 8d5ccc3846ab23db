#include "explore/report/advice.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/text.h"
#include "isa/hardware_state.h"
#include "runtime/npu/backend.h"

namespace systola::explore {
namespace {

// A bottleneck with less of the critical path is not worth a simulation, nor a smaller gain a
// change.
constexpr double kWorthTrying = 0.05;
constexpr double kWorthAdvising = 0.02;

struct Change {
  std::string key;
  double factor = 2;
};
using Changes = std::vector<Change>;

// Each is tried alone.
std::vector<Changes> cures_for(Bottleneck bottleneck, const isa::Hardware& hardware) {
  const isa::Config& config = hardware.config();
  switch (bottleneck) {
    case Bottleneck::array:
    case Bottleneck::unfilled_array: return {{{"array.rows"}}, {{"array.cols"}}};
    case Bottleneck::lanes: {
      std::vector<Changes> cures{{{"vector.lanes"}}};
      if (2 * config.lanes > config.cols) cures.front().push_back({"array.cols"});
      if (2 * config.table_lanes <= config.lanes) cures.push_back({{"vector.table_lanes"}});
      return cures;
    }
    case Bottleneck::bandwidth: {
      Changes wider{{config.dram_device ? "dram.channels" : "dram.bytes_per_cycle"}};
      // A bus that nobody set widens with the bandwidth.
      if (2 * config.dram_bytes_per_cycle > config.cores * config.bus_bytes &&
          !hardware.state().choices.settings.at("dram.bus_bytes").followed) {
        wider.push_back({"dram.bus_bytes"});
      }
      return {wider, {{"scratchpad.kib"}}};
    }
    case Bottleneck::latency:
      return {
          {{"dram.latency", 0.5}}, {{"dram.max_bursts"}}, {{"dma.depth"}}, {{"scratchpad.kib"}}};
    case Bottleneck::fetch: return {{{"fetch.depth"}}, {{"dram.latency", 0.5}}};
    case Bottleneck::pipeline: return {{{"accumulator.kib"}}, {{"accumulator.banks"}}};
  }
  fail_assertion("a known bottleneck", __FILE__, __LINE__);
}

std::set<std::vector<std::string>> candidates(const isa::Hardware& hardware,
                                              const CriticalPath& path) {
  const auto whole = static_cast<double>(std::reduce(path.total.begin(), path.total.end()));
  std::set<std::vector<std::string>> all;
  for (size_t b = 0; b < kBottleneckCount; ++b) {
    if (static_cast<double>(path.total[b]) <= kWorthTrying * whole) continue;
    for (const Changes& changes : cures_for(static_cast<Bottleneck>(b), hardware)) {
      std::vector<std::string> settings;
      for (const auto& [key, factor] : changes) {
        const double value = hardware.state().choices.settings.at(key).value * factor;
        settings.push_back(fmt::format("{}={}", key, static_cast<int64_t>(value)));
      }
      if (!hardware.state().choices.is_overridden(changes.front().key))
        all.insert(std::move(settings));
    }
  }
  return all;
}

// As if `--set` had been given these too.
std::unique_ptr<runtime::Backend> changed(const runtime::Workload& workload,
                                          const std::optional<runtime::PlacedGraph>& model,
                                          const std::vector<std::string>& settings) {
  const runtime::NpuTarget& given = *workload.options().npu();
  runtime::NpuTarget target{.tiles = given.tiles,
                            .no_fusion = given.no_fusion,
                            .run = {.timing_only = true, .invocation = given.run.invocation},
                            .assume_sparse = given.assume_sparse};
  if (model) {
    return compile_for_npu(*model, workload.program()->hardware.with(settings), {.target = target});
  }
  target.hardware.settings = settings;
  return load_for_npu({*workload.backend().stored_program(), workload.backend().stages()}, "",
                      target);
}

}  // namespace

Advised advise(const runtime::Workload& workload, const runtime::RunResult& result,
               const CriticalPath& path) {
  const isa::Hardware& hardware = workload.program()->hardware;
  const auto before = static_cast<double>(result.profile->total.cycles + result.cost->host_cycles);
  const std::set<std::vector<std::string>> all = candidates(hardware, path);
  const std::optional<runtime::PlacedGraph> model = workload.timed_model();
  Advised advised;
  for (int64_t done = 0; const std::vector<std::string>& settings : all) {
    try {
      const auto backend = changed(workload, model, settings);
      const int64_t cycles =
          backend->open(runtime::DeviceKind::systemc, {.timing_only = true, .route = result.route})
              ->run({}, {})
              .timeline->cycles;
      advised.tried.push_back(
          {settings, cycles, static_cast<double>(result.profile->total.cycles - cycles) / before,
           sim::estimate_area(backend->npu_program()->hardware, result.cost->technology)
               .total_mm2()});
    } catch (const InputError&) {
      // There is no such hardware, or the program does not allow it.
      advised.needs_model = !model;
    }
    if (workload.options().progress)
      workload.options().progress("trying changes", ++done, std::ssize(all));
  }
  std::ranges::stable_sort(advised.tried, std::greater<>(), &Advice::saved);
  return advised;
}

std::string advice_text(const Advised& advised) {
  std::vector<std::string> sentences;
  if (!advised.tried.empty()) {
    const Advice& best = advised.tried.front();
    sentences.push_back(
        best.saved < kWorthAdvising
            ? fmt::format(
                  "None of the changes that were simulated saves {:.0f}% of the latency alone.",
                  100 * kWorthAdvising)
            : fmt::format(
                  "Of the changes that were simulated, `{}` saves most: {:.0f}% of the latency.",
                  join(best.settings, "` with `"), 100 * best.saved));
  }
  if (advised.needs_model) {
    sentences.emplace_back(
        "A program's hardware is fixed: report on the model to try other sizes.");
  }
  return join(sentences, " ");
}

}  // namespace systola::explore
