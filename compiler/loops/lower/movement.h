// The kernels that combine no elements: Maps, copies, Gather and Scatter.
#pragma once

#include "compiler/loops/back_end.h"

namespace systola::loops {

// The last loop that does not reduce, if there is one.
std::optional<Var> last_point_loop(const Nest& nest);

void add_elementwise(BackEnd& back_end, const graph::Node& node, const char* kind, Elementwise map);
// An operand of a MatMul, repeated over all the batch axes of its result.
Value in_batches(const Value& value, const Dims& result);
// A new dense value, converted as by `cast_elements`.
Value add_copy(BackEnd& back_end, const graph::Node& node, const Value& source, DType to);
// The value itself if it is dense.
Value make_dense(BackEnd& back_end, const graph::Node& node, const Value& value);
// A constant float32 value as float16, if the back end stores weights so. One that float16 would
// spoil stays as it is, with a warning.
Value stored_weights(BackEnd& back_end, const graph::Node& node, const Value& value);

// Each element of `target` is `expr` of the source's element `before` earlier, or of `fill`.
struct Padding {
  Dims before;
  double fill = 0;
  Expr expr;
};
void add_pad(BackEnd& back_end, const graph::Node& node, const Value& source,
             const Padding& padding, const Value& target);

// An input of the graph as its node's type. Fails on an integer that this would change.
Value add_narrowing(BackEnd& back_end, const graph::Node& node, const std::string& name,
                    const Value& source);

void add_gather(BackEnd& back_end, const graph::Node& node, Value data, const Value& indices,
                const Value& result);
void add_scatter(BackEnd& back_end, const graph::Node& node, std::span<const Value> operands,
                 const Value& result);

// Writes into the state, and gives it.
Value add_cache(BackEnd& back_end, const graph::Node& node, std::span<const Value> operands);

}  // namespace systola::loops
