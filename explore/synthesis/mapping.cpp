#include "explore/synthesis/mapping.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "core/io/files.h"
#include "core/parallel.h"
#include "core/text.h"

namespace systola::explore {
namespace {

namespace fs = std::filesystem;
using sim::Area;

struct BlockKind {
  std::string_view module;
  double Area::* part;
};

// Paths that cross a block's edge are timed but not optimised, so each has registers near its
// ports.
constexpr auto kBlockKinds = std::to_array<BlockKind>({
    {"systola_npu", &Area::control_mm2},
    {"systola_vector_datapath", &Area::lanes_mm2},
    {"systola_table_lane", &Area::lanes_mm2},
    {"systola_plain_lane", &Area::lanes_mm2},
    {"systola_lane_inputs", &Area::lanes_mm2},
    {"systola_running_sum", &Area::lanes_mm2},
    {"systola_array", &Area::array_mm2},
    {"systola_array_row", &Area::array_mm2},
    {"systola_output_row", &Area::array_mm2},
    {"systola_scratchpad_bank", &Area::control_mm2},
});

// Gives the block's logic, in Yosys's own text.
std::string elaborate(const Workshop& workshop, const std::string& module) {
  std::string script = "read_slang -j 1 -D SYNTHESIS --top " + module;
  for (const BlockKind& kind : kBlockKinds) {
    if (kind.module != module) script += fmt::format(" --blackboxed-module {}", kind.module);
  }
  for (const std::string& file : workshop.sources()) {
    const std::string name = fs::path(file).stem();
    if (name != "systola_ram" && name != sim::gates::kClockGate) script += " " + file;
  }
  // Mapping adds clock gates, and so needs their ports even where the RTL has none.
  script += fmt::format(
      " stand_ins.sv; read_verilog -sv -lib -nooverwrite gate.v; script prepare.ys; "
      "write_rtlil {}/block.il",
      module);
  make_directory(workshop.folder() / module);
  workshop.run(kYosys, {"-q", "-p", script});
  return read_file(workshop.folder() / module / "block.il");
}

}  // namespace

Mapping map_design(const Workshop& workshop, const sim::gates::CellLibrary& library,
                   const MappingOptions& options) {
  const fs::path& folder = workshop.folder();
  std::vector<std::string> modules;
  for (const std::string& file : workshop.sources()) {
    if (!file.ends_with("_pkg.sv")) modules.push_back(fs::path(file).stem());
  }
  if (std::ranges::count(modules, options.top) == 0) {
    refuse("the RTL has no module '{}'{}", options.top, suggestion(options.top, modules));
  }
  const sim::gates::Cell& buffer = library.buffer();
  write_file(folder / "pins.constr", fmt::format("set_driving_cell {}\nset_load {:.3f}\n",
                                                 buffer.name, 4 * buffer.inputs[0].capacitance_ff));
  write_file(folder / "gate.v",
             fmt::format("module {}(input clk_i, enable_i, output clk_o);\nendmodule\n",
                         sim::gates::kClockGate));
  std::string recipe = workshop.run(kYosys, {"-V"});
  for (const char* name : {"cells.lib", "map.ys", "map.abc", "pins.constr"}) {
    recipe += fmt::format("{:x}", fingerprint(read_file(folder / name)));
  }

  Mapping mapping{{.library = &library, .top = options.top}};
  std::map<std::string, fs::path> kept;
  std::vector<std::function<void()>> jobs;
  std::mutex mutex;
  int64_t done = 0;
  const auto report = [&](std::string_view task) {
    if (options.progress) options.progress(task, done, std::ssize(kept));
  };
  std::vector<BlockKind> wanted{{options.top, &Area::control_mm2}};
  for (size_t i = 0; i < wanted.size(); ++i) {
    const std::string module(wanted[i].module);
    const std::string logic = elaborate(workshop, module);
    for (const BlockKind& kind : kBlockKinds) {
      if (kind.module == module) wanted[i].part = kind.part;
      if (logic.find(fmt::format("cell \\{} ", kind.module)) != logic.npos) wanted.push_back(kind);
    }
    const fs::path file = kept[module] =
        folder.parent_path() / fmt::format("{}-{:016x}.blif", module, fingerprint(recipe + logic));
    report("elaborating blocks");
    if (fs::exists(file)) {
      ++mapping.cached_blocks;
      continue;
    }
    jobs.emplace_back([&, module, file] {
      workshop.run(kYosys, {"-q", "../map.ys"}, module);
      fs::rename(folder / module / "block.blif", file);
      const std::lock_guard lock(mutex);
      ++done;
      report("mapping blocks");
    });
  }
  done = mapping.cached_blocks;
  report("mapping blocks");
  run_jobs(std::move(jobs), options.jobs);

  for (const auto& [module, part] : wanted) {
    sim::gates::Block& block = mapping.netlist.blocks[std::string(module)] =
        sim::gates::read_blif(read_file(kept.at(std::string(module))), library);
    block.part = part;
  }
  sim::gates::buffer_instances(mapping.netlist);
  return mapping;
}

}  // namespace systola::explore
