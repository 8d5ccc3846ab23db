// Depthwise convolutions: each tap is a vector of data times a vector of weights.
#pragma once

#include "compiler/cpu/schedules.h"

namespace systola::cpu {

void add_depthwise(Schedules& schedules, const loops::Product& product);

}  // namespace systola::cpu
