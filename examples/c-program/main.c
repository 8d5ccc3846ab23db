/* Classifies one handwritten digit with a model that was compiled ahead of time. */
#include <stdio.h>
#include <stdlib.h>

#include "digits.h"

/* clang-format off */
static const float image[DIGITS_INPUT_0_COUNT] = {
    0, 2, 12, 15, 16, 16, 10, 0,
    0, 1,  6,  6,  8, 16,  8, 0,
    0, 0,  0,  0,  9, 14,  1, 0,
    0, 0,  5,  9, 16, 13,  6, 0,
    0, 0, 10, 16, 14,  9,  4, 0,
    0, 0,  1, 15,  5,  0,  0, 0,
    0, 0,  7, 15,  0,  0,  0, 0,
    0, 0, 13,  9,  0,  0,  0, 0};
/* clang-format on */

int main(int argc, char** argv) {
  static char workspace[DIGITS_WORKSPACE_BYTES(1)];
  float scores[DIGITS_OUTPUT_0_COUNT];
  digits_weights weights;

  const char* path = argc > 1 ? argv[1] : "digits.weights";
  systola_cpu_status status = digits_load(&weights, path);
  if (status == SYSTOLA_CPU_OK) status = digits_run(&weights, workspace, NULL, image, scores);
  digits_free(&weights);
  if (status != SYSTOLA_CPU_OK) {
    fprintf(stderr, "%s: failed with systola_cpu_status %d\n", path, (int)status);
    return EXIT_FAILURE;
  }

  size_t best = 0;
  for (size_t i = 1; i < DIGITS_OUTPUT_0_COUNT; ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  printf("digit %zu\n", best);
  return EXIT_SUCCESS;
}
