// Parses the command line, runs a command, and turns failures into exit statuses.
#include "cli/exit_status.h"
#include "cli/main/command_line.h"
#include "cli/main/usage.h"
#include "cli/print/terminal.h"
#include "core/io/file_guard.h"
#include "explore/workers.h"

namespace systola::cli {
namespace {

BadUsage usage_of(const CLI::App& app, const CLI::ParseError& error) {
  BadUsage usage{.unknown = app.remaining(true), .complaint = error.what()};
  if (app.get_subcommands().empty()) {
    for (const CLI::App* command : app.get_subcommands({}))
      usage.known.push_back(command->get_name());
    return usage;
  }
  const CLI::App& command = *app.get_subcommands().front();
  usage.command = command.get_name();
  for (const CLI::Option* option : command.get_options()) usage.known.push_back(option->get_name());
  return usage;
}

void parse_and_run(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "search") {
    refuse(
        "a search runs from Python, with the extra systola[search]: "
        "systola.search(\"sweep.yaml\", \"out\", points=200)");
  }
  if (argc == 2 && std::string_view(argv[1]) == "worker") return explore::serve_jobs();
  explore::worker_program() = "/proc/self/exe";
  guard_files();
  Terminal terminal;
  Arguments arguments;
  arguments.options.notify = [&](const std::string& text) { terminal.note(text); };
  arguments.options.announce = [&](const std::string& text) { terminal.announce(text); };
  arguments.options.progress = [&](std::string_view task, int64_t done, int64_t total) {
    terminal.progress(task, done, total);
  };
  CLI::App app("Compiles ONNX models for a systolic-array NPU, and runs them cycle by cycle.",
               "systola");
  app.set_version_flag("--version", "systola " SYSTOLA_VERSION);
  app.require_subcommand(1);
  add_commands(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    refuse_usage(usage_of(app, error));
  }
}

}  // namespace
}  // namespace systola::cli

int main(int argc, char** argv) {
  return systola::cli::exit_status_of("systola", [&] { systola::cli::parse_and_run(argc, argv); });
}
