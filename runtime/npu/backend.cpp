#include "runtime/npu/backend.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "isa/check/effort.h"
#include "runtime/formats/staged_file.h"
#include "runtime/generate/decoder.h"
#include "runtime/npu/compile.h"
#include "runtime/npu/sparsity.h"
#include "runtime/npu/tuning.h"
#include "runtime/update/recorder.h"
#include "simulator/memory/dram.h"

namespace systola::runtime {
namespace {

Outline outline_of(const StagedProgram& program) {
  Outline outline{.macs = checked_add(program_macs(program.whole), host_work(program.stages).macs)};
  for (const isa::Binding& input : program.whole.inputs) {
    outline.inputs.push_back({input.name, input.type});
  }
  for (const isa::Binding& output : program.whole.outputs) {
    outline.output_names.push_back(output.name);
  }
  return outline;
}

// Each inference has fresh memory, but for the state that the one before has left.
class StatefulDevice : public Device {
 public:
  StatefulDevice(DeviceKind kind, const isa::Program& stored, const isa::Program& run,
                 SimulatorOptions options)
      : kind_(kind), stored_(stored), run_(run), options_(std::move(options)) {}

  Inference run(std::span<const Tensor> inputs, const Progress& progress) override {
    const std::shared_ptr<sim::Dram> earlier =
        std::exchange(options_.memory, memory_for(kind_, stored_, options_.timing_only));
    for (const auto& [name, address, size_bytes] : stored_.state) {
      if (!earlier) break;
      std::ranges::copy(earlier->bytes().subspan(address, size_bytes),
                        options_.memory->bytes().begin() + address);
    }
    return open_simulator(kind_, run_, options_)->run(inputs, progress);
  }
  void reset() override { options_.memory = nullptr; }

  Tensor state(const std::string& name, const TensorType& type) const override {
    Tensor value(type.dtype, type.shape);
    if (options_.memory) std::ranges::copy(bytes_of(name, type), value.data());
    return value;
  }
  void set_state(const std::string& name, const Tensor& value) override {
    if (!options_.memory) options_.memory = memory_for(kind_, stored_, false);
    std::copy_n(value.data(), value.size_bytes(), bytes_of(name, value.type()).begin());
  }

 private:
  std::span<std::byte> bytes_of(const std::string& name, const TensorType& type) const {
    const auto region = std::ranges::find(stored_.state, name, &isa::StateRegion::name);
    SYSTOLA_ASSERT(region != stored_.state.end() && region->size_bytes >= type.size_bytes());
    return options_.memory->bytes().subspan(region->address, type.size_bytes());
  }

  DeviceKind kind_;
  const isa::Program& stored_;
  const isa::Program& run_;
  SimulatorOptions options_;
};

class NpuBackend : public Backend {
 public:
  NpuBackend(Outline outline, StagedProgram program, std::optional<isa::Program> stored)
      : Backend(std::move(outline), std::move(program.stages)),
        whole_(std::move(program.whole)),
        stored_(std::move(stored)) {}

  std::unique_ptr<Device> open(DeviceKind kind, const SimulatorOptions& options) const override {
    if (stored_) return std::make_unique<StatefulDevice>(kind, *stored_, whole_, options);
    if (stages().empty()) return open_simulator(kind, whole_, options);
    // A simulator sees one stage, and the limit is on all. The RTL has a limit on cycles instead.
    const bool computes = !options.timing_only && kind != DeviceKind::rtl;
    const auto simulation = computes ? isa::Simulation::values : isa::Simulation::timing;
    isa::check_effort(isa::simulation_steps(whole_, simulation), simulation);
    return open_staged(kind, options);
  }
  std::string program_bytes() const override { return staged_bytes(*stored_program(), stages()); }
  const isa::Program* stored_program() const override { return stored_ ? &*stored_ : &whole_; }
  const isa::Program* npu_program() const override { return &whole_; }

