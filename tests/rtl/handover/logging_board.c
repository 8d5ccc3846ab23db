// Drives tests/isa/samples/program_v2.s against registers in an array. It prints each check that
// fails.
#include "mock_registers.h"

int main(void) {
  const systola_program* program = &systola_exported_program;
  systola_device npu = {read_register, write_register, NULL, memory, sizeof memory, 0, NULL};
  memset(memory, 7, sizeof memory);
  set_id(SYSTOLA_HARDWARE_ID);
  CHECK(systola_load(&npu, program, image, sizeof image) == SYSTOLA_OK);
  CHECK(strcmp(npu.program->entry_name, "read") == 0 && npu.program->output_count == 1);

  uint8_t* kept = memory + program->state[0].address;
  CHECK(*kept == 0);
  *kept = 5;
  CHECK(systola_clear(&npu) == SYSTOLA_OK && *kept == 5);
  CHECK(systola_clear_state(&npu) == SYSTOLA_OK && *kept == 0);

  CHECK(systola_enter(&npu, 2) == SYSTOLA_BAD_ARGUMENT);
  CHECK(systola_enter(&npu, 0) == SYSTOLA_OK && npu.program->input_count == 1);
  CHECK(systola_write_argument(&npu, 0, 8) == SYSTOLA_BAD_ARGUMENT);
  CHECK(systola_write_argument(&npu, 2, 0) == SYSTOLA_BAD_ARGUMENT);
  CHECK(systola_write_argument(&npu, 1, 8) == SYSTOLA_OK && REGISTER(ARGUMENT1) == 8);
  REGISTER(ARGUMENT0) = 8;
  CHECK(systola_start(&npu, 0) == SYSTOLA_BAD_ARGUMENT);
  CHECK(systola_write_argument(&npu, 0, 7) == SYSTOLA_OK && systola_start(&npu, 0) == SYSTOLA_OK);
  CHECK(REGISTER(INSTRUCTION_COUNT) == 2 && REGISTER(CODE_LOW) < program->code_address);
  return failures;
}
