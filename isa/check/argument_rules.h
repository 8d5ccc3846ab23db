// The rules that make an instruction safe for every value of the program's arguments.
#pragma once

#include <vector>

#include "isa/footprint.h"
#include "isa/program/program.h"

namespace systola::isa {

// Refuses ranges that no register holds, and entry points that do not divide the code.
void check_interface(const Program& program);

// Refuses affines that the instruction cannot have, and widens its footprint to all that any
// arguments let it touch. A count that is cut down touches no more, and a skipped instruction still
// keeps its place in every order, so only a moving address adds anything.
void cover_arguments(const Program& program, Instruction instruction,
                     std::vector<Access>& accesses);

}  // namespace systola::isa
