// The commands that make, convert and check program files.
#include "cli/commands.h"
#include "cli/terminal.h"
#include "core/files.h"
#include "core/text.h"
#include "isa/program_file.h"
#include "runtime/staged_file.h"

namespace systola::cli {
namespace {

void print_host_work(const std::vector<runtime::Stage>& stages) {
  if (!stages.empty()) fmt::print("{}\n", printable(host_text(host_work(stages))));
}

void save(const isa::Program& program, const std::vector<runtime::Stage>& stages,
          const std::filesystem::path& path) {
  write_file(path, runtime::staged_bytes(program, stages));
  fmt::print("{}\n", printable(fmt::format(
                         "{}: {} instructions in {} layers for {}{}", path.string(),
                         with_commas(std::ssize(program.instructions)), program.layers.size(),
                         program.hardware.name(), program.timing_only ? ", timing only" : "")));
  print_host_work(stages);
}

}  // namespace

void compile(const Arguments& arguments) {
  if (isa::is_program_file(arguments.file)) {
    refuse("{}: it is already a compiled program", arguments.file.string());
  }
  const runtime::Workload workload(arguments.file, arguments.options);
  save(*workload.program(), workload.stages(), arguments.output);
}

void assemble(const Arguments& arguments) {
  std::error_code ignored;
  // Text may come through a pipe, which can be read only once.
  if (std::filesystem::is_regular_file(arguments.file, ignored) &&
      isa::is_program_file(arguments.file)) {
    refuse("{}: it is already a compiled program, which 'systola disasm' turns into text",
           arguments.file.string());
  }
  const auto [program, stages] =
      runtime::assemble_staged(read_file(arguments.file), arguments.file.string());
  save(program, stages, arguments.output);
}

void disassemble(const Arguments& arguments) {
  const auto [program, stages] = runtime::load_staged(arguments.file);
  write_file(arguments.output, runtime::disassemble_staged(program, stages));
}

void check(const Arguments& arguments) {
  const auto [program, stages] = runtime::load_staged(arguments.file);
  runtime::check_stages(program, stages);
  fmt::print("{}: {} instructions, in bounds and free of races\n",
             printable(arguments.file.string()), with_commas(std::ssize(program.instructions)));
  print_host_work(stages);
}

}  // namespace systola::cli
