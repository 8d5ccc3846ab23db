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

void print_report(const Report& report);
// A table of the host's stages. Transfers are known only once the NPU's stages are compiled.
void print_host_stages(const runtime::HostWork& host, bool with_transfers);
std::string report_json(const Report& report);
std::string comparison_json(const explore::Comparison& comparison);

// "edge16: 16x16 array, ..."
std::string hardware_text(const isa::Hardware& hardware);

}  // namespace systola::cli
