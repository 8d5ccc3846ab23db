// Differentiates a scalar expression.
#pragma once

#include "core/scalar/expr.h"

namespace systola::passes {

// By one input, in float32. Empty where it is zero. `through_roundings` takes roundings and casts
// to integers as the identity.
Expr derivative(const Expr& expr, int input, bool through_roundings);

}  // namespace systola::passes
