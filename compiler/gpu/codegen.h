// From the loop IR to a target's module of kernels.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "compiler/gpu/target.h"
#include "compiler/loops/ir.h"

namespace systola::gpu {

// The newest of NVIDIA's architectures that LLVM knows whose code runs on this one.
int supported_arch(int arch);

// Each function becomes a kernel of its name, as program.h describes. The observer may be empty.
std::string generate_module(
    std::span<const loops::Function> functions, const Target& target,
    const std::function<void(std::string_view stage, std::string_view ending, const std::string&)>&
        observer);

}  // namespace systola::gpu
