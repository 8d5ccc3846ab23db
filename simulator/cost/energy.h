// The energy that one instruction spends in the array, the lanes and on-chip memory.
#pragma once

#include <vector>

#include "isa/generate/lane_plan.h"
#include "simulator/cost/technology.h"

namespace systola::sim {

constexpr double kMillijoulesPerPicojoule = 1e-9;

// Keeps references to `hardware` and `technology`.
class EnergyModel {
 public:
  EnergyModel(const isa::Hardware& hardware, const isa::LanePlan& plan,
              const Technology& technology);

  // Without what depends on time or on the bus: the array's registers, DRAM and leakage.
  Energy of(const isa::Instruction& instruction) const;

 private:
  double tile_pj(const isa::InstructionSpec& spec, const isa::Matrix& matrix) const;
  double lanes_pj(const isa::InstructionSpec& spec, const isa::Vector& vector) const;

  const isa::Hardware& hardware_;
  const Technology::State& table_;
  double scratchpad_byte_pj_;
  double accumulator_byte_pj_;
  std::vector<double> expression_pj_;  // by opcode
};

}  // namespace systola::sim
