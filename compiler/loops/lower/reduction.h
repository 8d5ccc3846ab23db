// The kernels that combine elements: Reduce, and products as plain loops.
#pragma once

#include "compiler/loops/back_end.h"

namespace systola::loops {

// Of inputs 0 and 1.
Expr combination(graph::ReduceOp op, DType type);

// Makes the nest reduce `term` as the node does, over `terms` of them. The result, of the node's
// type, is ready after what this puts in `finish`. `largest` is as for `sum_in_lanes`.
Access reduce_in(Nest& nest, const graph::Node& node, const Access& term, int64_t terms,
                 const std::optional<Access>& largest = {});

void add_reduce(BackEnd& back_end, const graph::Node& node, const Value& input,
                const Elementwise& epilogue);

// Adds the bias to a product's sum, and runs its epilogue.
Block finish_product(KernelBuilder& kernel, Nest& nest, const Product& product,
                     std::span<const Index> position, const Access& sum);
// A loop for each axis of the result, and then the window and the channels.
void product_in(KernelBuilder& kernel, Nest& nest, const Product& product);
// Those loops, as the back end schedules any others. It takes every product, but reuses no load.
void add_plain_product(BackEnd& back_end, const Product& product, const char* kind);

}  // namespace systola::loops
