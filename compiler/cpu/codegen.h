// From the loop IR to an object file.
#pragma once

#include <span>
#include <string>

#include "compiler/cpu/target.h"
#include "compiler/loops/ir.h"

namespace systola::cpu {

// Each function becomes a `Kernel` of its name. `llvm_text`, if given, gets the optimised LLVM IR.
// Safe from any thread.
std::string generate_object(std::span<const loops::Function* const> functions, const Target& target,
                            std::string* llvm_text = nullptr);

}  // namespace systola::cpu
