// Elementary functions of float32 as straight-line code, without the C library.
#pragma once

#include "compiler/loops/llvm/number.h"

namespace systola::loops::elementary {

// Within 3 units in the last place, except that a result below 1.7e-38 is 0: subnormal numbers are
// slow on many processors, and a masked softmax would make them by the row.
Number exp(const Number& x);
// Within 3 units in the last place.
Number log(const Number& x);
// Within 4.
Number erf(const Number& x);
Number tanh(const Number& x);

// These compute in float64, and are within 1 unit in the last place over the whole range.
Number sin(const Number& x);
Number cos(const Number& x);
Number pow(const Number& x, const Number& y);

}  // namespace systola::loops::elementary
