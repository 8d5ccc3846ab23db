// A product of bytes in AMX's matrix registers. The vector unit then adds the zero points' terms
// and runs the epilogue, on sums that wait in the first cache.
#pragma once

#include "compiler/cpu/products/gemm.h"

namespace systola::cpu {

// Whether its tiles would be at least a quarter full.
bool suits_tiles(const Target& target, const loops::Product& product);
// Its group is `kByteGroup`, and its data unsigned.
void add_tiled_product(Schedules& schedules, Gemm gemm, const Chooser& chooser);

}  // namespace systola::cpu
