// Works out what each instruction must wait for, over a whole program.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "isa/program/program.h"

namespace systola::npu {

// For each engine, how many of its instructions must have completed.
using Needs = std::array<int32_t, isa::kEngineCount>;

// With these, instructions that overlap do just what they would do one at a time, in this order,
// and no two engines are ever at the same port of a bank.
std::vector<Needs> find_dependencies(const isa::Hardware& hardware,
                                     std::span<const isa::Instruction> instructions,
                                     std::span<const isa::Argument> arguments = {});

}  // namespace systola::npu
