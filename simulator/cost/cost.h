// Estimates of energy and area: what a configuration instantiates and what a run does, times a
// table of a technology's figures.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "isa/program/program.h"
#include "simulator/profile.h"

namespace systola::sim {

// Immutable. Copies share their state.
class Technology {
 public:
  // The name of a table in configs/technology/, or a file.
  static Technology load(const std::string& table);
  static Technology standard();

  // "45nm", or the file's name.
  const std::string& name() const;
  // Changes with any figure, and with the way in which this file's functions use them.
  std::string fingerprint() const;

  // The clock at which the RTL has been timed in it, or 0 if its table does not say.
  double max_clock_mhz() const;
  bool is_exceeded_by(const isa::Config& config) const;
  // "a clock above the 1000 MHz at which the RTL is timed for 45nm"
  std::string overclocking_text() const;

  struct State;
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

struct Area {
  double array_mm2 = 0;
  double lanes_mm2 = 0;
  double sram_mm2 = 0;
  double control_mm2 = 0;  // fetch, queues, DMA, sequencers and the SRAM's ports

  double total_mm2() const { return array_mm2 + lanes_mm2 + sram_mm2 + control_mm2; }
};

struct Energy {
  double array_mj = 0;
  double lanes_mj = 0;
  double control_mj = 0;
  double sram_mj = 0;
  double dram_mj = 0;
  double leakage_mj = 0;
  double host_mj = 0;  // with what the NPU and an idle DRAM device take meanwhile

  double total_mj() const {
    return array_mj + lanes_mj + control_mj + sram_mj + dram_mj + leakage_mj + host_mj;
  }
};

// The parts, under the names that summaries and JSON give them.
struct AreaPart {
  const char* name;
  double Area::* mm2;
};
constexpr std::array<AreaPart, 4> kAreaParts{{{"array", &Area::array_mm2},
                                              {"lanes", &Area::lanes_mm2},
                                              {"sram", &Area::sram_mm2},
                                              {"control", &Area::control_mm2}}};
struct EnergyPart {
  const char* name;
  double Energy::* mj;
};
constexpr std::array<EnergyPart, 7> kEnergyParts{{{"array", &Energy::array_mj},
                                                  {"lanes", &Energy::lanes_mj},
                                                  {"control", &Energy::control_mj},
                                                  {"sram", &Energy::sram_mj},
                                                  {"dram", &Energy::dram_mj},
                                                  {"leakage", &Energy::leakage_mj},
                                                  {"host", &Energy::host_mj}}};

struct Cost {
  Technology technology;
  int64_t host_cycles = 0;
  Area area;
  bool overclocked = false;    // so its times are better than a chip's
  Energy energy;               // of one inference
  std::vector<Energy> layers;  // as in the program; they add up to `energy` without the host's
};

Area estimate_area(const isa::Hardware& hardware, const Technology& technology);
Cost estimate_cost(const isa::Program& program, const Profile& profile, int64_t host_cycles,
                   const Technology& technology);

}  // namespace systola::sim
