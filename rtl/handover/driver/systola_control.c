// Loading, starting and watching a program, through the control registers.
#include "systola.h"
#include "systola_hardware.h"

#define PAGE_BYTES 4096u

// Completes every earlier access to memory or a device before any later one starts.
#ifndef SYSTOLA_BARRIER
#if !defined(__GNUC__)
#error "define SYSTOLA_BARRIER() as this compiler's full barrier for memory and devices"
#elif defined(__aarch64__) || (defined(__ARM_ARCH) && __ARM_ARCH >= 7)
#define SYSTOLA_BARRIER() __asm__ __volatile__("dsb sy" ::: "memory")
#elif defined(__riscv)
#define SYSTOLA_BARRIER() __asm__ __volatile__("fence iorw, iorw" ::: "memory")
#elif defined(__x86_64__)
#define SYSTOLA_BARRIER() __asm__ __volatile__("mfence" ::: "memory")
#else
#define SYSTOLA_BARRIER() __sync_synchronize()
#endif
#endif

// Copies, or writes zeros if `source` is NULL. Device memory faults on the unaligned and
// cache-zeroing accesses of memcpy and memset, which `volatile` also keeps the compiler from using.
static void fill(volatile uint8_t* target, const volatile uint8_t* source, size_t size_bytes) {
  size_t at = 0;
  while (at < size_bytes) {
    union {
      uint32_t word;
      uint8_t bytes[4];
    } next = {0};
    const size_t count = (uintptr_t)(target + at) % 4 == 0 && size_bytes - at >= 4 ? 4 : 1;
    for (size_t i = 0; source != NULL && i < count; ++i) next.bytes[i] = source[at + i];
    if (count == 4) {
      *(volatile uint32_t*)(volatile void*)(target + at) = next.word;
    } else {
      target[at] = next.bytes[0];
    }
    at += count;
  }
}

static uint32_t read32(const systola_device* device, uint32_t offset) {
  return device->read_register(device->context, offset);
}

static void write32(const systola_device* device, uint32_t offset, uint32_t value) {
  device->write_register(device->context, offset, value);
}

// A running counter can carry between the reads of its halves.
static uint64_t read64(const systola_device* device, uint32_t low_offset) {
  uint32_t high, low;
  do {
    high = read32(device, low_offset + 4);
    low = read32(device, low_offset);
  } while (read32(device, low_offset + 4) != high);
  return (uint64_t)high << 32 | low;
}

static void write64(const systola_device* device, uint32_t low_offset, uint64_t value) {
  write32(device, low_offset, (uint32_t)value);
  write32(device, low_offset + 4, (uint32_t)(value >> 32));
}

static int is_busy(const systola_device* device) {
  return (read32(device, SYSTOLA_REGISTER_STATUS) & SYSTOLA_STATUS_BUSY) != 0;
}

// Checked at every start too, since an FPGA can be programmed again under a loaded program.
static systola_result check_ready(const systola_device* device, const systola_program* program) {
  if (program == NULL) return SYSTOLA_BAD_ARGUMENT;
  if (systola_hardware_id(device) != program->hardware_id) return SYSTOLA_OTHER_HARDWARE;
  if (device->memory == NULL || device->memory_bytes < program->memory_bytes ||
      device->bus_address % PAGE_BYTES != 0) {
    return SYSTOLA_BAD_MEMORY;
  }
  return is_busy(device) ? SYSTOLA_BUSY : SYSTOLA_OK;
}

static void clear_ranges(const systola_device* device, const systola_range* ranges, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    fill((uint8_t*)device->memory + ranges[i].address, NULL, (size_t)ranges[i].size_bytes);
  }
}

static uint32_t argument_register(size_t index) {
  return SYSTOLA_REGISTER_ARGUMENT0 + 4u * (uint32_t)index;
}

static int is_in_range(const systola_program* program, size_t index, uint32_t value) {
  return index < program->argument_count && value >= program->arguments[index].min &&
         value <= program->arguments[index].max;
}

uint64_t systola_hardware_id(const systola_device* device) {
  const uint64_t high = read32(device, SYSTOLA_REGISTER_HARDWARE_ID_HIGH);
  return high << 32 | read32(device, SYSTOLA_REGISTER_HARDWARE_ID_LOW);
}

systola_result systola_load(systola_device* device, const systola_program* program,
                            const void* image, size_t image_bytes) {
  const systola_result ready = check_ready(device, program);
  if (ready != SYSTOLA_OK) return ready;
  if (image_bytes != program->image_bytes) return SYSTOLA_BAD_ARGUMENT;
  if (image != device->memory) fill((uint8_t*)device->memory, (const uint8_t*)image, image_bytes);
  device->program = program;
  clear_ranges(device, program->state, program->state_count);
  return systola_clear(device);
}

systola_result systola_clear(const systola_device* device) {
  const systola_program* program = device->program;
  const systola_result ready = check_ready(device, program);
  if (ready == SYSTOLA_OK) clear_ranges(device, program->workspace, program->workspace_count);
  return ready;
}

