// The commands that write a self-contained hardware package, or only its manual and header.
#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/commands/given_hardware.h"
#include "cli/print/terminal.h"
#include "isa/generate/package.h"
#include "runtime/handover/package.h"

namespace systola::cli {
namespace {

namespace fs = std::filesystem;

void save(const runtime::Package& package, const fs::path& folder, const isa::Hardware& hardware,
          const runtime::Notify& notify) {
  runtime::write_package(package, folder, notify);
  fmt::print("{}\n",
             printable(fmt::format(
                 "{}: {} files for {}, hardware id {:#018x}; start at its README.md",
                 folder.string(), package.size(), hardware.name(), isa::hardware_id(hardware))));
}

void export_hardware(const fs::path& folder, const runtime::GivenOptions& options) {
  const isa::Hardware hardware = hardware_alone(options);
  save(runtime::hardware_package(hardware), folder, hardware, options.notify);
}

void export_program(const fs::path& folder, const fs::path& file,
                    const runtime::GivenOptions& options) {
  runtime::Workload workload(file, program_options(file, options));
  if (workload.program()->outputs.empty()) {
    options.notify("the program has no outputs, so its testbench shows only that it ends");
  }
  save(runtime::program_package(workload), folder, workload.program()->hardware, options.notify);
}

}  // namespace

void export_rtl(const Arguments& arguments) {
  if (arguments.output.empty()) refuse("-o needs the name of a folder");
  if (arguments.program) {
    export_program(arguments.output, *arguments.program, arguments.options);
  } else {
    export_hardware(arguments.output, arguments.options);
  }
}

void export_isa(const Arguments& arguments) {
  const isa::Hardware hardware =
      load_hardware(arguments.options.hardware, arguments.options.notify);
  runtime::write_package(runtime::isa_package(hardware), arguments.output,
                         arguments.options.notify);
  fmt::print("{}\n", printable(fmt::format("{}: isa.md and systola_hardware.h for {}",
                                           arguments.output.string(), hardware.name())));
}

}  // namespace systola::cli
