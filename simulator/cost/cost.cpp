#include "simulator/cost/cost.h"

#include "simulator/cost/energy.h"
#include "simulator/cost/logic.h"
#include "simulator/cost/technology.h"

namespace systola::sim {
namespace {

constexpr double kMm2PerUm2 = 1e-6;

void add(Energy& sum, const Energy& part) {
  for (const EnergyPart& each : kEnergyParts) sum.*each.mj += part.*each.mj;
}

// Of a byte on the bus. A device's accesses and activations are spread evenly over the run's bytes.
double dram_byte_pj(const isa::Config& config, const Profile& profile,
                    const Technology::State& table) {
  const auto& device = config.dram_device;
  if (!device) return 8 * table.dram_bit_pj;
  const int64_t bytes = profile.total.dram_read_bytes + profile.total.dram_write_bytes;
  return (8 * static_cast<double>(profile.dram.accesses * device->access_bytes) * device->bit_pj +
          static_cast<double>(profile.dram.activations) * device->activate_pj) /
         static_cast<double>(std::max<int64_t>(bytes, 1));
}

}  // namespace

Area estimate_area(const isa::Hardware& hardware, const Technology& technology) {
  const Technology::State& table = technology.state();
  const isa::Config& config = hardware.config();
  const double mm2_per_um2 = kMm2PerUm2 * static_cast<double>(config.cores);
  const auto mm2 = [&](const Logic& logic) {
    return mm2_per_um2 *
           (logic.register_bits * table.register_bit_um2 + logic.gates * table.gate_um2);
  };
  const int64_t sram_bytes = config.scratchpad_bytes + config.accumulator_rows() * config.cols * 4;
  return {.array_mm2 = mm2(array_logic(hardware)),
          .lanes_mm2 = mm2(lanes_logic(hardware)),
          .sram_mm2 = mm2_per_um2 * 8 * static_cast<double>(sram_bytes) * table.sram_bit_um2,
          .control_mm2 = mm2(control_logic(hardware))};
}

Cost estimate_cost(const isa::Program& program, const Profile& profile, int64_t host_cycles,
                   const Technology& technology) {
  const isa::Hardware& hardware = program.hardware;
  const Technology::State& table = technology.state();
  const isa::LanePlan plan = isa::plan_lane(hardware);
  Cost cost{.technology = technology,
            .host_cycles = host_cycles,
            .area = estimate_area(hardware, technology),
            .overclocked = technology.is_exceeded_by(hardware.config())};

  // An operand that the cells hold is written only as a tile is loaded, which EnergyModel counts.
  const isa::Config& config = hardware.config();
  const double held_bits = config.dataflow == isa::Dataflow::output
                               ? 0
                               : kArrayOperandBits * static_cast<double>(config.rows * config.cols);
  const Logic array = array_logic(hardware);
  const double array_cycle_pj =
      (array.register_bits - array.resting_bits - held_bits) * table.register_bit_pj;
  const Logic control = control_logic(hardware);
  const double control_cycle_pj = static_cast<double>(config.cores) *
                                  (control.register_bits - control.resting_bits) *
                                  table.control_bit_pj;
  const double cycle_seconds = 1e-6 / hardware.config().clock_mhz;
  const double byte_pj = dram_byte_pj(config, profile, table);
  const double standby_mw = config.dram_device ? config.dram_device->standby_mw *
                                                     static_cast<double>(config.dram_channels)
                                               : 0;
  const auto from_profile = [&](const LayerProfile& layer) -> Energy {
    const auto dram_bytes = static_cast<double>(layer.dram_read_bytes + layer.dram_write_bytes);
    return {.array_mj = kMillijoulesPerPicojoule * static_cast<double>(layer.array_cycles()) *
                        array_cycle_pj,
            .control_mj =
                kMillijoulesPerPicojoule * static_cast<double>(layer.cycles) * control_cycle_pj,
            .dram_mj = kMillijoulesPerPicojoule * dram_bytes * byte_pj +
                       standby_mw * static_cast<double>(layer.cycles) * cycle_seconds,
            .leakage_mj = cost.area.total_mm2() * table.leakage_mw_per_mm2 *
                          static_cast<double>(layer.cycles) * cycle_seconds};
  };
  cost.energy = from_profile(profile.total);
  cost.energy.host_mj =
      static_cast<double>(host_cycles) *
      (kMillijoulesPerPicojoule * hardware.config().host.pj_per_cycle +
       (cost.area.total_mm2() * table.leakage_mw_per_mm2 + standby_mw) * cycle_seconds);
  for (const LayerProfile& layer : profile.layers) cost.layers.push_back(from_profile(layer));

  const EnergyModel model(hardware, plan, technology);
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    const Energy energy = model.of(program.instructions[i]);
    add(cost.energy, energy);
    if (const auto layer = layer_of(program, i)) add(cost.layers.at(*layer), energy);
  }
  return cost;
}

}  // namespace systola::sim