systola_result systola_clear_state(const systola_device* device) {
  const systola_program* program = device->program;
  const systola_result ready = check_ready(device, program);
  if (ready == SYSTOLA_OK) clear_ranges(device, program->state, program->state_count);
  return ready;
}

systola_result systola_enter(systola_device* device, size_t index) {
  const systola_result ready = check_ready(device, device->program);
  if (ready != SYSTOLA_OK) return ready;
  if (index >= device->program->entry_count) return SYSTOLA_BAD_ARGUMENT;
  device->program = &device->program->entries[index];
  return SYSTOLA_OK;
}

systola_result systola_write_argument(const systola_device* device, size_t index, uint32_t value) {
  const systola_result ready = check_ready(device, device->program);
  if (ready != SYSTOLA_OK) return ready;
  if (!is_in_range(device->program, index, value)) return SYSTOLA_BAD_ARGUMENT;
  write32(device, argument_register(index), value);
  return SYSTOLA_OK;
}

systola_result systola_start(const systola_device* device, int interrupt) {
  const systola_result ready = check_ready(device, device->program);
  if (ready != SYSTOLA_OK) return ready;
  for (size_t i = 0; i < device->program->argument_count; ++i) {
    if (!is_in_range(device->program, i, read32(device, argument_register(i)))) {
      return SYSTOLA_BAD_ARGUMENT;
    }
  }
  write64(device, SYSTOLA_REGISTER_BASE_LOW, device->bus_address);
  write64(device, SYSTOLA_REGISTER_CODE_LOW, device->program->code_address);
  write32(device, SYSTOLA_REGISTER_INSTRUCTION_COUNT, device->program->instruction_count);
  for (uint32_t c = 1; c < device->program->core_count; ++c) {
    write32(device, SYSTOLA_REGISTER_CORE_START + 4u * c, device->program->core_starts[c]);
  }
  SYSTOLA_BARRIER();
  write32(device, SYSTOLA_REGISTER_CONTROL,
          SYSTOLA_CONTROL_START | (interrupt ? SYSTOLA_CONTROL_IRQ_ENABLE : 0u));
  return SYSTOLA_OK;
}

systola_result systola_poll(const systola_device* device) {
  const uint32_t status = read32(device, SYSTOLA_REGISTER_STATUS);
  if (status & SYSTOLA_STATUS_BUSY) return SYSTOLA_BUSY;
  if (!(status & SYSTOLA_STATUS_DONE)) return SYSTOLA_IDLE;
  SYSTOLA_BARRIER();
  write32(device, SYSTOLA_REGISTER_STATUS, SYSTOLA_STATUS_DONE);
  return (status & SYSTOLA_STATUS_ERROR) ? SYSTOLA_FAULTED : SYSTOLA_OK;
}

systola_result systola_wait(const systola_device* device, uint64_t max_polls) {
  systola_result result = SYSTOLA_BUSY;
  for (uint64_t i = 0; i < max_polls && result == SYSTOLA_BUSY; ++i) result = systola_poll(device);
  return result;
}

void systola_abort(const systola_device* device) {
  write32(device, SYSTOLA_REGISTER_CONTROL,
          read32(device, SYSTOLA_REGISTER_CONTROL) | SYSTOLA_CONTROL_ABORT);
}

systola_status systola_read_status(const systola_device* device) {
  systola_status status;
  status.bits = read32(device, SYSTOLA_REGISTER_STATUS);
  status.fault = read32(device, SYSTOLA_REGISTER_FAULT);
  status.fault_instruction = read32(device, SYSTOLA_REGISTER_FAULT_INSTRUCTION);
  status.fault_core = read32(device, SYSTOLA_REGISTER_FAULT_CORE);
  return status;
}

systola_counters systola_read_counters(const systola_device* device) {
  systola_counters counters;
  counters.cycles = read64(device, SYSTOLA_REGISTER_CYCLES_LOW);
  counters.load_busy_cycles = read64(device, SYSTOLA_REGISTER_LOAD_BUSY_LOW);
  counters.matrix_busy_cycles = read64(device, SYSTOLA_REGISTER_MATRIX_BUSY_LOW);
  counters.vector_busy_cycles = read64(device, SYSTOLA_REGISTER_VECTOR_BUSY_LOW);
  counters.store_busy_cycles = read64(device, SYSTOLA_REGISTER_STORE_BUSY_LOW);
  return counters;
}

const char* systola_result_text(systola_result result) {
  switch (result) {
    case SYSTOLA_OK: return "success";
    case SYSTOLA_BUSY: return "a program is running";
    case SYSTOLA_IDLE: return "no program was started";
    case SYSTOLA_FAULTED: return "the program faulted";
    case SYSTOLA_OTHER_HARDWARE: return "the program was built for other hardware";
    case SYSTOLA_BAD_MEMORY: return "the memory is too small, or not on a 4 KiB boundary";
    case SYSTOLA_BAD_ARGUMENT:
      return "no program is loaded, or an index, a size or a value is wrong";
    case SYSTOLA_DOES_NOT_FIT: return "an input holds a number that the NPU's type cannot";
  }
  return "an unknown result";
}
