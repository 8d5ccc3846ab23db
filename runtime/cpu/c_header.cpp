#include "runtime/cpu/c_header.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/loops/ir.h"
#include "core/arithmetic.h"
#include "core/text.h"
#include "runtime/handover/text.h"

namespace systola::runtime {
namespace {

using loops::kAlignmentBytes;

constexpr std::string_view kWeightsFormat = "systola weights 1\n";

// Headers from different versions meet in one program, so the shared part may never change.
constexpr std::string_view kTemplate =
    R"C(/* The model @name@, compiled by Systola. Link with @name@.o and libm. */
#ifndef SYSTOLA_MODEL_@name@_H
#define SYSTOLA_MODEL_@name@_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* All models share these. */
#ifndef SYSTOLA_CPU_TYPES
#define SYSTOLA_CPU_TYPES

typedef enum {
  SYSTOLA_CPU_OK = 0,
  SYSTOLA_CPU_CANNOT_READ = 1,
  SYSTOLA_CPU_NO_MEMORY = 2,
  SYSTOLA_CPU_WRONG_WEIGHTS = 3, /* of another export, cut short or damaged */
  SYSTOLA_CPU_BAD_ARGUMENT = 4,
  SYSTOLA_CPU_BAD_INDEX = 5 /* the inputs led to an index, or a quantised value, out of range */
} systola_cpu_status;

/* parallel_for calls work(job, part) once for each part from 0 to parts - 1, in any order and on
   any threads, and returns when all have ended. parts is at most count. */
typedef struct {
  int count;
  void (*parallel_for)(void *pool, int parts, void (*work)(void *job, int part), void *job);
  void *pool;
} systola_cpu_threads;

#endif

#define @NAME@_TRIPLE @triple@
#define @NAME@_CPU @cpu@
#define @NAME@_WEIGHTS_BYTES ((size_t)@weights_bytes@)
#define @NAME@_WORKSPACE_BYTES(threads) ((size_t)@shared_bytes@ + (size_t)(threads) * @thread_bytes@)

/* Tensors are dense and row-major. A float16 is its bits, and a bool is a byte of 0 or 1. */
@ports@
/* Runs only read them, so any number may share them. */
typedef struct {
  const char *data;
  void *allocation;
} @name@_weights;

/* Reads @name@.weights into memory from malloc. */
static inline systola_cpu_status @name@_load(@name@_weights *weights, const char *path);
/* Uses that file's bytes where they lie, which must be at a multiple of @alignment@. */
static inline systola_cpu_status @name@_borrow(
    @name@_weights *weights, const void *bytes, size_t size);
static inline void @name@_free(@name@_weights *weights);

/* One inference. threads may be NULL, which counts as 1. The workspace has
   @NAME@_WORKSPACE_BYTES(count) bytes of any contents and alignment, and serves one run at a time.
   An output overlaps no other tensor. */
static inline systola_cpu_status @name@_run(
    const @name@_weights *weights, void *workspace, const systola_cpu_threads *threads@parameters@);
/* After SYSTOLA_CPU_BAD_INDEX: a text that names the node, and the index if any. */
static inline const char *@name@_fault(const void *workspace) { return (const char *)workspace; }

/* The rest is no interface. */

static inline char *@name@_align_(void *memory) {
  return (char *)memory + (0 - (uintptr_t)memory) % @alignment@;
}

static inline systola_cpu_status @name@_borrow(
    @name@_weights *weights, const void *bytes, size_t size) {
  static const char prefix[] = @prefix@;
  uint64_t sum = 0, sums = 0;
  size_t i;
  weights->data = NULL;
  weights->allocation = NULL;
  if (bytes == NULL || (uintptr_t)bytes % @alignment@ != 0) return SYSTOLA_CPU_BAD_ARGUMENT;
  if (size != @NAME@_WEIGHTS_BYTES || memcmp(bytes, prefix, sizeof prefix - 1) != 0) {
    return SYSTOLA_CPU_WRONG_WEIGHTS;
  }
  for (i = sizeof prefix - 1; i < size; ++i) sums += sum += ((const unsigned char *)bytes)[i];
  if (sums != UINT64_C(@checksum@)) return SYSTOLA_CPU_WRONG_WEIGHTS;
  weights->data = (const char *)bytes + (sizeof prefix - 1);
  return SYSTOLA_CPU_OK;
}

static inline systola_cpu_status @name@_load(@name@_weights *weights, const char *path) {
  systola_cpu_status status = SYSTOLA_CPU_NO_MEMORY;
  FILE *file = fopen(path, "rb");
  void *allocation;
  weights->data = NULL;
  weights->allocation = NULL;
  if (file == NULL) return SYSTOLA_CPU_CANNOT_READ;
  allocation = malloc(@NAME@_WEIGHTS_BYTES + @alignment@);
  if (allocation != NULL) {
    /* The extra byte finds a file that is too long. */
    char *bytes = @name@_align_(allocation);
    size_t size = fread(bytes, 1, @NAME@_WEIGHTS_BYTES + 1, file);
    status = ferror(file) ? SYSTOLA_CPU_CANNOT_READ : @name@_borrow(weights, bytes, size);
  }
  fclose(file);
  if (status == SYSTOLA_CPU_OK) {
    weights->allocation = allocation;
  } else {
    free(allocation);
  }
  return status;
}

static inline void @name@_free(@name@_weights *weights) {
  free(weights->allocation);
  weights->data = NULL;
  weights->allocation = NULL;
}

typedef int32_t @name@_kernel_(void *const *arguments, int64_t first, int64_t last, void *scratch);
@kernels@
typedef struct {
  @name@_kernel_ *kernel;
  int64_t tasks;
  int arguments;
  const char *fault_before, *fault_after;
} @name@_launch_;

typedef struct {
  const @name@_launch_ *launch;
  int parts;
  char *blocks; /* one for each part: its kernel's result, and then its scratch */
  void *arguments[@most_arguments@];
} @name@_job_;

static inline void @name@_work_(void *opaque, int part) {
  const @name@_job_ *job = (const @name@_job_ *)opaque;
  const int64_t tasks = job->launch->tasks;
  char *block = job->blocks + (size_t)part * @thread_bytes@;
  block[0] = (char)job->launch->kernel(job->arguments, tasks * part / job->parts,
                                       tasks * (part + 1) / job->parts, block + @alignment@);
}

static inline systola_cpu_status @name@_run(
    const @name@_weights *weights, void *workspace, const systola_cpu_threads *threads@parameters@) {
  static const @name@_launch_ launches[] = {
@launches@      {NULL, 0, 0, NULL, NULL}};
  /* The launches' arguments, end to end. */
  static const struct {
    int region;
    size_t offset;
  } addresses[] = {
@addresses@      {0, 0}};
  const int count = threads == NULL ? 1 : threads->count;
  const void *regions[] = {NULL, NULL@regions@};
  @name@_job_ job;
  size_t next = 0;
  int i;
  if (weights == NULL || weights->data == NULL || workspace == NULL || count < 1 ||
      (count > 1 && threads->parallel_for == NULL)) {
    return SYSTOLA_CPU_BAD_ARGUMENT;
  }
  /* The workspace holds a fault's text, the arena and the blocks. */
  regions[0] = weights->data;
  regions[1] = @name@_align_((char *)workspace + @fault_bytes@);
  job.blocks = (char *)(uintptr_t)regions[1] + @arena_bytes@;
  for (job.launch = launches; job.launch->kernel != NULL; ++job.launch) {
    for (i = 0; i < job.launch->arguments; ++i, ++next) {
      job.arguments[i] = (void *)((uintptr_t)regions[addresses[next].region] + addresses[next].offset);
    }
    job.parts = job.launch->tasks < count ? (int)job.launch->tasks : count;
    if (job.parts == 1) @name@_work_(&job, 0);
    if (job.parts > 1) threads->parallel_for(threads->pool, job.parts, @name@_work_, &job);
    for (i = 0; i < job.parts; ++i) {
      const char *block = job.blocks + (size_t)i * @thread_bytes@;
      int64_t index;
      if (block[0] == 0) continue;
      memcpy(&index, block + @alignment@, sizeof index);
      snprintf((char *)workspace, @fault_bytes@, job.launch->fault_after[0] ? "%s%lld%s" : "%s",
               job.launch->fault_before, (long long)index, job.launch->fault_after);
      return SYSTOLA_CPU_BAD_INDEX;
    }
  }
  return SYSTOLA_CPU_OK;
}

#ifdef __cplusplus
}
#endif

#endif
)C";

