#include "explore/synthesis/fpga.h"

#include <nlohmann/json.hpp>

#include "core/io/files.h"
#include "core/text.h"

namespace systola::explore {

FpgaBuild build_fpga(const isa::Hardware& hardware, const sim::Announce& announce) {
  constexpr int64_t kMultipliers = 156;
  const isa::Config& config = hardware.config();
  if (config.cores > 1) {
    refuse("{} has {} cores, and an ECP5-85F holds one; start from --config fpga4", hardware.name(),
           config.cores);
  }
  if (config.rows * config.cols > kMultipliers) {
    refuse(
        "the array of {} has {} cells, and an ECP5-85F has {} multipliers; start from --config "
        "fpga4",
        hardware.name(), config.rows * config.cols, kMultipliers);
  }
  const Workshop workshop(hardware, {kYosys, kNextpnr});
  announce(fmt::format("mapping {} to an ECP5", hardware.name()));
  workshop.run(
      kYosys,
      {"-q", "-p",
       fmt::format("read_slang -j 1 -D SYNTHESIS --top fpga_top {} fpga_top.sv; script ecp5.ys",
                   join(workshop.sources(), " "))});
  announce("placing and routing");
  workshop.run(kNextpnr, {"--85k", "--speed", "8", "--package", "CABGA381", "--json", "mapped.json",
                          "--freq", fmt::format("{}", config.clock_mhz), "--timing-allow-fail",
                          "--seed", "1", "--report", "routed.json"});

  const auto report = nlohmann::json::parse(read_file(workshop.folder() / "routed.json"));
  FpgaBuild build{hardware.name(), report.at("fmax").front().at("achieved")};
  for (const auto& [name, cell] : {std::pair{"lut4", "TRELLIS_COMB"},
                                   {"flip_flops", "TRELLIS_FF"},
                                   {"multipliers", "MULT18X18D"},
                                   {"block_rams", "DP16KD"}}) {
    const auto& use = report.at("utilization").at(cell);
    build.resources[name] = {use.at("used"), use.at("available")};
  }
  for (const auto& path : report.at("critical_paths")) {
    if (path.at("from") != path.at("to")) continue;
    const auto& steps = path.at("path");
    build.worst_path = {steps.front().at("to").at("cell"), steps.back().at("to").at("cell"),
                        1000 / build.clock_mhz};
  }
  return build;
}

}  // namespace systola::explore
