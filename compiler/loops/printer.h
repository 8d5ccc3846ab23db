// The loop IR as text. It leaves nothing out, so functions with one text do the same.
#pragma once

#include <span>
#include <string>

#include "compiler/loops/ir.h"

namespace systola::loops {

std::string to_text(const Function& function);
std::string to_text(std::span<const Function> functions);

}  // namespace systola::loops
