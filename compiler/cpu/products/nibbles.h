// A few rows times 4-bit weights, which stay packed: reading them is all that such a product costs.
#pragma once

#include "compiler/cpu/schedules.h"

namespace systola::cpu {

bool suits_nibbles(const loops::Product& product);
void add_nibble_product(Schedules& schedules, const loops::Product& product);

}  // namespace systola::cpu
