// PTX gives every value a register of its own, and their rows would overflow the host's caches.
// This lets short-lived values share rows.
#pragma once

#include "simulator/ptx/code.h"

namespace systola::sim::ptx {

// A temporary is written, without a guard, before it is read, and is named between two labels only.
// It needs no poison either. Renumbers all rows, and sets `poisoned_rows`.
void share_temporaries(Kernel& kernel);

}  // namespace systola::sim::ptx
