// A driver for the Systola NPU, in C99. It allocates nothing and calls only memcpy. It touches the
// device's memory only with aligned accesses of 1 or 4 bytes.
// It needs IEEE 754 floats, rounding to nearest. One thread uses a device at a time.
#ifndef SYSTOLA_H
#define SYSTOLA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  SYSTOLA_OK,
  SYSTOLA_BUSY,            // a program is running
  SYSTOLA_IDLE,            // none is running, and none has ended since the last systola_poll
  SYSTOLA_FAULTED,         // see systola_read_status
  SYSTOLA_OTHER_HARDWARE,  // the program's hardware id is not the NPU's
  SYSTOLA_BAD_MEMORY,      // too small, or its bus address is not a multiple of 4096
  SYSTOLA_BAD_ARGUMENT,    // no program is loaded, or an index, a size or a value is wrong
  SYSTOLA_DOES_NOT_FIT     // an input holds a number that its stored type cannot
} systola_result;

// The host holds a float16 as a uint16_t, and a bool as a uint8_t.
typedef enum {
  SYSTOLA_FLOAT32,
  SYSTOLA_FLOAT16,
  SYSTOLA_FLOAT64,
  SYSTOLA_INT8,
  SYSTOLA_UINT8,
  SYSTOLA_INT16,
  SYSTOLA_UINT16,
  SYSTOLA_INT32,
  SYSTOLA_UINT32,
  SYSTOLA_INT64,
  SYSTOLA_UINT64,
  SYSTOLA_BOOL
} systola_type;

// Where an input or an output lies in the program's memory, and in which form.
typedef struct {
  const char* name;
  systola_type type;  // as the model declares it, and as the host passes it
  systola_type stored_type;
  uint64_t address;
  size_t rank;
  const uint64_t* shape;
  const uint64_t* strides;  // in stored elements
  // If set, an input is stored as round(x * factor) + zero_point, saturated.
  int has_factor;
  uint32_t factor_bits;  // of a float32
  int32_t zero_point;
} systola_binding;

typedef struct {
  uint64_t address;
  uint64_t size_bytes;
} systola_range;

// A number that a program reads from a register. It is safe only within this range.
typedef struct {
  const char* name;
  uint32_t min;
  uint32_t max;
} systola_argument;

typedef struct systola_program {
  uint64_t hardware_id;
  uint64_t memory_bytes;
  uint64_t image_bytes;  // the image is the start of that memory
  uint64_t code_address;
  uint32_t instruction_count;
  size_t input_count;
  const systola_binding* inputs;
  size_t output_count;
  const systola_binding* outputs;
  // All that is not code, constants or state. It holds zeros before the inputs are written.
  size_t workspace_count;
  const systola_range* workspace;
  // What lasts from one run to the next.
  size_t state_count;
  const systola_range* state;
  size_t argument_count;
  const systola_argument* arguments;
  // If there are any, this is one of them. They differ only in name, code, inputs and outputs.
  size_t entry_count;
  const struct systola_program* entries;
  const char* entry_name;
  // For each core, how many of the instructions come before its first.
  size_t core_count;
  const uint32_t* core_starts;
} systola_program;

// Fill in all but `program`, which starts as NULL.
typedef struct {
  // Each is one 32-bit access, complete when it returns. `offset` is in bytes.
  uint32_t (*read_register)(void* context, uint32_t offset);
  void (*write_register)(void* context, uint32_t offset, uint32_t value);
  void* context;

  // Memory that the host sees at `memory`, and the NPU at `bus_address`. It may be coherent,
  // uncached or Device memory. If it is cached and not coherent, the caller keeps the cache.
  void* memory;
  size_t memory_bytes;
  uint64_t bus_address;

  const systola_program* program;
} systola_device;

typedef struct {
  uint32_t bits;   // SYSTOLA_STATUS_*, from systola_hardware.h
  uint32_t fault;  // SYSTOLA_FAULT_*
  uint32_t fault_instruction;
  uint32_t fault_core;
} systola_status;

typedef struct {
  uint64_t cycles;
  uint64_t load_busy_cycles;
  uint64_t matrix_busy_cycles;
  uint64_t vector_busy_cycles;
  uint64_t store_busy_cycles;
} systola_counters;

uint64_t systola_hardware_id(const systola_device* device);

// Copies the image into memory, and clears the workspace and the state. `image` may be the device's
// memory itself. The program must outlive its use. A refusal changes nothing.
systola_result systola_load(systola_device* device, const systola_program* program,
                            const void* image, size_t image_bytes);
// Clears the workspace, and with it the last outputs. Call it before each further inference.
systola_result systola_clear(const systola_device* device);
systola_result systola_clear_state(const systola_device* device);

// Makes one of the program's `entries` the device's program.
systola_result systola_enter(systola_device* device, size_t index);
// The value stays until it is written again. systola_start refuses any that is out of its range.
systola_result systola_write_argument(const systola_device* device, size_t index, uint32_t value);

// `values` is a dense row-major array of the binding's `type`, at any alignment, and `size_bytes`
// is its systola_binding_bytes. Use neither while a program runs.
systola_result systola_write_input(const systola_device* device, size_t index, const void* values,
                                   size_t size_bytes);
systola_result systola_read_output(const systola_device* device, size_t index, void* values,
                                   size_t size_bytes);
uint64_t systola_binding_bytes(const systola_binding* binding);
size_t systola_type_bytes(systola_type type);

// A barrier comes before the start, and another after systola_poll has seen the end.
// With `interrupt`, the NPU raises its interrupt when the program ends.
systola_result systola_start(const systola_device* device, int interrupt);
// Gives SYSTOLA_OK or SYSTOLA_FAULTED once for each program that has ended, and lowers the
// interrupt. An interrupt handler may call it.
systola_result systola_poll(const systola_device* device);
// Gives SYSTOLA_BUSY if the program still runs after that many polls.
systola_result systola_wait(const systola_device* device, uint64_t max_polls);
// Ends a running program as soon as the bursts that have begun are complete. systola_poll then
// gives SYSTOLA_FAULTED, unless the program had already ended. Its outputs are undefined.
void systola_abort(const systola_device* device);

systola_status systola_read_status(const systola_device* device);
// Of the running program, or else of the last.
systola_counters systola_read_counters(const systola_device* device);
const char* systola_result_text(systola_result result);

#ifdef __cplusplus
}
#endif

#endif
