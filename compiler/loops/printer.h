// The loop IR as text. It leaves nothing out, so functions with one text do the same.
#pragma once

#include <string>

#include "compiler/loops/ir.h"

namespace systola::loops {

std::string to_text(const Function& function);

}  // namespace systola::loops
