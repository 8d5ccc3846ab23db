// Winograd's method for 3x3 convolutions. A square of t x t outputs takes (t + 2)^2 products for
// each pair of channels instead of 9 t^2, between transforms of the data and of the result. This
// chooses t, and cuts a large image into bands for winograd_kernels.h.
#pragma once

#include "compiler/cpu/chooser.h"

namespace systola::cpu {

// The sides of the tiles of outputs that the product may take, the likely quickest first. 0 stands
// for the direct method.
Dims winograd_tiles(const Schedules& schedules, const loops::Product& product);
void add_winograd(Schedules& schedules, const loops::Product& product, int tile,
                  const Chooser& chooser);

}  // namespace systola::cpu
