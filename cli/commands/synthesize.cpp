// The command that maps the RTL to a cell library or an FPGA, and what it prints.
#include "cli/commands/commands.h"
#include "cli/commands/given_hardware.h"
#include "cli/print/terminal.h"
#include "core/io/files.h"
#include "core/parallel.h"
#include "core/text.h"
#include "explore/synthesis/fpga.h"
#include "explore/synthesis/synthesis.h"
#include "runtime/figures/figures_json.h"
#include "runtime/run.h"

namespace systola::cli {
namespace {

using explore::Synthesis;
using runtime::Json;

constexpr size_t kShownPaths = 10;
constexpr size_t kSavedPaths = 100;

Json path_json(const explore::TimedPath& path) {
  return {{"from", path.from}, {"to", path.to}, {"ns", path.ns}};
}

double milliwatts(const Synthesis& result, const explore::SynthesisPower& power, double mj) {
  return mj * result.clock_mhz() * 1e6 / static_cast<double>(std::max<int64_t>(power.cycles, 1));
}

Json synthesis_json(const Synthesis& result) {
  Json json{{"version", runtime::kFormatVersion},
            {"config", result.config},
            {"module", result.module},
            {"library", result.library},
            {"technology", result.technology.name()},
            {"clock_mhz", result.clock_mhz()},
            {"sram_access_ns", result.sram_access_ns},
            {"blocks", result.blocks},
            {"cached_blocks", result.cached_blocks},
            {"cells", result.cells.cells},
            {"flip_flops", result.cells.flip_flops},
            {"leakage_mw", result.cells.leakage_mw},
            {"area_mm2", result.area.total_mm2()}};
  for (const auto& [name, mm2] : sim::kAreaParts) {
    json["area_breakdown_mm2"][name] = result.area.*mm2;
    if (mm2 != &sim::Area::sram_mm2) json["register_area_mm2"][name] = result.cells.registers.*mm2;
  }
  for (const auto& path :
       std::span(result.paths).first(std::min(kSavedPaths, result.paths.size()))) {
    json["paths"].push_back(path_json(path));
  }
  if (const auto& power = result.power) {
    const sim::Energy& energy = power->netlist;
    json["cycles"] = power->cycles;
    json["dynamic_mw"] = milliwatts(result, *power, energy.total_mj());
    json["energy_breakdown_mj"] = {
        {"array", energy.array_mj}, {"lanes", energy.lanes_mj}, {"control", energy.control_mj}};
  }
  return json;
}

void print_synthesis(const Synthesis& result) {
  Rows paths{{"slowest paths, from", "to", "ns"}};
  for (const auto& path :
       std::span(result.paths).first(std::min(kShownPaths, result.paths.size()))) {
    paths.push_back({path.from, path.to, fmt::format("{:.3f}", path.ns)});
  }
  print_table(paths, 2);
  fmt::print("\n");

  const sim::Area& area = result.area;
  Rows summary{
      {"design", fmt::format("{} of {}, on {}", result.module, result.config, result.library)},
      {"clock", fmt::format("{:.1f} MHz before layout, with an SRAM access assumed to take {} ns",
                            result.clock_mhz(), result.sram_access_ns)},
      {"cells", fmt::format("{}, with {}", with_commas(result.cells.cells),
                            counted(result.cells.flip_flops, "flip-flop"))},
      {"logic", fmt::format("{:.4g} mm2: array {:.4g}, lanes {:.4g}, control {:.4g}",
                            area.total_mm2() - area.sram_mm2, area.array_mm2, area.lanes_mm2,
                            area.control_mm2)}};
  if (area.sram_mm2 > 0) {
    summary.push_back({"SRAM", fmt::format("{:.4g} mm2, estimated for {}", area.sram_mm2,
                                           result.technology.name())});
  }
  summary.push_back({"leakage", fmt::format("{:.3g} mW in the logic", result.cells.leakage_mw)});
  if (const auto& power = result.power) {
    const auto mw = [&](double mj) { return milliwatts(result, *power, mj); };
    const sim::Energy& energy = power->netlist;
    const double mj = energy.total_mj();
    summary.push_back(
        {"power",
         fmt::format(
             "{:.4g} mW in the logic at that clock: array {:.4g}, lanes {:.4g}, control {:.4g}",
             mw(mj), mw(energy.array_mj), mw(energy.lanes_mj), mw(energy.control_mj))});
    summary.push_back(
        {"energy", fmt::format("{:.3g} mJ in {}, without wires, glitches or the clock tree", mj,
                               counted(power->cycles, "cycle"))});
  }
  summary.push_back({"blocks", fmt::format("{}, of which {} came from the cache", result.blocks,
                                           result.cached_blocks)});
  print_table(summary, 2);
}

void route_fpga(const Arguments& arguments) {
  const runtime::GivenOptions& options = arguments.options;
  const isa::Hardware hardware = load_hardware(options.hardware, options.notify);
  const explore::FpgaBuild build = explore::build_fpga(hardware, options.announce);
  const explore::TimedPath& worst = build.worst_path;
  Json json{{"version", runtime::kFormatVersion},
            {"config", build.config},
            {"fpga", "ecp5-85f"},
            {"clock_mhz", build.clock_mhz},
            {"paths", Json::array({path_json(worst)})}};
  Rows summary{{"design", build.config + ", routed for an ECP5-85F of speed grade 8"},
               {"clock", fmt::format("{:.1f} MHz, where clock_mhz is {}", build.clock_mhz,
                                     hardware.config().clock_mhz)},
               {"slowest path", fmt::format("from {} to {}", worst.from, worst.to)}};
  for (const auto& [name, use] : build.resources) {
    json[name] = use.used;
    summary.push_back(
        {name, fmt::format("{} of {}", with_commas(use.used), with_commas(use.available))});
  }
  print_table(summary, 2);
  if (arguments.json) write_file(*arguments.json, json_text(json));
}

}  // namespace

void synthesize(const Arguments& arguments) {
  const SynthesizeArguments& own = arguments.synthesize;
  if (own.fpga) return route_fpga(arguments);
  if (!own.liberty) refuse("synthesize needs --liberty FILE, or --fpga ecp5-85f");
  if (own.sram_access_ns && !(*own.sram_access_ns > 0 && *own.sram_access_ns < 1e3)) {
    refuse("--sram-access-ns must be above 0 and below 1000");
  }
  const runtime::GivenOptions& given = arguments.options;
  explore::SynthesisOptions options{
      .liberty = *own.liberty,
      .technology = runtime::load_technology(given.run),
      .sram_access_ns = own.sram_access_ns,
      .mapping = {.jobs = own.jobs.value_or(available_cores()), .progress = given.progress},
      .announce = given.announce};
  if (own.module) options.mapping.top = *own.module;

  std::optional<runtime::Workload> workload;
  if (arguments.program) {
    workload.emplace(*arguments.program, program_options(*arguments.program, given));
    workload->refuse_clipping();
    options.program = workload->program();
    options.inputs = workload->samples().samples.front();
  }
  const isa::Hardware hardware = workload ? options.program->hardware : hardware_alone(given);
  const Synthesis result = explore::synthesize(hardware, options);
  print_synthesis(result);
  if (arguments.json) write_file(*arguments.json, json_text(synthesis_json(result)));
  if (arguments.output.empty()) return;
  write_file(arguments.output, technology_text(hardware, result));
  fmt::print(
      "{} has the logic of {}, but the SRAM and DRAM of {}; edit those if your process differs\n",
      printable(arguments.output.string()), printable(result.library),
      printable(result.technology.name()));
}

}  // namespace systola::cli
