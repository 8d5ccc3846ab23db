// A GPU's integers are 32 bits wide, and wider ones cost it several instructions each.
#pragma once

#include "compiler/loops/ir.h"

namespace systola::gpu {

// Whether every index of the function, and every part of one, fits in an int32.
bool fits_32_bits(const loops::Function& function);

}  // namespace systola::gpu
