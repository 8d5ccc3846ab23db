// Integer helpers for sizes, addresses and cycles.
#pragma once

#include <cstdint>

#include "core/error.h"

namespace systola {

// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

constexpr int64_t round_up(int64_t a, int64_t multiple) {
  return ceil_div(a, multiple) * multiple;
}

// These refuse, rather than wrap, when users' sizes overflow.
inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) refuse("{} x {} does not fit in 64 bits", a, b);
  return result;
}

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) refuse("{} + {} does not fit in 64 bits", a, b);
  return result;
}

}  // namespace systola
