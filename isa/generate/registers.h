// The control registers, once: the SystemVerilog package, the C header, the register map and the
// simulator's host all take them from here.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace systola::isa {

struct NamedValue {
  std::string_view name;  // in snake_case
  uint32_t value = 0;
  std::string_view description;
};

// Values are byte offsets. Released offsets never change.
constexpr auto kRegisters = std::to_array<NamedValue>({
    {"hardware_id_low", 0x00, "Read only. Identifies the configuration and the instruction set."},
    {"hardware_id_high", 0x04, "Its upper half."},
    {"control", 0x08, "See the control bits."},
    {"status", 0x0c, "See the status bits."},
    {"base_low", 0x10, "The bus address of the program's address 0, a multiple of 4096."},
    {"base_high", 0x14, "Its upper half."},
    {"code_low", 0x18, "The program's address of its first instruction."},
    {"code_high", 0x1c, "Its upper half."},
    {"instruction_count", 0x20, "Instructions in the program, of all cores."},
    {"fault", 0x24, "Read only. The first fault of the run; see the fault codes."},
    {"fault_instruction", 0x28,
     "Read only. Its instruction, for `instruction` and `index` faults. For a `value` fault, how "
     "many of VECTOR's instructions come before it."},
    {"bus_attributes", 0x2c,
     "Bits 7 to 4 are both masters' AxCACHE, and bits 1 and 0 those of their AxPROT. After a reset "
     "it is 0x32: normal, bufferable, unprivileged and non-secure."},
    {"cycles_low", 0x30, "Read only. Cycles from the first fetch to the last completion."},
    {"cycles_high", 0x34, "Its upper half."},
    {"load_busy_low", 0x38,
     "Read only. Cycles in which LOAD had a transfer in flight, summed over the cores, as are the "
     "next three."},
    {"load_busy_high", 0x3c, "Its upper half."},
    {"matrix_busy_low", 0x40, "Read only. Cycles in which MATRIX issued."},
    {"matrix_busy_high", 0x44, "Its upper half."},
    {"vector_busy_low", 0x48, "Read only. Cycles in which VECTOR issued."},
    {"vector_busy_high", 0x4c, "Its upper half."},
    {"store_busy_low", 0x50, "Read only. Cycles in which STORE had an instruction in flight."},
    {"store_busy_high", 0x54, "Its upper half."},
    {"argument0", 0x58, "An argument of the program, in the range that it declares."},
    {"argument1", 0x5c, "The next."},
    {"argument2", 0x60, "The next."},
    {"argument3", 0x64, "The last."},
    {"fault_core", 0x68, "Read only. The core of the fault, among whose instructions it counts."},
    {"core_start", 0x80,
     "A word for each core: how many of the instructions come before its first. Core 0's is 0."},
});

// Values are masks.
constexpr auto kControlBits = std::to_array<NamedValue>({
    {"start", 1, "Write 1 to clear the status and counters and start. Ignored while busy."},
    {"irq_enable", 2, "The interrupt is raised while this and `done` are set."},
    {"abort", 4, "Write 1 to end a program as soon as the bursts that have begun are complete."},
});

constexpr auto kStatusBits = std::to_array<NamedValue>({
    {"busy", 1, "A program is running. Its addresses, count and arguments cannot be written."},
    {"done", 2, "It has ended, and the bus is quiet. Write 1 to clear."},
    {"error", 4, "It faulted. Instructions that were not yet queued were dropped."},
});

constexpr auto kFaults = std::to_array<NamedValue>({
    {"none", 0, "No fault."},
    {"instruction", 1, "An unknown opcode, or a wait that reaches before the program."},
    {"index", 2, "An index of a `gather` was outside its table."},
    {"fetch", 3, "The memory answered a fetch with an error."},
    {"load", 4, "The memory answered a LOAD with an error."},
    {"store", 5, "The memory answered a STORE with an error."},
    {"value", 6, "A result was NaN or overflowed, and its instruction asked to stop on that."},
    {"conflict", 7, "Two engines or streams took one port of a bank in the same cycle."},
    {"aborted", 8, "The host wrote `abort`."},
});

// `value_of(kRegisters, "status")`. An unknown name does not compile.
template <size_t N>
consteval uint32_t value_of(const std::array<NamedValue, N>& table, std::string_view name) {
  size_t i = 0;
  while (table.at(i).name != name) ++i;
  return table.at(i).value;
}

}  // namespace systola::isa
