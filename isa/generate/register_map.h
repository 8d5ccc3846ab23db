// The control registers, as a Markdown page.
#pragma once

#include <string>

#include "isa/hardware.h"

namespace systola::isa {

std::string register_map(const Hardware& hardware);

}  // namespace systola::isa
