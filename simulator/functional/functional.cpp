#include "simulator/functional/functional.h"

#include "isa/check/effort.h"
#include "simulator/functional/machine.h"
#include "simulator/functional/matmul_kernel.h"

namespace systola::sim {

void run_functional(const isa::Program& program, Dram& dram, const Progress& progress,
                    WriteLog* writes) {
  check_effort(simulation_steps(program, isa::Simulation::values), isa::Simulation::values);
  std::deque<Machine> machines = machines_for(program, writes);
  const int64_t count = std::ssize(program.instructions);
  for (int64_t index = 0; index < count; ++index) {
    machines[program.instructions[index].core].execute(index, dram.bytes());
    if (progress) progress("simulating", index + 1, count);
  }
}

std::string_view simd_target() {
  return matmul_target_name();
}

}  // namespace systola::sim
