// The commands that make, convert and check program files.
#include "cli/commands.h"
#include "cli/terminal.h"
#include "core/files.h"
#include "core/text.h"
#include "isa/assembly.h"
#include "isa/checker.h"
#include "isa/program_file.h"

namespace systola::cli {
namespace {

void save(const isa::Program& program, const std::filesystem::path& path) {
  isa::save_program(program, path);
  fmt::print("{}\n", printable(fmt::format(
                         "{}: {} instructions in {} layers for {}{}", path.string(),
                         with_commas(std::ssize(program.instructions)), program.layers.size(),
                         program.hardware.name(), program.timing_only ? ", timing only" : "")));
}

}  // namespace

void compile(const Arguments& arguments) {
  if (isa::is_program_file(arguments.file)) {
    refuse("{}: it is already a compiled program", arguments.file.string());
  }
  const runtime::Workload workload(arguments.file, arguments.options);
  save(*workload.program(), arguments.output);
}

void assemble(const Arguments& arguments) {
  std::error_code ignored;
  // Text may come through a pipe, which can be read only once.
  if (std::filesystem::is_regular_file(arguments.file, ignored) &&
      isa::is_program_file(arguments.file)) {
    refuse("{}: it is already a compiled program, which 'systola disasm' turns into text",
           arguments.file.string());
  }
  save(isa::assemble(read_file(arguments.file), arguments.file.string()), arguments.output);
}

void disassemble(const Arguments& arguments) {
  write_file(arguments.output, isa::disassemble(isa::load_program(arguments.file)));
}

void check(const Arguments& arguments) {
  const isa::Program program = isa::load_program(arguments.file);
  isa::check(program);
  fmt::print("{}: {} instructions, in bounds and free of races\n",
             printable(arguments.file.string()), with_commas(std::ssize(program.instructions)));
}

}  // namespace systola::cli
