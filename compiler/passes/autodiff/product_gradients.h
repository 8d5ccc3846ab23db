// The gradients of MatMul and Conv, which are products again.
#pragma once

#include "compiler/passes/autodiff/gradients.h"

namespace systola::passes {

graph::NodeId add_product_gradient(graph::Builder& builder, const graph::Node& product, int input,
                                   const Derivation& at);

}  // namespace systola::passes
