#include "runtime/workload.h"

#include "compiler/graph/length_outputs.h"
#include "compiler/graph/state_ports.h"
#include "isa/program/program_file.h"
#include "runtime/formats/staged_file.h"
#include "runtime/streams.h"

namespace systola::runtime {

namespace fs = std::filesystem;

namespace {

class CuttingDevice : public Device {
 public:
  CuttingDevice(std::unique_ptr<Device> device, std::vector<std::string> output_names)
      : device_(std::move(device)), output_names_(std::move(output_names)) {}

  Inference run(std::span<const Tensor> inputs, const Progress& progress) override {
    Inference inference = device_->run(inputs, progress);
    inference.outputs = graph::cut_to_lengths(inference.outputs, output_names_);
    return inference;
  }
  void reset() override { device_->reset(); }

 private:
  std::unique_ptr<Device> device_;
  std::vector<std::string> output_names_;
};

// What the figures of a model whose work depends on its input are those of.
std::optional<std::string> variation_text(const Backend& backend, bool timing_only) {
  const std::vector<Stage>& stages = backend.stages();
  const bool is_cut = std::ranges::any_of(stages, [](const Stage& stage) {
    return stage.program && !stage.program->arguments.empty();
  });
  const char* exception = is_cut && !timing_only
                              ? ", except in the NPU's last layers, which follow the input"
                              : ", whatever the input";
  std::optional<std::string> text;
  for (const std::string& name : backend.outline().output_names) {
    if (const auto room = graph::BoundOutput::named(name)) {
      return fmt::format("node '{}' computes a size; the figures are those of its bound, {}{}",
                         room->node, room->bound, exception);
    }
    if (const auto length = graph::LengthOutput::named(name); length && !has_jumps(stages)) {
      text = fmt::format(
          "the length of output '{}' depends on values; the figures are those of its longest{}",
          length->output, exception);
    }
  }
  if (timing_only && has_jumps(stages))
    return "the data decides branches or loops; the figures are those of the longest way through "
           "them";
  return text;
}

std::vector<std::string> names_without_states(const Outline& outline) {
  std::vector<std::string> names = outline.output_names;
  std::erase_if(names, graph::is_next_state);
  return names;
}

}  // namespace

std::optional<DeviceKind> device_of_program(const fs::path& file) {
  if (isa::is_program_file(file)) return DeviceKind::systemc;
  if (is_cpu_program_file(file)) return DeviceKind::cpu;
  if (is_opencl_program_file(file)) return DeviceKind::opencl;
  if (is_gpu_program_file(file)) return DeviceKind::gpu;
  return std::nullopt;
}

std::optional<GivenProgram> given_program(const fs::path& file) {
  const std::optional<DeviceKind> device = device_of_program(file);
  return device ? std::optional(GivenProgram{file.string(), *device}) : std::nullopt;
}

std::optional<GivenProgram> given_program(const Source& source) {
  if (source.model() != nullptr) return std::nullopt;
  return GivenProgram{source.name, source.device()};
}

Workload::Workload(const fs::path& file, Options options) : options_(std::move(options)) {
  if (device_of_program(file)) {
    *made_ = load_compiled(Source::load(file), options_);
  } else if (file.extension() == ".s") {
    refuse("{}: it is assembly, which 'systola asm' turns into a program", file.string());
  } else {
    *made_ = compile_model([&] { return Source::load(file); }, options_);
  }
  finish();
}

Workload::Workload(const Source& source, const GivenOptions& given) {
  if (source.model() != nullptr) {
    options_ = resolve(given);
    *made_ = compile_model([&] { return source; }, options_);
  } else {
    options_ = resolve(given, given_program(source));
    *made_ = load_compiled(source, options_);
  }
  finish();
}

Workload::Workload(graph::Graph graph, Options options) : options_(std::move(options)) {
  *made_ = compile_graph(std::move(graph), options_);
  finish();
}

void Workload::finish() {
  options_.kept.reset();  // it holds the earlier weights
  output_names_ = graph::without_lengths(names_without_states(backend().outline()));
  if (const auto text = variation_text(backend(), options_.timing_only())) options_.notify(*text);
  if (program() != nullptr && options_.writer.enabled()) {
    options_.writer.write("program", "s", disassemble_staged(*program(), stages(), false));
  }
  if (stages().empty() || options_.quantization() == nullptr) return;
  const HostWork host = host_work(stages());
  options_.notify(host_text(host));
  if (program() != nullptr && options_.npu()->run.waves && host.npu_stages != 1) {
    if (host.npu_stages == 0) refuse("--waves has nothing to record");
    options_.notify("--waves records only the last of the NPU's stages");
  }
}

std::optional<PlacedGraph> Workload::timed_model() const {
  if (made_->timed_model.empty()) return std::nullopt;
  ByteReader in(made_->timed_model);
  return read_timed_model(in);
}

void Workload::refuse_clipping() {
  if (!made_->inputs.are_given()) return;
  for (const Sample& sample : samples().samples) runtime::refuse_clipping(backend(), sample);
}

std::unique_ptr<Device> Workload::open_device(DeviceKind kind, WriteLogging logging) const {
  const RunOptions run = options_.npu() != nullptr ? options_.npu()->run : RunOptions();
  std::unique_ptr<Device> device = backend().open(kind, {.timing_only = run.timing_only,
                                                         .logging = std::move(logging),
                                                         .waves = run.waves,
                                                         .announce = options_.announce});
  device = keeping_state(std::move(device), backend().outline(), run.timing_only);
  std::vector<std::string> names = names_without_states(backend().outline());
  if (names.size() == output_names_.size()) return device;
  return std::make_unique<CuttingDevice>(std::move(device), std::move(names));
}

}  // namespace systola::runtime
