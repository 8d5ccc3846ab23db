// Puts another model's weights and scales into a compiled program, as a linker puts addresses into
// code. No instruction is added, dropped or moved.
#pragma once

#include <span>

#include "compiler/npu/link/numbers.h"
#include "isa/program/program.h"

namespace systola::npu {

// Takes the tags out of the instructions, and lists where they were.
void take_relocations(isa::Program& program, const Numbers* numbers);

// Those of a program's graphs, one after the other, as its relocations count them.
std::vector<float> numbers_of(std::span<const graph::Graph> graphs);

// The graphs have the structure of those that the program was compiled from, whose numbers were
// `earlier`. Refuses a change that the code cannot take, by its node.
void relink(isa::Program& program, std::span<const isa::Relocation> relocations,
            std::span<const float> earlier, std::span<const graph::Graph> graphs);

}  // namespace systola::npu
