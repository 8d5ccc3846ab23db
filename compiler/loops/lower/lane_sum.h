// The sum of core/scalar/lane_sum.h as statements of a nest, to the bit.
#pragma once

#include "compiler/loops/nest.h"

namespace systola::loops {

// Sets the nest's `update` and `finish`, and gives the float32 that then holds the sum of `terms`
// terms. It is far quicker with what `largest_in_lanes` has found of the same terms.
Access sum_in_lanes(Nest& nest, const Access& term, int32_t zero_point, int64_t terms,
                    const std::optional<Access>& largest = {});
// Makes a nest of its own write the greatest magnitude to a float32.
void largest_in_lanes(Nest& nest, const Access& term, const Access& largest);

}  // namespace systola::loops
