// systola train, and systola average
#include "cli/commands/commands.h"
#include "cli/exit_status.h"
#include "cli/print/report.h"
#include "cli/print/terminal.h"
#include "core/io/files.h"
#include "core/text.h"
#include "explore/report/run_page.h"
#include "runtime/figures/figures_json.h"
#include "simulator/trace.h"

namespace systola::cli {
namespace {

std::string weights_text(const runtime::Training& training) {
  constexpr size_t kMostNames = 4;
  int64_t elements = 0;
  std::vector<std::string> names;
  for (const auto& [name, count] : training.weights) {
    elements += count;
    names.push_back(name);
  }
  return fmt::format(
      "{} in {}", counted(elements, "weight"),
      names.size() > kMostNames ? counted(std::ssize(names), "tensor") : join(names));
}

void print_training(const runtime::Training& training, const std::filesystem::path& output) {
  Rows rows{{"trains", weights_text(training)},
            {"a step",
             fmt::format("{}, {} and {}", counted(training.batch, "example"),
                         runtime::name_of(training.loss), runtime::name_of(training.optimizer))},
            {"state", bytes_text(training.state_bytes) + " of weights and moments"}};
  if (training.workload.program() != nullptr) {
    rows.push_back({"memory", bytes_text(memory_bytes(training.workload.backend())) +
                                  " of DRAM, for all that the NPU's step holds"});
  } else {
    rows.push_back({"time", fmt::format("{:.4g} ms a step on {}", 1000 * training.step.run_seconds,
                                        name_of(training.workload.options().device()))});
  }
  if (!training.losses.empty()) {
    rows.push_back(
        {"loss",
         fmt::format("{:.4g} on the first batches before training; the last epoch's mean is {:.4g}",
                     *training.initial_loss, training.losses.back())});
    rows.push_back({"steps", fmt::format("{}, from a learning rate of {:g}",
                                         with_commas(training.steps), training.learning_rate)});
    rows.push_back({"wrote", output.string()});
  }
  print_table(rows, 2);
}

}  // namespace

void train(const Arguments& arguments) {
  runtime::GivenOptions given = arguments.options;
  const bool needs_cycles = given.run.timing_only || given.hardware.config ||
                            !given.hardware.settings.empty() || arguments.trace || arguments.report;
  given.device = arguments.device.value_or(needs_cycles ? given.device : runtime::DeviceKind::cpu);
  if (arguments.trace) runtime::require_cycles(given.device, "--trace");
  if (arguments.report) runtime::require_cycles(given.device, "--report");
  if (given.run.waves && given.device != runtime::DeviceKind::rtl) refuse("--waves needs --on rtl");
  runtime::TrainOptions options = arguments.train;
  options.output = arguments.output;
  if (arguments.labels) {
    options.labels = {"", arguments.labels->string(), runtime::read_targets(*arguments.labels)};
  }
  options.is_interrupted = is_interrupted;
  options.on_epoch = [&](int64_t epoch, double loss) {
    given.announce(fmt::format("epoch {} of {}: loss {:.4g}", epoch, options.epochs, loss));
  };
  const runtime::Training training =
      train_model(runtime::load_trainable(arguments.file), given, options);
  const runtime::RunResult& step = training.step;

  if (arguments.json) write_file(*arguments.json, json_text(training_json(training)));
  if (training.was_interrupted) {
    throw Interruption(training.steps == 0
                           ? "interrupted before the first step"
                           : fmt::format("interrupted: {} has the weights of step {}",
                                         arguments.output.string(), training.steps));
  }
  if (arguments.trace)
    write_file(*arguments.trace, sim::chrome_trace(*training.workload.program(), *step.timeline));
  if (arguments.report) {
    const std::string title = runtime::step_title(arguments.file);
    write_file(*arguments.report, explore::run_report(title, training.workload, step));
  }
  if (step.profile) {
    print_report({training.workload, step});
    fmt::print("\n");
  }
  print_training(training, arguments.output);
}

void average(const Arguments& arguments) {
  runtime::average_models(arguments.average.models, arguments.average.counts, arguments.output);
  fmt::print("{}: the mean of {}\n", printable(arguments.output.string()),
             counted(std::ssize(arguments.average.models), "model"));
}

}  // namespace systola::cli
