// What each ReduceOp does to two numbers. Every element type is combined as one of three wide
// types and then narrowed, which wraps integers just as narrow arithmetic would.
#pragma once

#include <algorithm>
#include <cmath>

#include "compiler/graph/graph.h"

namespace systola::graph::kernels {

// Calls `f(T{})` with the wide type that holds every value of `type`.
template <class F>
Tensor with_wide_type(DType type, F&& f) {
  if (is_float(type)) return f(double{});
  return type == DType::u64 ? f(uint64_t{}) : f(int64_t{});
}

// `running[i] = op(running[i], terms[i])`. A maximum or minimum passes NaN on.
template <class T>
void combine(ReduceOp op, T* running, const T* terms, int64_t count) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto each = [&](auto f) {
    for (int64_t i = 0; i < count; ++i) running[i] = static_cast<T>(f(running[i], terms[i]));
  };
  switch (op) {
    case ReduceOp::sum: return each([](Wrapping a, Wrapping b) { return a + b; });
    case ReduceOp::product: return each([](Wrapping a, Wrapping b) { return a * b; });
    case ReduceOp::max: return each([](T a, T b) { return std::isnan(b) ? b : std::max(a, b); });
    case ReduceOp::min: return each([](T a, T b) { return std::isnan(b) ? b : std::min(a, b); });
  }
}

}  // namespace systola::graph::kernels
