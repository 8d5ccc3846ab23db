// The report of a generation: each token's cycles against what DRAM allows.
#pragma once

#include <string>

#include "runtime/generate/prepare.h"

namespace systola::explore {

// One HTML file. The device counts cycles.
std::string generation_report(const std::string& name, const runtime::OpenDecoder& open,
                              const runtime::Generation& generation,
                              const runtime::Options& options);

}  // namespace systola::explore
