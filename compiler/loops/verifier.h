// Checks the rules that ir.h states.
#pragma once

#include "compiler/loops/ir.h"

namespace systola::loops {

// Throws an InternalError that names the function and the rule.
void verify(const Function& function);

}  // namespace systola::loops
