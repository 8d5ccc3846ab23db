// The functional model: what a program computes, with no notion of time.
#pragma once

#include "core/progress.h"
#include "isa/program.h"
#include "simulator/memory/dram.h"

namespace systola::sim {

// Runs the instructions in program order. The program must have passed `isa::check`.
void run_functional(const isa::Program& program, Dram& dram, const Progress& progress = {});

}  // namespace systola::sim
