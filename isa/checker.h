// Proves that a program is well formed, in bounds and free of races, without running it.
#pragma once

#include "isa/program.h"

namespace systola::isa {

// Throws a ProgramFault that names the first instruction at fault, and for a race the other too.
void check(const Program& program);

}  // namespace systola::isa
