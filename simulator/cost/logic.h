// Counts the registers and gates that rtl/ instantiates for a configuration. Registers follow from
// its widths and depths; the gates are fitted to the netlists of bench/area.py, which meet 1 GHz.
#pragma once

#include "isa/generate/lane_plan.h"
#include "isa/hardware.h"

namespace systola::sim {

// An operand of the array: 8 bits less a zero point.
constexpr double kArrayOperandBits = 9;

struct Logic {
  double register_bits = 0;
  double gates = 0;  // of two-input NAND
  double resting_bits =
      0;  // of the registers, those in queues and buffers, which are rarely clocked
};

// Each is of one core. `systola_array`: the cells, and the registers that skew their operands and
// sums.
Logic array_logic(const isa::Hardware& hardware);
// `systola_vector_datapath`.
Logic lanes_logic(const isa::Hardware& hardware);
// Those of a lane that are clocked once for each element of an instruction.
double route_register_bits(const isa::LanePlan& plan, const isa::LaneRoute& route);
// All the rest but the SRAM's arrays.
Logic control_logic(const isa::Hardware& hardware);
// Of all cores.
Logic all_logic(const isa::Hardware& hardware);

}  // namespace systola::sim
