// The transformations of a loop nest. None changes what it computes, except that the terms of a
// reduction may be combined in another order. An illegal one is an InternalError.
#pragma once

#include <vector>

#include "compiler/loops/nest.h"

namespace systola::loops {

// What happens when the factor does not divide the extent.
enum class Tail : uint8_t {
  shorten,  // the inner loop's extent varies, so it stays serial
  guard,    // it runs in full and skips the extra points; no extent may depend on the loop
  // The last two keep the inner extent constant by copying the code, and need a constant extent.
  peel,     // the last iteration is shorter
  balance,  // the iterations differ by one at most, and may all be shorter than the factor
};

struct SplitLoops {
  Var outer;
  Var inner;
};

SplitLoops split(Nest& nest, Var var, int64_t factor, Tail tail);
// Puts these loops, in this order, in the places that they hold among the others.
void reorder(Nest& nest, const std::vector<Var>& order);
// Moves a loop to just inside another.
void move_inside(Nest& nest, Var var, Var outer);
// Makes one loop of adjacent ones that are alike in reducing. Of none, it makes an outermost loop
// that runs once.
Var fuse(Nest& nest, const std::vector<Var>& vars);
void unroll(Nest& nest, Var var);
// Unrolls a loop that reduces, so that its iterations do not wait for one another.
void spread(Nest& nest, Var var);
// The innermost loop.
void vectorize(Nest& nest, Var var);
// The outermost loop, which does not reduce.
void parallelize(Nest& nest, Var var);
// The loop just inside the parallel one, which does not reduce.
void bind_to_threads(Nest& nest, Var var);

}  // namespace systola::loops
