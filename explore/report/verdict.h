// Puts a critical path into words: what limits the design, and what to change.
#pragma once

#include <string>

#include "explore/report/critical_path.h"

namespace systola::explore {

struct Verdict {
  std::string finding;
  std::string advice;  // configuration keys stand in backquotes
};

// "DRAM bandwidth"
std::string_view name_of(Bottleneck bottleneck);
Verdict verdict_of(const isa::Program& program, const sim::Profile& profile,
                   const CriticalPath& path);

}  // namespace systola::explore
