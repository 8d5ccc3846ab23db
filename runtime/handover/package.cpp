#include "runtime/handover/package.h"

#include <algorithm>

#include "core/io/files.h"
#include "core/io/output_folder.h"
#include "core/text.h"
#include "isa/generate/c_header.h"
#include "isa/generate/manual.h"
#include "isa/generate/package.h"
#include "isa/generate/register_map.h"
#include "runtime/handover/program.h"
#include "runtime/handover/text.h"

namespace systola::runtime {
namespace {

namespace fs = std::filesystem;

isa::SourceFile copied(const std::string& path) {
  return {path, read_file(data_directory() / "rtl" / "handover" / path)};
}

isa::SourceFile readme(const isa::Hardware& hardware) {
  constexpr std::string_view kGap = "@CONFIGURATION@";
  const isa::Config& config = hardware.config();
  const std::string table = fmt::format(
      "| Configuration | {} |\n|---|---|\n| Hardware id | `{:#018x}` |\n"
      "| Array | {} rows by {} columns, int8 |\n| Vector lanes | {}, float32 |\n"
      "| Scratchpad | {} banks of {} bytes |\n| Accumulator | {} banks of {} rows |\n"
      "| AXI4 masters | {} data bits, bursts of up to {} beats |\n",
      markdown_text(hardware.name()), isa::hardware_id(hardware), config.rows, config.cols,
      config.lanes, config.scratchpad_banks, config.bank_bytes, config.accumulator_banks,
      config.accumulator_bank_rows, 8 * config.bus_bytes, config.burst_bytes / config.bus_bytes);
  isa::SourceFile file = copied("README.md");
  const size_t gap = file.text.find(kGap);
  if (gap == std::string::npos) refuse("rtl/handover/README.md lacks {}", kGap);
  file.text.replace(gap, kGap.size(), table);
  return file;
}

// Without its preface and its links to other pages, which are about Systola's own checkout.
std::string lone_manual(const isa::Hardware& hardware) {
  std::string text = isa::manual(hardware);
  const size_t title_end = text.find('\n') + 1;
  text.erase(title_end, text.rfind("\n## Parameters\n") - title_end);
  for (size_t at = 0; (at = text.find("](", at)) != std::string::npos; ++at) {
    const size_t open = text.rfind('[', at);
    const size_t close = text.find(')', at);
    if (open == std::string::npos || close == std::string::npos) continue;
    if (text.substr(at, close - at).find(".md") == std::string::npos) continue;
    text.erase(at, close + 1 - at).erase(open, 1);
  }
  return text;
}

}  // namespace

Package isa_package(const isa::Hardware& hardware) {
  return {{"systola_hardware.h", isa::c_header(hardware)}, {"isa.md", lone_manual(hardware)}};
}

Package hardware_package(const isa::Hardware& hardware) {
  Package package = isa::design_sources(hardware);
  std::string list;
  for (const isa::SourceFile& source : package) list += source.path + "\n";
  package.push_back({"files.f", list});
  package.push_back(readme(hardware));
  package.push_back({"docs/registers.md", isa::register_map(hardware)});
  package.push_back({"docs/isa.md", lone_manual(hardware)});
  package.push_back({"driver/systola_hardware.h", isa::c_header(hardware)});
  for (const char* path :
       {"LICENSE", "driver/systola.h", "driver/systola_control.c", "driver/systola_tensors.c"}) {
    package.push_back(copied(path));
  }
  return package;
}

Package program_package(Workload& workload) {
  Package package = hardware_package(workload.program()->hardware);
  std::ranges::move(program_files(workload), std::back_inserter(package));
  for (const char* name : {"Makefile", "axi_memory.hh", "board.hh", "testbench.cc"}) {
    package.push_back(copied(std::string("testbench/") + name));
  }
  return package;
}

void write_package(const Package& package, const fs::path& folder, const Notify& notify) {
  // The generated SystemVerilog package comes first, so it marks even a folder left half written.
  std::error_code ignored;
  if (!fs::exists(folder / package.front().path, ignored)) {
    for (const isa::SourceFile& file : package) {
      if (!fs::exists(folder / file.path, ignored)) continue;
      refuse(
          "{}: it is no part of an exported package, and would be replaced; choose another folder",
          (folder / file.path).string());
    }
  }
  const auto is_written = [&](const std::string& name) {
    return std::ranges::any_of(package, [&](const isa::SourceFile& file) {
      return file.path == name || file.path.starts_with(name + "/");
    });
  };
  // A program's folders are ours to remove only if the list has their files.
  const bool has_hardware = is_written("files.f");
  OutputFolder files(folder, has_hardware ? "package" : "isa", [&](const std::string& name) {
    return has_hardware && name == "program" && !fs::exists(folder / ".systola-package", ignored);
  });
  files.refuse_strangers(is_written);
  std::vector<std::string> kept;
  for (const isa::SourceFile& file : package) {
    if (!files.add_unless_edited(file.path, file.text)) kept.push_back(file.path);
  }
  files.commit();
  if (!kept.empty()) notify(fmt::format("your edits of {} are kept", join(kept)));
}

}  // namespace systola::runtime
