// The table of kernels that `systola run` prints for a device that launches them.
#include <algorithm>

#include "cli/report.h"
#include "cli/terminal.h"
#include "core/text.h"

namespace systola::cli {
namespace {

std::string rate_text(double amount, double seconds) {
  return amount > 0 && seconds > 0 ? fmt::format("{:.1f}", amount / seconds / 1e9) : "-";
}

}  // namespace

std::vector<TimedLaunch> timed_launches(const runtime::KernelFacts& facts,
                                        const runtime::RunResult& result) {
  std::vector<TimedLaunch> launches;
  for (const loops::Plan* plan : facts.plans) {
    for (const loops::Launch& launch : plan->launches) {
      launches.push_back({launch, result.launch_seconds.at(launches.size())});
    }
  }
  return launches;
}

std::vector<std::string> interpreted_nodes(const runtime::KernelFacts& facts) {
  std::vector<std::string> names;
  for (const loops::Plan* plan : facts.plans) {
    for (const loops::Launch& launch : plan->launches) {
      if (launch.external && std::ranges::count(names, launch.name) == 0)
        names.push_back(launch.name);
    }
  }
  return names;
}

void print_kernels(const std::vector<TimedLaunch>& launches) {
  std::vector<std::vector<std::string>> rows{
      {"kernel", "kind", "MACs", "microseconds", "share", "GFLOP/s", "executed", "GB/s"}};
  double total_seconds = 0;
  for (const TimedLaunch& timed : launches) total_seconds += timed.seconds;
  for (const auto& [launch, seconds] : launches) {
    rows.push_back({short_name(launch.name), launch.kind, with_commas(launch.model_macs),
                    fmt::format("{:.1f}", seconds * 1e6),
                    total_seconds > 0 ? percent(seconds / total_seconds) : "-",
                    rate_text(2 * static_cast<double>(launch.model_macs), seconds),
                    rate_text(2 * static_cast<double>(launch.executed_macs), seconds),
                    rate_text(static_cast<double>(launch.bytes), seconds)});
  }
  print_table(rows, 2);
}

}  // namespace systola::cli
