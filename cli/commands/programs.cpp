// The commands that make, convert and check program files.
#include "cli/commands/commands.h"
#include "cli/print/report.h"
#include "cli/print/terminal.h"
#include "core/io/checked_read.h"
#include "core/io/file_guard.h"
#include "core/io/files.h"
#include "core/io/text_file.h"
#include "core/text.h"
#include "isa/program/program_file.h"
#include "runtime/cpu/export_c.h"
#include "runtime/formats/staged_file.h"
#include "runtime/generate/prepare.h"
#include "runtime/update/update.h"

namespace systola::cli {
namespace {

void print_host_work(const std::vector<runtime::Stage>& stages) {
  if (!stages.empty()) fmt::print("{}\n", printable(host_text(host_work(stages))));
}

void print_written(const isa::Program& program, const std::vector<runtime::Stage>& stages,
                   const std::filesystem::path& path) {
  fmt::print("{}\n", printable(fmt::format("{}: {} instructions in {} for {}{}", path.string(),
                                           with_commas(std::ssize(program.instructions)),
                                           counted(std::ssize(program.layers), "layer"),
                                           program.hardware.name(),
                                           program.timing_only ? ", timing only" : "")));
  if (const auto uses = runtime::added_instruction_uses(program); !uses.empty()) {
    fmt::print("added: {}\n", runtime::uses_text(uses));
  }
  print_host_work(stages);
}

void print_written(const runtime::KernelFacts& facts, const std::filesystem::path& path) {
  const loops::Plan& plan = *facts.plans.front();
  fmt::print("{}\n",
             printable(fmt::format("{}: {} and {} of weights for {}", path.string(),
                                   counted(std::ssize(plan.launches), "kernel"),
                                   bytes_text(plan.weights.size_bytes()), facts.processor)));
  if (const auto nodes = runtime::external_nodes(facts.plans); !nodes.empty()) {
    fmt::print("interpreted on the host: {}\n", printable(join(nodes)));
  }
}

void write_decoder(const Arguments& arguments, const runtime::Options& options) {
  const auto [program, precision] =
      compile_decoder(runtime::Source::load(arguments.file), {arguments.context}, options);
  write_file(arguments.output, runtime::staged_bytes(program, {}));
  print_written(program, {}, arguments.output);
  fmt::print("precision: {}\n", precision_text(precision.value()));
}

void export_c(const cpu::Program& program, const Arguments& arguments) {
  const std::filesystem::path& folder = *arguments.options.export_c;
  const std::string name = runtime::c_identifier(arguments.output.stem().string());
  for (const char* ending : {".h", ".o", ".weights"}) {
    note_output(folder / (name + ending));
    std::error_code ignored;
    if (std::filesystem::equivalent(arguments.output, folder / (name + ending), ignored)) {
      refuse("{}: --export-c would replace the program", arguments.output.string());
    }
  }
  runtime::export_c(program, folder, name);
  fmt::print("{}: {}.h, {}.o and {}.weights\n", printable(folder.string()), name, name, name);
}

}  // namespace

void compile(const Arguments& arguments) {
  if (runtime::device_of_program(arguments.file)) {
    refuse("{}: it is already a compiled program", arguments.file.string());
  }
  runtime::GivenOptions options = arguments.options;
  options.compile_only = true;
  if (arguments.context) return write_decoder(arguments, resolve(options));
  const runtime::Workload workload(arguments.file, options);
  write_file(arguments.output, workload.backend().program_bytes());
  if (const auto facts = workload.backend().kernel_facts()) {
    print_written(*facts, arguments.output);
    if (options.export_c) export_c(*workload.backend().cpu_program(), arguments);
  } else {
    print_written(*workload.program(), workload.stages(), arguments.output);
  }
  print_precision(workload);
}

void update(const Arguments& arguments) {
  const auto [bytes, precision] =
      update_program(runtime::Source::load(arguments.file),
                     runtime::Source::load(arguments.weights), arguments.options);
  write_file(arguments.output, bytes);
  fmt::print("{}\n",
             printable(fmt::format("{}: {} with the weights of {}", arguments.output.string(),
                                   arguments.file.string(), arguments.weights.string())));
  if (precision && precision->report) fmt::print("precision: {}\n", precision_text(*precision));
}

void assemble(const Arguments& arguments) {
  runtime::refuse_kernel_program(arguments.file);
  if (isa::is_program_file(arguments.file)) {
    refuse("{}: it is already a compiled program, which 'systola disasm' turns into text",
           arguments.file.string());
  }
  const auto [program, stages] =
      runtime::assemble_staged(read_text_file(arguments.file, kAnySize), arguments.file.string());
  write_file(arguments.output, runtime::staged_bytes(program, stages));
  print_written(program, stages, arguments.output);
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
