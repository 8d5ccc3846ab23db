/* Runs exported models over files. models.h includes their headers, and defines RUN_MODELS as a
   list of RUN(name, NAME), for models of one input and one output. */
#include <pthread.h>

#include "models.h"

#define THREADS 3
#define GUARD_BYTES 64
#define CHECK(condition)                                \
  if (!(condition)) {                                   \
    fprintf(stderr, "%s: not %s\n", model, #condition); \
    exit(1);                                            \
  }

typedef struct {
  void (*work)(void*, int);
  void* job;
  int part;
} Part;

static void* run_part(void* opaque) {
  const Part* part = opaque;
  part->work(part->job, part->part);
  return NULL;
}

static void parallel_for(void* pool, int count, void (*work)(void*, int), void* job) {
  const char* model = pool;
  pthread_t threads[THREADS];
  Part parts[THREADS];
  CHECK(count <= THREADS);
  for (int i = 0; i < count; ++i) {
    parts[i] = (Part){work, job, i};
    CHECK(pthread_create(&threads[i], NULL, run_part, &parts[i]) == 0);
  }
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

static void transfer(const char* model, const char* file_name, void* bytes, size_t size,
                     int reads) {
  FILE* file = fopen(file_name, reads ? "rb" : "wb");
  CHECK(file != NULL);
  CHECK((reads ? fread(bytes, 1, size, file) : fwrite(bytes, 1, size, file)) == size);
  fclose(file);
}

/* Each workspace is misaligned, full of NaNs, and followed by bytes that must stay as they are. */
#define RUN(name, NAME)                                                                           \
  {                                                                                               \
    static char model[] = #name;                                                                  \
    static NAME##_INPUT_0_TYPE input[NAME##_INPUT_0_COUNT];                                       \
    static NAME##_OUTPUT_0_TYPE outputs[2][NAME##_OUTPUT_0_COUNT];                                \
    const systola_cpu_threads threads = {THREADS, parallel_for, model};                           \
    name##_weights weights;                                                                       \
    CHECK(name##_load(&weights, #name ".weights") == SYSTOLA_CPU_OK);                             \
    transfer(model, #name ".in", input, NAME##_INPUT_0_BYTES, 1);                                 \
    for (int shared = 0; shared < 2; ++shared) {                                                  \
      const size_t size = NAME##_WORKSPACE_BYTES(shared ? THREADS : 1);                           \
      char* memory = memset(malloc(1 + size + GUARD_BYTES), 0xff, 1 + size + GUARD_BYTES);        \
      CHECK(name##_run(&weights, memory + 1, shared ? &threads : NULL, input, outputs[shared]) == \
            SYSTOLA_CPU_OK);                                                                      \
      for (int i = 1; i <= GUARD_BYTES; ++i) CHECK(memory[size + i] == memory[0]);                \
      free(memory);                                                                               \
    }                                                                                             \
    CHECK(memcmp(outputs[0], outputs[1], NAME##_OUTPUT_0_BYTES) == 0);                            \
    transfer(model, #name ".out", outputs[0], NAME##_OUTPUT_0_BYTES, 0);                          \
    name##_free(&weights);                                                                        \
  }

int main(void) {
  RUN_MODELS
  return 0;
}
