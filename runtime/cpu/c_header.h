// The C header of an exported CPU program: its interface, its launch table and its run loop.
#pragma once

#include <string>

#include "compiler/cpu/compile.h"

namespace systola::runtime {

// `name` and the launches' symbols are C identifiers. `mark` tells one export from another.
std::string c_header(const loops::Plan& plan, const cpu::Target& target, const std::string& name,
                     const std::string& mark);
// What that header expects before the weights in their file.
std::string weights_prefix(const std::string& mark);

}  // namespace systola::runtime