 private:
  isa::Program whole_;
  std::optional<isa::Program> stored_;  // if `whole_` is one run of it, or it has state
};

std::unique_ptr<Backend> npu_backend(StagedProgram program,
                                     std::optional<isa::Program> stored = {}) {
  Outline outline = outline_of(program);
  return std::make_unique<NpuBackend>(std::move(outline), std::move(program), std::move(stored));
}

std::unique_ptr<Backend> with_state(isa::Program program) {
  std::optional<isa::Program> stored;
  if (!program.state.empty()) stored = program;
  return npu_backend({std::move(program)}, std::move(stored));
}

// The host's stages are the new model's own.
std::unique_ptr<Backend> relinked(StagedProgram program, PlacedGraph model,
                                  const Options& options) {
  Recorder recorder(options, model.origin);
  if (!std::ranges::equal(program.stages, model.stages, {}, &Stage::on_host, &Stage::on_host))
    refuse("the model has other stages than the program; compile it again");
  if (model.stages.empty()) recorder.relink({&model.graph, 1}, program.whole);
  for (size_t s = 0; s < model.stages.size(); ++s) {
    Stage& stage = program.stages[s];
    if (stage.on_host) {
      stage = std::move(model.stages[s]);
    } else {
      within_stage(s, [&] { recorder.relink({&model.stages[s].graph, 1}, *stage.program); });
    }
  }
  isa::Program& whole = program.whole;
  whole.origin = origin_bytes(model.origin);
  if (!model.stages.empty()) {
    whole.instructions = {};
    whole.instruction_layers = {};
    whole.layers = {};
    join_stages(whole, program.stages);
  }
  check_stages(whole, program.stages);
  return model.stages.empty() ? with_state(std::move(whole)) : npu_backend(std::move(program));
}

}  // namespace

void apply_run_options(StagedProgram& program, const NpuTarget& target) {
  if (target.quantization.no_host && !program.stages.empty()) {
    refuse("--no-host is given, but {}", host_text(host_work(program.stages)));
  }
  isa::Hardware& hardware = program.whole.hardware;
  if (target.hardware.config) {
    refuse(
        "it carries its own configuration, {}; compile the model again for another, or change the "
        "memory with --set",
        hardware.name());
  }
  hardware = hardware.with_run_settings(target.hardware.settings);
  for (Stage& stage : program.stages) {
    if (stage.program) stage.program->hardware = hardware;
  }
  if (program.whole.timing_only && !target.run.timing_only) {
    refuse("it was compiled without weights, so it runs only with --timing-only");
  }
}

std::unique_ptr<Backend> compile_for_npu(PlacedGraph model, const isa::Hardware& hardware,
                                         const Options& options) {
  const auto& target = std::get<NpuTarget>(options.target);
  if (const auto* kept = kept_program<StagedProgram>(options))
    return relinked(*kept, std::move(model), options);
  Recorder recorder(options, model.origin);
  find_sparsity(model, hardware, target);
  npu::CompileOptions compile{
      .fusion = !target.no_fusion, .tiles = target.tiles, .progress = options.progress};
  if (target.tuning) compile.tuning.choices = quicker_choices(model, hardware, options);
  if (options.writer.enabled()) {
    compile.observer = [&](std::string_view stage, const std::string& text) {
      options.writer.write(stage, "txt", text);
    };
  }
  if (!model.stages.empty()) {
    isa::Program whole = compile_stages(model.stages, model.graph, hardware, compile,
                                        target.run.timing_only, &recorder);
    whole.settings = model.settings;
    if (!whole.timing_only) whole.origin = origin_bytes(model.origin);
    return npu_backend({std::move(whole), std::move(model.stages)});
  }
  isa::Program program = compile_never_slower(model.graph, hardware, compile);
  program.timing_only = target.run.timing_only;
  program.settings = model.settings;
  recorder.note_linkage({&model.graph, 1}, program);
  if (!program.timing_only) program.origin = origin_bytes(model.origin);
  // Without the graph, each layer's weights are freed as soon as they are packed.
  model.graph = {};
  for (const isa::Segment& segment : program.constants) {
    if (!target.run.timing_only) segment.contents.get();
  }
  return with_state(std::move(program));
}

std::unique_ptr<Backend> load_for_npu(StagedProgram program, const std::string& name,
                                      const NpuTarget& target) {
  within(name, [&] { apply_run_options(program, target); });
  check_stages(program.whole, program.stages);
  const isa::Program& whole = program.whole;
  const isa::Invocation& invocation = target.run.invocation;
  if (whole.entries.empty() && whole.arguments.empty() && whole.state.empty() &&
      invocation.entry.empty() && invocation.arguments.empty()) {
    return npu_backend(std::move(program));
  }
  if (is_decoder_program(whole) && invocation.entry.empty()) {
    refuse("{}: it is a decoder, which 'systola generate' runs; --entry runs one step of it", name);
  }
  isa::Program run = within(name, [&] { return isa::specialize(whole, invocation); });
  return npu_backend({std::move(run)}, std::move(program.whole));
}

int64_t program_macs(const isa::Program& program) {
  int64_t total = 0;
  for (const isa::Layer& layer : program.layers) total = checked_add(total, layer.macs);
  return total;
}

}  // namespace systola::runtime
