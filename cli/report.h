// A run's figures, as text for people and as JSON for scripts.
#pragma once

#include <optional>
#include <string>

#include "explore/compare.h"
#include "runtime/run.h"
#include "runtime/summaries.h"

namespace systola::cli {

struct Report {
  const runtime::Workload& workload;
  const runtime::RunResult& result;
  std::optional<runtime::Accuracy> accuracy;
  std::vector<runtime::TensorSummary> summaries;
};

struct TimedLaunch {
  const loops::Launch& launch;
  double seconds = 0;
};
std::vector<TimedLaunch> timed_launches(const runtime::KernelFacts& facts,
                                        const runtime::RunResult& result);
// Those that have no generated code.
std::vector<std::string> interpreted_nodes(const runtime::KernelFacts& facts);
void print_kernels(const std::vector<TimedLaunch>& launches);

void print_report(const Report& report);
// A table of the host's stages. Transfers are known only once the NPU's stages are compiled.
void print_host_stages(const runtime::HostWork& host, bool with_transfers);
std::string report_json(const Report& report);
std::string comparison_json(const explore::Comparison& comparison);

// "edge16: 16x16 array, ..."
std::string hardware_text(const isa::Hardware& hardware);
inline const char* timing_text(const explore::Latency& latency) {
  return latency.simulated ? "simulated" : "measured";
}
std::string arithmetic_text(bool quantized, bool float16);
std::string memory_text(const std::vector<const loops::Plan*>& plans);

}  // namespace systola::cli
