// Drives the exported driver against registers in an array. It prints each check that fails.
#include "mock_registers.h"

int main(void) {
  const systola_program* program = &systola_exported_program;
  systola_device npu = {read_register, write_register, NULL, memory,
                        sizeof memory, 0x500002000,    NULL};
  memset(memory, 7, sizeof memory);

  for (int bit = 0; bit < 64; ++bit) {
    set_id(SYSTOLA_HARDWARE_ID ^ UINT64_C(1) << bit);
    CHECK(systola_load(&npu, program, image, sizeof image) == SYSTOLA_OTHER_HARDWARE);
  }
  set_id(SYSTOLA_HARDWARE_ID);
  CHECK(systola_start(&npu, 0) == SYSTOLA_BAD_ARGUMENT);
  CHECK(systola_load(&npu, program, image, sizeof image - 1) == SYSTOLA_BAD_ARGUMENT);
  systola_device small = npu, crooked = npu;
  small.memory_bytes -= 1;
  crooked.bus_address += 64;
  CHECK(systola_load(&small, program, image, sizeof image) == SYSTOLA_BAD_MEMORY);
  CHECK(systola_load(&crooked, program, image, sizeof image) == SYSTOLA_BAD_MEMORY);
  CHECK(writes == 0 && memory[0] == 7);

  CHECK(systola_load(&npu, program, image, sizeof image) == SYSTOLA_OK);
  CHECK(memchr(memory, 7, sizeof memory) == NULL);
  CHECK(systola_write_input(&npu, 0, image, 1) == SYSTOLA_BAD_ARGUMENT);
  CHECK(systola_read_output(&npu, program->output_count, memory, 16) == SYSTOLA_BAD_ARGUMENT);
  CHECK(systola_poll(&npu) == SYSTOLA_IDLE);
  set_id(~SYSTOLA_HARDWARE_ID);
  CHECK(systola_start(&npu, 0) == SYSTOLA_OTHER_HARDWARE && writes == 0);

  set_id(SYSTOLA_HARDWARE_ID);
  CHECK(systola_start(&npu, 1) == SYSTOLA_OK);
  CHECK(REGISTER(BASE_HIGH) == 5 && REGISTER(BASE_LOW) == 0x2000);
  CHECK(REGISTER(CONTROL) == (SYSTOLA_CONTROL_START | SYSTOLA_CONTROL_IRQ_ENABLE));
  REGISTER(STATUS) = SYSTOLA_STATUS_BUSY;
  CHECK(systola_wait(&npu, 10) == SYSTOLA_BUSY && systola_start(&npu, 0) == SYSTOLA_BUSY);
  REGISTER(CONTROL) = SYSTOLA_CONTROL_IRQ_ENABLE;
  systola_abort(&npu);
  CHECK(REGISTER(CONTROL) == (SYSTOLA_CONTROL_ABORT | SYSTOLA_CONTROL_IRQ_ENABLE));
  REGISTER(STATUS) = SYSTOLA_STATUS_DONE | SYSTOLA_STATUS_ERROR;
  REGISTER(FAULT) = SYSTOLA_FAULT_INDEX;
  REGISTER(MATRIX_BUSY_HIGH) = 2;
  REGISTER(MATRIX_BUSY_LOW) = 3;
  CHECK(systola_wait(&npu, 10) == SYSTOLA_FAULTED && REGISTER(STATUS) == SYSTOLA_STATUS_ERROR);
  CHECK(systola_read_status(&npu).fault == SYSTOLA_FAULT_INDEX);
  CHECK(systola_read_counters(&npu).matrix_busy_cycles == 0x200000003);

  fputs(program->inputs[0].name, stdout);
  return failures;
}
