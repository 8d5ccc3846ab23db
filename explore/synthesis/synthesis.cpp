#include "explore/synthesis/synthesis.h"

#include <algorithm>

#include "core/io/files.h"
#include "core/io/text_file.h"
#include "core/text.h"
#include "runtime/npu/driver.h"
#include "simulator/cost/logic.h"
#include "simulator/cost/technology.h"
#include "simulator/gates/gate_npu.h"
#include "simulator/systemc/systemc_model.h"

namespace systola::explore {
namespace {

namespace gates = sim::gates;

constexpr int64_t kMostLibertyBytes = int64_t{1} << 30;
// Of cycles times gates, which is about a quarter of an hour.
constexpr double kMostGateCycles = 2e11;

void check_length(const isa::Program& program) {
  const int64_t cycles = sim::run_systemc(program, nullptr).cycles;
  const auto most = static_cast<int64_t>(kMostGateCycles / sim::all_logic(program.hardware).gates);
  if (cycles <= most) return;
  refuse("the program takes {} cycles, and the limit on this netlist is {}; give it a few layers",
         with_commas(cycles), with_commas(most));
}

SynthesisPower measure_power(const gates::Netlist& netlist, const SynthesisOptions& options) {
  const isa::Program& program = *options.program;
  sim::Dram dram(program);
  sim::Dram expected(program);
  for (size_t i = 0; i < options.inputs.size(); ++i) {
    runtime::write_input(program.inputs[i], options.inputs[i], dram.bytes());
    runtime::write_input(program.inputs[i], options.inputs[i], expected.bytes());
  }
  const int64_t cycles = sim::run_systemc(program, &expected).cycles;
  const gates::GateRun run = gates::run_gates(netlist, program, dram, options.mapping.progress);
  if (run.timeline.cycles != cycles) {
    throw InternalError(fmt::format("the netlist took {} cycles, and the SystemC model {}",
                                    run.timeline.cycles, cycles));
  }
  const auto wrong = std::ranges::mismatch(dram.bytes(), expected.bytes()).in1;
  if (wrong != dram.bytes().end()) {
    throw InternalError(fmt::format("the netlist leaves another byte at {} than the SystemC model",
                                    wrong - dram.bytes().begin()));
  }
  const sim::Profile profile = sim::profile(program, run.timeline);
  return {cycles, run.energy, sim::estimate_cost(program, profile, 0, options.technology).energy};
}

}  // namespace

Synthesis synthesize(const isa::Hardware& hardware, const SynthesisOptions& options) {
  const std::string liberty = read_text_file(options.liberty, kMostLibertyBytes);
  const gates::CellLibrary library =
      within(options.liberty.string(), [&] { return gates::CellLibrary(liberty); });
  if (options.program != nullptr) {
    if (!(library.volts() > 0)) refuse("{}: power needs its nom_voltage", options.liberty.string());
    check_length(*options.program);
  }
  const Workshop workshop(hardware, {kYosys, kOpenSta});
  write_file(workshop.folder() / "cells.lib", liberty);
  const auto say = [&](const std::string& text) {
    if (options.announce) options.announce(text);
  };

  say(fmt::format("mapping {} to {}", hardware.name(), library.name()));
  const auto [netlist, cached_blocks] = map_design(workshop, library, options.mapping);
  Synthesis result{
      .config = hardware.name(),
      .module = netlist.top,
      .library = library.name(),
      .technology = options.technology,
      .sram_access_ns = options.sram_access_ns.value_or(options.technology.state().sram_access_ns),
      .blocks = static_cast<int>(netlist.blocks.size()),
      .cached_blocks = cached_blocks,
      .cells = gates::count_cells(netlist)};
  for (const auto& [name, mm2] : sim::kAreaParts) {
    result.area.*mm2 = result.cells.registers.*mm2 + result.cells.gates.*mm2;
  }
  if (netlist.top == MappingOptions().top) {
    result.area.sram_mm2 = sim::estimate_area(hardware, options.technology).sram_mm2;
  }
  say(fmt::format("timing {}", counted(result.cells.cells, "cell")));
  result.paths = time_netlist(workshop, netlist, result.sram_access_ns);
  if (options.program != nullptr) {
    say("running the program on the netlist");
    result.power = measure_power(netlist, options);
  }
  return result;
}

std::string technology_text(const isa::Hardware& hardware, const Synthesis& synthesis) {
  using State = sim::Technology::State;
  State table = synthesis.technology.state();
  const sim::Logic counted = sim::all_logic(hardware);
  const gates::CellTotals& cells = synthesis.cells;
  table.max_clock_mhz = synthesis.clock_mhz();
  table.register_bit_um2 = 1e6 * cells.registers.total_mm2() / counted.register_bits;
  table.gate_um2 = 1e6 * cells.gates.total_mm2() / counted.gates;
  table.leakage_mw_per_mm2 =
      cells.leakage_mw / (cells.registers.total_mm2() + cells.gates.total_mm2());
  table.sram_access_ns = synthesis.sram_access_ns;
  std::vector<double State::*> measured{&State::max_clock_mhz, &State::register_bit_um2,
                                        &State::gate_um2, &State::leakage_mw_per_mm2};

  const auto scale = [&](double netlist_mj, double estimate_mj,
                         std::initializer_list<double State::*> entries) {
    if (!(estimate_mj > 0)) return;
    for (const auto entry : entries) table.*entry *= netlist_mj / estimate_mj;
    measured.insert(measured.end(), entries);
  };
  if (const auto& power = synthesis.power) {
    scale(power->netlist.array_mj, power->estimate.array_mj,
          {&State::int8_multiply_pj, &State::int32_add_pj, &State::register_bit_pj});
    scale(power->netlist.lanes_mj, power->estimate.lanes_mj,
          {&State::float32_multiply_pj, &State::float32_add_pj, &State::float32_compare_pj,
           &State::float32_convert_pj, &State::float32_table_pj, &State::lane_bit_pj});
    scale(power->netlist.control_mj, power->estimate.control_mj, {&State::control_bit_pj});
  }
  return table.text([&](double State::* entry) -> std::string {
    if (table.*entry != synthesis.technology.state().*entry && entry == &State::sram_access_ns)
      return "Not measured: given with --sram-access-ns";
    return std::ranges::count(measured, entry) > 0
               ? fmt::format("The netlist of {} on {}", synthesis.config, synthesis.library)
               : "Not measured: as in " + table.name;
  });
}

}  // namespace systola::explore
