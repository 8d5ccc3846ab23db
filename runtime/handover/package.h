// The package that `systola export-rtl` hands over: the RTL, its manuals and its C driver, and for
// a program all that tests it. rtl/handover/ holds the files that are only copied.
#pragma once

#include <filesystem>
#include <vector>

#include "isa/generate/design.h"
#include "runtime/workload.h"

namespace systola::runtime {

using Package = std::vector<isa::SourceFile>;

// The ISA manual and the C header alone, which exist even for hardware that has no RTL.
Package isa_package(const isa::Hardware& hardware);
Package hardware_package(const isa::Hardware& hardware);
// The same for the workload's hardware, with its program, its samples and the testbench.
Package program_package(Workload& workload);

// Replaces only the files of an earlier package, and none that the user has edited.
void write_package(const Package& package, const std::filesystem::path& folder,
                   const Notify& notify);

}  // namespace systola::runtime
