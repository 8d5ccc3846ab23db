// Reads a PTX file: its header, and the statements of each kernel.
#pragma once

#include <string_view>

#include "simulator/ptx/code.h"

namespace systola::sim::ptx {

// A refusal names the line.
Module parse(std::string_view text);

}  // namespace systola::sim::ptx
