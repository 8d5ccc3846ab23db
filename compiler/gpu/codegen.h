// From the loop IR to PTX.
#pragma once

#include <span>
#include <string>

#include "compiler/loops/ir.h"

namespace systola::gpu {

// The newest architecture that LLVM knows whose code runs on this one.
int supported_arch(int arch);

// Each function becomes an entry of its name, as program.h describes. `llvm_text`, if given, gets
// the optimised LLVM IR.
std::string generate_ptx(std::span<const loops::Function> functions, int arch,
                         std::string* llvm_text = nullptr);

}  // namespace systola::gpu
