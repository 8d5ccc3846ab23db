// Generates systola_isa_pkg: a configuration's parameters, instruction fields, decoding and
// registers, for the hand-written SystemVerilog.
#pragma once

#include <string>

#include "isa/hardware.h"

namespace systola::isa {

// Refuses hardware that cannot be built: a bus wider than AXI's, or than an instruction.
std::string systemverilog_package(const Hardware& hardware);

// A fingerprint of the parameters, the encodings and the instructions. Prose, the configuration's
// name and run-time values do not count.
uint64_t hardware_id(const Hardware& hardware);

// "scale_add" as "ScaleAdd".
std::string camel_case(std::string_view name);

}  // namespace systola::isa
