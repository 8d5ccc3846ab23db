// systola-gpu-run: runs and times a compiled GPU program, on a machine that has only the driver.
#include <getopt.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "cli/exit_status.h"
#include "cli/outputs.h"
#include "cli/print/terminal.h"
#include "core/io/file_guard.h"
#include "core/io/files.h"
#include "core/io/tensors/npy.h"
#include "core/text.h"
#include "runtime/figures/figures_json.h"
#include "runtime/formats/plan_bytes.h"
#include "runtime/gpu/executor.h"

namespace systola::cli {
namespace {

namespace fs = std::filesystem;
using runtime::Json;

constexpr int kMostRepeats = 10'000;
constexpr std::string_view kUsage = R"(Runs a program from 'systola compile --target gpu'.
Usage: systola-gpu-run PROGRAM [OPTIONS]

  --input FILE      A .npy file; one for each input, in the program's order
  --output-dir DIR  Write output_0.npy, output_1.npy, ...
  --json FILE       Write the figures
  --repeat N        Timed runs, after a warm-up
)";

struct Arguments {
  bool help = false;
  fs::path program;
  std::vector<fs::path> inputs;
  fs::path output_dir;
  fs::path json;
  int repeats = 1;
};

struct Figures {
  std::vector<Tensor> outputs;
  double run_seconds = 0;
  runtime::GpuTimes times;
  std::vector<double> launch_seconds;
};

int parse_repeats(std::string_view text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count < 1 || count > kMostRepeats) {
    refuse("--repeat {}: expected a number from 1 to {}", text, kMostRepeats);
  }
  return count;
}

Arguments parse(int argc, char** argv) {
  constexpr std::array<option, 6> kOptions{{{"input", required_argument, nullptr, 'i'},
                                            {"output-dir", required_argument, nullptr, 'o'},
                                            {"json", required_argument, nullptr, 'j'},
                                            {"repeat", required_argument, nullptr, 'r'},
                                            {"help", no_argument, nullptr, 'h'}}};
  Arguments arguments;
  for (int key = 0; (key = ::getopt_long(argc, argv, "h", kOptions.data(), nullptr)) != -1;) {
    if (optarg != nullptr && *optarg == '\0') refuse("an option is given an empty value");
    switch (key) {
      case 'i': arguments.inputs.emplace_back(optarg); break;
      case 'o': arguments.output_dir = optarg; break;
      case 'j': arguments.json = optarg; break;
      case 'r': arguments.repeats = parse_repeats(optarg); break;
      case 'h': return {.help = true};
      default: refuse("see 'systola-gpu-run --help'");  // getopt_long has named the slip
    }
  }
  if (optind != argc - 1) refuse("name one program; see 'systola-gpu-run --help'");
  arguments.program = argv[optind];
  guard_files();
  note_output(arguments.json);
  return arguments;
}

Figures measure(runtime::GpuExecutor& executor, const std::vector<Tensor>& inputs, int repeats) {
  Figures figures;
  std::vector<double> seconds;
  std::vector<runtime::GpuTimes> times;
  executor.run(inputs);
  for (int i = 0; i < repeats; ++i) {
    const runtime::Stopwatch stopwatch;
    runtime::Inference inference = executor.run(inputs);
    seconds.push_back(stopwatch.seconds());
    times.push_back(*inference.gpu_times);
    figures.outputs = std::move(inference.outputs);
  }
  figures.run_seconds = runtime::median(seconds);
  figures.times = median(times);
  figures.launch_seconds = runtime::median_launch_seconds(
      repeats, [&] { return executor.run(inputs, true).launch_seconds; });
  return figures;
}

Json figures_json(const runtime::GpuProgram& program, const std::string& processor,
                  const Figures& figures) {
  const loops::Plan& plan = program.code.plan;
  Json json{{"version", runtime::kFormatVersion},
            {"device", program.code.target.dialect == gpu::Dialect::opencl ? "opencl" : "gpu"},
            {"processor", processor},
            {"quantized", program.arithmetic.quantized},
            {"float16", program.arithmetic.float16},
            {"macs", runtime::plan_macs(plan)},
            {"host_ops", runtime::external_nodes(std::array{&plan})},
            {"run_seconds", figures.run_seconds}};
  add_gpu_times(json, figures.times);
  json["layers"] = Json::array();
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    json["layers"].emplace_back(runtime::launch_json(plan.launches[i]))["seconds"] =
        figures.launch_seconds[i];
  }
  return json;
}

void run(const Arguments& arguments) {
  if (arguments.help) return fmt::print("{}", kUsage);
  const runtime::GpuProgram program = runtime::load_gpu_program(arguments.program);
  const gpu::Program& code = program.code;
  if (code.target.dialect == gpu::Dialect::amdgcn)
    refuse("nothing here loads a code object for {}; compile for --gpu-arch opencl",
           code.target.name());
  std::vector<Tensor> inputs;
  inputs.reserve(arguments.inputs.size());
  for (const fs::path& file : arguments.inputs) inputs.push_back(parse_npy(read_file(file), file));
  runtime::check_inputs(code.plan, inputs);

  const std::string processor =
      runtime::target_text(code) + " on " + runtime::device_text(code.target);
  runtime::GpuExecutor executor(program, runtime::open_machine(code));
  std::optional<Outputs> outputs;
  if (!arguments.output_dir.empty())
    outputs.emplace(arguments.output_dir, code.plan.outputs.size());
  const Figures figures = measure(executor, inputs, arguments.repeats);

  if (outputs) outputs->write(figures.outputs);
  if (!arguments.json.empty()) {
    write_file(arguments.json, json_text(figures_json(program, processor, figures)));
  }
  auto summary = gpu_time_rows(figures.times);
  summary.insert(summary.begin(), {"processor", processor});
  if (const auto nodes = runtime::external_nodes(std::array{&code.plan}); !nodes.empty()) {
    summary.push_back({"interpreted", join(nodes) + ", on the host"});
  }
  print_table(summary, 2);
}

}  // namespace
}  // namespace systola::cli

int main(int argc, char** argv) {
  using namespace systola::cli;
  return exit_status_of("systola-gpu-run", [&] { run(parse(argc, argv)); });
}
