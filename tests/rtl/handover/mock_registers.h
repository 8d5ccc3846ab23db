// An NPU that is only registers in an array, for the exported driver.
#pragma once

#include <stdio.h>
#include <string.h>

#include "systola_hardware.h"
#include "systola_program.h"

#define REGISTER(name) registers[SYSTOLA_REGISTER_##name / 4]
#define CHECK(condition) \
  if (!(condition)) failures += printf("line %d: %s\n", __LINE__, #condition) > 0

static uint32_t registers[64];
static int writes, failures;
static uint8_t memory[SYSTOLA_PROGRAM_MEMORY_BYTES];
static const uint8_t image[SYSTOLA_PROGRAM_IMAGE_BYTES];

static uint32_t read_register(void* context, uint32_t offset) {
  (void)context;
  return registers[offset / 4];
}

static void write_register(void* context, uint32_t offset, uint32_t value) {
  (void)context;
  ++writes;
  registers[offset / 4] =
      offset == SYSTOLA_REGISTER_STATUS ? registers[offset / 4] & ~value : value;
}

static void set_id(uint64_t id) {
  REGISTER(HARDWARE_ID_LOW) = (uint32_t)id;
  REGISTER(HARDWARE_ID_HIGH) = (uint32_t)(id >> 32);
}
