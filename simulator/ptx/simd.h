// Compiles plain loops over lanes a second time for AVX2 and FMA, and picks by the host. The two
// give the same bits.
#pragma once

#include "simulator/ptx/code.h"

#if defined(__clang__)
#define SYSTOLA_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define SYSTOLA_INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

namespace systola::sim::ptx {

#if defined(__x86_64__)
template <auto kFunction, class Result, class... Args>
[[gnu::target("avx2,fma,bmi,bmi2,popcnt"), gnu::flatten]] Result with_avx2(Args... args) {
  return kFunction(args...);
}
#endif

template <auto kFunction>
auto fastest() {
  return []<class Result, class... Args>(Result (*plain)(Args...)) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2")) {
      return &with_avx2<kFunction, Result, Args...>;
    }
#endif
    return plain;
  }(kFunction);
}

// A table, because a shift by the lane keeps some loops from vectorising.
inline constexpr Row kLaneBit = [] {
  Row bits{};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = Mask{1} << lane;
  return bits;
}();

template <class F>
Mask lanes_where(F holds) {
  Mask lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane) lanes |= kLaneBit[lane] & -Mask{holds(lane)};
  return lanes;
}

template <class F>
void for_lanes(Mask lanes, F visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

}  // namespace systola::sim::ptx