using Fields = std::map<std::string, std::string>;

// One pass, so that an @ in a user's text stays as it is.
std::string fill_template(const Fields& fields) {
  std::string text;
  size_t done = 0;
  for (size_t open = 0; (open = kTemplate.find('@', done)) != std::string_view::npos;) {
    const size_t close = kTemplate.find('@', open + 1);
    text += kTemplate.substr(done, open - done);
    text += fields.at(std::string(kTemplate.substr(open + 1, close - open - 1)));
    done = close + 1;
  }
  return text.append(kTemplate.substr(done));
}

std::string upper_case(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

std::string c_type(DType type) {
  switch (type) {
    case DType::f32: return "float";
    case DType::f64: return "double";
    case DType::f16: return "uint16_t";
    case DType::boolean: return "uint8_t";
    default: return fmt::format("{}_t", name_of(type));
  }
}

std::string port_macros(const std::string& prefix, const loops::PlanPort& port) {
  std::vector<std::string> sizes;
  for (const int64_t size : port.type.shape) sizes.push_back(std::to_string(size));
  return fmt::format(
      "#define {0}_NAME {1}\n#define {0}_TYPE {2}\n#define {0}_RANK {3}\n#define {0}_SHAPE "
      "{{{4}}}\n"
      "#define {0}_COUNT ((size_t){5})\n#define {0}_BYTES ((size_t){6})\n",
      prefix, c_string(port.name), c_type(port.type.dtype), port.type.rank(),
      sizes.empty() ? "1" : join(sizes), port.type.count(), port.type.size_bytes());
}

void add_ports(Fields& fields, std::span<const loops::PlanPort> ports, const std::string& kind) {
  const std::string prefix = fields["NAME"] + "_" + upper_case(kind);
  fields["ports"] += fmt::format("#define {}S {}\n", prefix, ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    fields["ports"] += port_macros(fmt::format("{}_{}", prefix, i), ports[i]);
    fields["parameters"] += fmt::format(",\n    {}{} *{}_{}", kind == "input" ? "const " : "",
                                        c_type(ports[i].type.dtype), kind, i);
    fields["regions"] += fmt::format(", {}_{}", kind, i);
  }
}

// Its place in the template's `regions`.
int64_t region_of(const loops::Address& address, const loops::Plan& plan) {
  switch (address.region) {
    case loops::Region::weights: return 0;
    case loops::Region::arena: return 1;
    case loops::Region::input: return 2 + address.port;
    default: return 2 + std::ssize(plan.inputs) + address.port;
  }
}

void add_launches(Fields& fields, const loops::Plan& plan) {
  std::set<std::string> declared;
  size_t most_arguments = 1;
  for (const loops::Launch& launch : plan.launches) {
    if (declared.insert(launch.symbol).second) {
      fields["kernels"] += fmt::format("{}_kernel_ {};\n", fields["name"], launch.symbol);
    }
    fields["launches"] += fmt::format("      {{{}, {}, {}, {}, {}}},\n", launch.symbol,
                                      launch.tasks, launch.arguments.size(),
                                      c_string(launch.fault_before), c_string(launch.fault_after));
    std::string line = "     ";
    for (const loops::Address& address : launch.arguments) {
      line += fmt::format(" {{{}, {}}},", region_of(address, plan), address.offset_bytes);
    }
    fields["addresses"] += line + "\n";
    most_arguments = std::max(most_arguments, launch.arguments.size());
  }
  fields["most_arguments"] = std::to_string(most_arguments);
}

void add_workspace(Fields& fields, const loops::Plan& plan) {
  constexpr int64_t kIndexTextBytes = 21;  // an int64 and a null
  int64_t fault_bytes = kIndexTextBytes;
  for (const loops::Launch& launch : plan.launches) {
    fault_bytes = std::max(fault_bytes,
                           std::ssize(launch.fault_before + launch.fault_after) + kIndexTextBytes);
  }
  const int64_t arena_bytes = round_up(plan.arena_bytes, kAlignmentBytes);
  const int64_t scratch_bytes =
      round_up(std::max(plan.scratch_bytes, kAlignmentBytes), kAlignmentBytes);
  fields["fault_bytes"] = std::to_string(fault_bytes);
  fields["arena_bytes"] = std::to_string(arena_bytes);
  fields["shared_bytes"] = std::to_string(fault_bytes + kAlignmentBytes + arena_bytes);
  fields["thread_bytes"] = std::to_string(kAlignmentBytes + scratch_bytes);
}

// Fletcher's, as the template computes it.
uint64_t checksum_of(const Tensor& weights) {
  uint64_t sum = 0;
  uint64_t sums = 0;
  for (const std::byte byte : std::span(weights.data(), weights.size_bytes())) {
    sum += std::to_integer<uint64_t>(byte);
    sums += sum;
  }
  return sums;
}

}  // namespace

std::string weights_prefix(const std::string& mark) {
  return fmt::format("{:{}}\n", std::string(kWeightsFormat) + mark, kAlignmentBytes - 1);
}

std::string c_header(const loops::Plan& plan, const cpu::Target& target, const std::string& name,
                     const std::string& mark) {
  const std::string prefix = weights_prefix(mark);
  Fields fields{{"name", name},
                {"NAME", upper_case(name)},
                {"triple", c_string(target.triple)},
                {"cpu", c_string(target.cpu)},
                {"alignment", std::to_string(kAlignmentBytes)},
                {"prefix", c_string(prefix)},
                {"checksum", std::to_string(checksum_of(plan.weights))},
                {"weights_bytes", std::to_string(std::ssize(prefix) + plan.weights.size_bytes())}};
  for (const char* list : {"parameters", "regions", "kernels", "launches", "addresses"})
    fields[list];
  add_ports(fields, plan.inputs, "input");
  add_ports(fields, plan.outputs, "output");
  add_launches(fields, plan);
  add_workspace(fields, plan);
  return fill_template(fields);
}

}  // namespace systola::runtime
