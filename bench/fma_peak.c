// Prints the most GFLOP/s that one core reaches on float32 multiply-adds between registers.
// Build it with -O2 -march=native -ffp-contract=fast.
#include <stdio.h>
#include <time.h>

// Enough independent sums to cover the latency of every multiplier, and few enough for registers.
#if defined(__AVX512F__)
enum { kLanes = 16, kSums = 24 };
#elif defined(__AVX__)
enum { kLanes = 8, kSums = 12 };
#elif defined(__aarch64__)
enum { kLanes = 4, kSums = 24 };
#else
enum { kLanes = 4, kSums = 12 };
#endif
enum { kSteps = 4000000, kTrials = 25 };

typedef float Vector __attribute__((vector_size(kLanes * sizeof(float))));

// The compiler may neither know the operands nor drop the results.
static volatile Vector opaque;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double trial(void) {
  Vector sums[kSums];
  const double start = now();
  const Vector factor = opaque + 0.5F;
#pragma GCC unroll 24
  for (int i = 0; i < kSums; ++i) sums[i] = opaque + (float)i;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (int i = 0; i < kSums; ++i) sums[i] = sums[i] * factor + factor;
  }
#pragma GCC unroll 24
  for (int i = 0; i < kSums; ++i) opaque = sums[i] * 0;
  return 2e-9 * kLanes * kSums * kSteps / (now() - start);
}

int main(void) {
  double best = 0;
  for (int i = 0; i < kTrials; ++i) {
    const double rate = trial();
    if (rate > best) best = rate;
  }
  printf("%f\n", best);
  return 0;
}
