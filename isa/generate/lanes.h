// Generates the vector lanes' datapath from the ISA's expressions.
#pragma once

#include <vector>

#include "isa/generate/design.h"

namespace systola::isa {

// Their paths start with "generated/".
std::vector<SourceFile> lane_sources(const Hardware& hardware);

}  // namespace systola::isa
