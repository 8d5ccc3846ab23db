// Lets kernels leave out what lies beyond an output's length, which an argument register gives.
// It follows each output's need back through the kernels, with the halos of their windows.
#pragma once

#include <span>

#include "compiler/graph/length_outputs.h"
#include "compiler/npu/kernel.h"
#include "compiler/npu/target.h"

namespace systola::npu {

// `lengths` are as in CompileOptions.
void cut_to_lengths(const Target& target, std::span<const std::vector<graph::LengthOutput>> lengths,
                    KernelList& list);

// The register's value for a length, of an output that has this room.
int64_t argument_for(const isa::Argument& argument, int64_t length, int64_t room);

}  // namespace systola::npu
