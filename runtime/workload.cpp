#include "runtime/workload.h"

#include <algorithm>

#include "compiler/graph/printer.h"
#include "compiler/graph/verifier.h"
#include "compiler/npu/compile.h"
#include "compiler/passes/pipeline.h"
#include "compiler/quantize/calibrate.h"
#include "compiler/quantize/quantize.h"
#include "core/arithmetic.h"
#include "core/files.h"
#include "core/text.h"
#include "isa/program_file.h"
#include "runtime/staged_file.h"
#include "runtime/stopwatch.h"
#include "runtime/summaries.h"

namespace systola::runtime {
namespace {

namespace fs = std::filesystem;

ValueInfo declaration_of(const isa::Binding& binding) {
  ValueInfo info{binding.name, binding.type.dtype};
  info.dims.emplace();
  for (const int64_t size : binding.type.shape) info.dims->push_back({size});
  return info;
}

// A compiled program has settled all of these, and ignoring one would mislead.
void refuse_compiler_options(const fs::path& file, const Options& options) {
  const std::initializer_list<std::pair<bool, const char*>> uses = {
      {options.device == DeviceKind::reference, "--on reference"},
      {options.calibrate.has_value(), "--calibrate"},
      {!options.shapes.empty(), "--shape"},
      {!options.dims.empty(), "--dim"},
      {!options.fetch.empty(), "--fetch"},
      {!options.tiles.empty(), "--tile"},
      {options.no_fusion, "--no-fusion"},
      {options.summaries, "--summaries"},
      {options.random_weights, "--random-weights"}};
  for (const auto& [used, option] : uses) {
    if (used) refuse("{}: it is a compiled program, and {} needs the model", file.string(), option);
  }
}

}  // namespace

Workload::Workload(const fs::path& file, Options options) : options_(std::move(options)) {
  if (options_.timing_only) require_cycles(options_.device, "--timing-only");
  // A wrong ending should not cost the wait for the compiler.
  sim::wave_format_of(options_.waves);
  if (isa::is_program_file(file)) {
    load_program(file);
  } else if (file.extension() == ".s") {
    refuse("{}: it is assembly, which 'systola asm' turns into a program", file.string());
  } else {
    const Stopwatch stopwatch;
    compile_model(file);
    compile_seconds_ = stopwatch.seconds();
  }
  if (program_ && options_.emit)
    emit("program", "s", disassemble_staged(*program_, placed_, false));
  if (!placed_.empty()) announce_placement();
}

void Workload::announce_placement() const {
  const HostWork host = host_work(placed_);
  options_.notify(host_text(host));
  if (options_.waves && host.npu_stages != 1) {
    if (host.npu_stages == 0) refuse("--waves has nothing to record");
    options_.notify("--waves records only the last of the NPU's stages");
  }
}

void Workload::load_program(const fs::path& file) {
  refuse_compiler_options(file, options_);
  StagedProgram loaded = load_staged(file);
  program_ = std::move(loaded.whole);
  placed_ = std::move(loaded.stages);
  if (options_.no_host && !placed_.empty()) {
    refuse("{}: --no-host is given, but {}", file.string(), host_text(host_work(placed_)));
  }
  isa::Hardware& hardware = program_->hardware;
  if (options_.config) {
    refuse(
        "{}: it carries its own configuration, {}; compile the model again for another, or "
        "change the memory with --set",
        file.string(), hardware.name());
  }
  hardware = within(file.string(), [&] { return hardware.with_run_settings(options_.settings); });
  for (Stage& stage : placed_) {
    if (stage.program) stage.program->hardware = hardware;
  }
  if (program_->timing_only && !options_.timing_only) {
    refuse("{}: it was compiled without weights, so it runs only with --timing-only",
           file.string());
  }
  check_stages(*program_, placed_);
  std::vector<ValueInfo> declared;
  for (const isa::Binding& binding : program_->inputs) {
    declared.push_back(declaration_of(binding));
    inputs_.push_back({binding.name, binding.type});
  }
  onnx_import::ImportOptions unused;
  read_inputs(declared, unused);
}

void Workload::compile_model(const fs::path& file) {
  const auto hardware =
      isa::Hardware::load(options_.config.value_or(std::string(kDefaultConfig)), options_.settings);
  const auto model = onnx_import::OnnxModel::load(file);
  onnx_import::ImportOptions import{
      .shapes = options_.shapes, .dims = options_.dims, .random_weights = options_.random_weights};
  import.fetch = options_.fetch;
  read_inputs(model.inputs(), import);
  if (options_.random_weights && !options_.timing_only && !model.absent_weight_files().empty()) {
    options_.notify(
        fmt::format("seeded random weights stand in for {}", join(model.absent_weight_files())));
  }
  const auto observe = [&](std::string_view stage, const graph::Graph& graph) {
    if (options_.emit) emit(stage, "graph", graph::to_text(graph));
  };
  graph::Graph graph = model.import(import);
  observe("import", graph);
  graph = passes::optimize(std::move(graph), observe);
  for (const graph::Port& port : graph.inputs) {
    inputs_.push_back({port.name, {port.dtype, graph[port.node].type.shape}});
  }
  if (options_.device != DeviceKind::reference || options_.quantized) {
    graph = quantize(graph, model.inputs());
    if (placed_.empty()) observe("quantize", graph);
    for (const Stage& stage : placed_) observe(stage.on_host ? "host" : "quantize", stage.graph);
  } else if (options_.summaries) {
    choices_ = float_choices(graph);
  }
  graph::verify(graph);
  if (options_.device == DeviceKind::reference) {
    graph_ = std::move(graph);
    return;
  }
  npu::CompileOptions compile{
      .fusion = !options_.no_fusion, .tiles = options_.tiles, .progress = options_.progress};
  if (options_.emit) {
    compile.observer = [&](std::string_view stage, const std::string& text) {
      emit(stage, "txt", text);
    };
  }
  if (!placed_.empty()) {
    program_ = compile_stages(placed_, graph, hardware, compile, options_.timing_only);
    return;
  }
  program_ = npu::compile(graph, hardware, compile);
  program_->timing_only = options_.timing_only;
  // Without the graph, each layer's weights are freed as soon as they are packed.
  graph = {};
  for (const isa::Segment& segment : program_->constants) {
    if (!options_.timing_only) segment.contents.get();
  }
}

void Workload::read_inputs(const std::vector<ValueInfo>& declared,
                           onnx_import::ImportOptions& import) {
  declared_ = declared;
  given_ = read_input_files(options_.inputs, declared, options_.notify);
  settle_inputs(given_, declared, import, options_.notify);
}

graph::Graph Workload::quantize(const graph::Graph& graph, const std::vector<ValueInfo>& declared) {
  bool calibrated = false;
  const quantize::Calibration calibration = [&] {
    calibrated = true;
    if (options_.calibrate) {
      return quantize::calibrate(
          graph, read_calibration(*options_.calibrate, declared, inputs_, options_.notify),
          options_.progress);
    }
    const std::vector<Sample>& own = samples().samples;
    options_.notify(fmt::format(
        "no --calibrate: the model is calibrated on {}",
        given_.empty() ? "random data, so its cycles hold but its outputs on real data will be poor"
                       : "these same inputs, so other inputs may be clipped"));
    return quantize::calibrate(graph, own, options_.progress);
  };
  std::vector<std::string> warnings;
  const quantize::Calibration ranges = options_.timing_only ? nullptr : calibration;
  if (!options_.no_host) placed_ = place(graph, ranges, &warnings);
  if (options_.summaries && !placed_.empty()) {
    refuse(
        "--summaries needs a model that runs wholly on the NPU, but {}; --fetch can cut it short",
        host_text(host_work(placed_)));
  }
  quantize::Choices* choices = options_.summaries ? &choices_ : nullptr;
  graph::Graph quantized =
      placed_.empty() ? quantize::quantize(graph, ranges, &warnings, choices) : graph;
  std::ranges::for_each(warnings, options_.notify);
  if (options_.calibrate && !calibrated && !options_.timing_only) {
    options_.notify("the model needs no scales but its own, so --calibrate is not used");
  }
  return quantized;
}

void Workload::emit(std::string_view stage, std::string_view ending, const std::string& text) {
  make_directory(*options_.emit);
  write_file(*options_.emit / fmt::format("{:02}-{}.{}", stages_++, stage, ending), text);
}

int64_t program_macs(const isa::Program& program) {
  int64_t total = 0;
  for (const isa::Layer& layer : program.layers) total = checked_add(total, layer.macs);
  return total;
}

int64_t Workload::macs() const {
  if (graph_) return graph::model_macs(*graph_);
  return checked_add(program_macs(*program_), host_work(placed_).macs);
}

std::vector<std::string> Workload::output_names() const {
  std::vector<std::string> names;
  if (graph_)
    std::ranges::transform(graph_->outputs, std::back_inserter(names), &graph::Port::name);
  if (program_)
    std::ranges::transform(program_->outputs, std::back_inserter(names), &isa::Binding::name);
  return names;
}

std::vector<Sample> Workload::calibration_samples() {
  if (!options_.calibrate) return samples().samples;
  return read_calibration(*options_.calibrate, declared_, inputs_, options_.notify);
}

const Samples& Workload::samples() {
  if (samples_) return *samples_;
  if (options_.timing_only || inputs_.empty()) return samples_.emplace(Samples{{Sample{}}});
  if (!given_.empty()) return samples_.emplace(split_samples(given_, inputs_));
  options_.notify("no --input: using seeded random data");
  return samples_.emplace(Samples{{random_sample(inputs_)}});
}

std::unique_ptr<Device> Workload::open_device(DeviceKind kind, WriteLogging logging) const {
  const SimulatorOptions simulator{.timing_only = options_.timing_only,
                                   .logging = logging,
                                   .waves = options_.waves,
                                   .announce = options_.announce};
  if (placed_.empty()) {
    return graph_ ? open_reference(*graph_) : open_simulator(kind, *program_, simulator);
  }
  std::vector<std::string> input_names;
  std::ranges::transform(inputs_, std::back_inserter(input_names), &InputSpec::name);
  return open_stages(kind, placed_, input_names, output_names(), simulator);
}

}  // namespace systola::runtime
