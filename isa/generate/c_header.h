// Generates systola_hardware.h: one configuration's id, registers, parameters and encodings, for C.
#pragma once

#include <string>

#include "isa/hardware.h"

namespace systola::isa {

std::string c_header(const Hardware& hardware);

}  // namespace systola::isa
