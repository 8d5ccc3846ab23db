#include "runtime/compile.h"

#include <algorithm>

#include "compiler/graph/length_outputs.h"
#include "compiler/graph/printer.h"
#include "compiler/graph/verifier.h"
#include "compiler/passes/pipeline.h"
#include "compiler/passes/rewrites/round_weights.h"
#include "compiler/quantize/plan/structure.h"
#include "core/text.h"
#include "runtime/cpu/backend.h"
#include "runtime/figures/stopwatch.h"
#include "runtime/figures/summaries.h"
#include "runtime/gpu/backend.h"
#include "runtime/gpu/machine.h"
#include "runtime/inputs/calibration.h"
#include "runtime/npu/added_instructions.h"
#include "runtime/npu/backend.h"
#include "runtime/npu/sparsity.h"
#include "runtime/stages/blocks.h"
#include "runtime/streams.h"
#include "runtime/update/recorder.h"

namespace systola::runtime {
namespace {

void require_device(const Options& options) {
  if (options.compile_only) return;
  if (const auto reason = why_absent(options.device())) {
    refuse("the device '{}' is absent: {}; 'ptx-sim' runs the same kernels without one",
           name_of(options.device()), *reason);
  }
}

// All that comes before a back end.
class FrontEnd {
 public:
  FrontEnd(const Options& options, Compilation& made) : options_(options), made_(made) {}

  graph::Flow import_model(const Source& source);
  PlacedGraph prepare(graph::Flow flow);
  const std::vector<LaneExpression>& expressions() const { return lane_expressions_; }

 private:
  using SampleSets = std::vector<precision::SampleSet>;

  PlacedGraph prepare_graph(graph::Graph graph);
  PlacedGraph prepare_blocks(graph::Flow flow);
  bool has_samples() const { return options_.has_calibration() || made_.inputs.are_given(); }
  std::vector<Sample> frames();
  SampleSets sample_sets(const graph::Graph& graph, const Resize& resize);
  graph::Graph resized(const std::vector<InputSpec>& inputs) const;
  std::optional<precision::Goal> goal(bool needs_samples);
  PlacedGraph quantize(graph::Graph graph);
  quantize::Calibrated calibrate(const graph::Graph& graph);
  void note_lane_expressions(const PlacedGraph& model);
  void emit(std::string_view stage, const graph::Graph& graph);

  const Options& options_;
  Compilation& made_;
  // At other sizes, until the model is calibrated.
  std::function<graph::Flow(const std::vector<InputSpec>&)> reimport_;
  bool has_random_weights_ = false;
  scalesim::SparseLayer sparse_layer_;
  InputValues settings_;
  std::vector<LaneExpression> lane_expressions_;
  Origin origin_;
  Recorder recorder_{options_, origin_};
};

graph::Flow FrontEnd::import_model(const Source& source) {
  const onnx_import::OnnxModel& model = *source.model();
  std::ranges::for_each(source.notices, options_.notify);
  recorder_.note_model(model);
  onnx_import::ImportOptions import{.shapes = options_.import.shapes,
                                    .dims = options_.import.dims,
                                    .random_weights = options_.import.random_weights};
  import.fetch = options_.import.fetch;
  import.states = options_.import.states;
  import.rounds_to_bfloat16 = options_.quantization() == nullptr;
  import.check_weights = options_.needs_weights();
  const Stopwatch reading;
  made_.inputs.read(without_states(model.inputs(), import.states), import, options_);
  made_.seconds -= reading.seconds();
  recorder_.settle(import);
  sparse_layer_ = source.sparse_layer;
  has_random_weights_ = source.is_topology ||
                        (options_.import.random_weights && !model.absent_weight_files().empty());
  if (source.is_topology && options_.needs_weights())
    recorder_.note_caveat("a topology has no weights: using seeded random ones");
  graph::Flow flow = model.import_flow(import);
  for (const graph::Port& port : flow.graph.outputs) {
    const auto room = graph::BoundOutput::named(port.name);
    if (!room) continue;
    int64_t& bound = import.dims[graph::BoundOutput::kDimension];
    bound = std::max(bound, room->bound);
  }
  if (options_.has_calibration() &&
      !std::ranges::all_of(made_.inputs.declared(), &ValueInfo::is_settled)) {
    reimport_ = [model, import](const std::vector<InputSpec>& inputs) {
      onnx_import::ImportOptions sized = import;
      for (const InputSpec& input : inputs) {
        sized.shapes[input.name] = input.type.shape;
        sized.values.erase(input.name);
      }
      return model.import_flow(sized);
    };
  }
  recorder_.note_import(import);
  for (const graph::Block& block : flow.blocks) recorder_.note_graph(block.graph);
  recorder_.note_graph(flow.graph);
  settings_ = std::move(import.values);
  for (const graph::Port& port : flow.graph.inputs) settings_.erase(port.name);
  return flow;
}

graph::Graph FrontEnd::resized(const std::vector<InputSpec>& inputs) const {
  graph::Flow other = reimport_(inputs);
  if (!other.blocks.empty()) refuse("the data then decides a branch or a loop");
  if (other.graph.inputs.size() != inputs.size()) refuse("the model then has other inputs");
  return passes::optimize(std::move(other.graph));
}

PlacedGraph FrontEnd::prepare(graph::Flow flow) {
  made_.inputs.specs = without_states(outline_of(flow.graph).inputs);
  PlacedGraph model =
      flow.blocks.empty() ? prepare_graph(std::move(flow.graph)) : prepare_blocks(std::move(flow));
  for (const Stage& stage : model.stages) emit(stage.on_host ? "host" : "quantize", stage.graph);
  if (std::holds_alternative<CpuTarget>(options_.target)) {
    if (model.stages.empty()) emit("for_cpu", model.graph = cpu::for_cpu(model.graph));
    for (Stage& stage : model.stages) {
      if (!stage.on_host) stage.graph = cpu::for_cpu(stage.graph);
    }
  }
  if (options_.npu() != nullptr) note_lane_expressions(model);
  reimport_ = nullptr;
  model.sparse_layer = sparse_layer_;
  model.settings = settings_;
  model.origin = made_.origin = origin_;
  graph::verify(model.graph);
  return model;
}

PlacedGraph FrontEnd::prepare_blocks(graph::Flow flow) {
  const std::string node = std::ranges::find_if(flow.blocks, [](const graph::Block& block) {
                             return block.jump.has_value();
                           })->jump->node;
  if (options_.summaries)
    refuse("the data decides what node '{}' does, so --summaries and 'quantize' cannot take it",
           node);
  if (options_.quantization() != nullptr && options_.quantization()->no_host)
    refuse("--no-host is given, but the data decides what node '{}' does, which takes the host",
           node);
  const auto samples = [&]() -> FlowSamples {
    const auto at_sizes_of = [this](const Sample& sample) {
      std::vector<InputSpec> inputs = made_.inputs.specs;
      for (size_t i = 0; i < inputs.size(); ++i) inputs[i].type = sample[i].type();
      return reimport_(inputs);
    };
    return {sets_by_size(frames(), made_.inputs.specs, nullptr), at_sizes_of, goal(true)};
  };
  PlacedGraph model = place_blocks(std::move(flow), options_, recorder_,
                                   options_.needs_weights() ? std::function(samples) : nullptr);
  made_.precision = model.precision;
  made_.weight_loss = model.weight_loss;
  if (const auto text = shortfall_text(model.precision.value_or(Precision())))
    recorder_.note_caveat(*text);
  return model;
}

PlacedGraph FrontEnd::prepare_graph(graph::Graph graph) {
  emit("import", graph);
  PlacedGraph model{passes::optimize(std::move(graph), std::bind_front(&FrontEnd::emit, this))};
  if (options_.import.int4_weights) {
    made_.weight_loss =
        round_weights(model.graph,
                      has_samples() && options_.needs_weights()
                          ? sample_sets(model.graph, std::bind_front(&FrontEnd::resized, this))
                          : SampleSets(),
                      options_);
    emit("round_weights", model.graph);
  }
  if (options_.quantization() != nullptr) {
    model = quantize(passes::for_lanes(std::exchange(model.graph, {})));
    if (model.stages.empty()) emit("quantize", model.graph);
  } else if (options_.summaries) {
    made_.choices = float_choices(model.graph);
  }
  return model;
}

std::vector<Sample> FrontEnd::frames() {
  constexpr size_t kRandomFrames = 16;
  std::vector<Sample> samples = made_.inputs.calibration_samples(options_);
  if (options_.import.states.empty() || samples.size() != 1) return samples;
  if (has_samples())
    refuse("one frame does not show the range of a state; give --calibrate consecutive frames");
  samples.assign(kRandomFrames, Sample(samples.front()));
  return samples;
}

FrontEnd::SampleSets FrontEnd::sample_sets(const graph::Graph& graph, const Resize& resize) {
  std::vector<Sample> samples = frames();
  if (!options_.import.states.empty()) add_states(graph, samples);
  return sets_by_size(std::move(samples), outline_of(graph).inputs, resize);
}

// It also says what stands in for samples that are needed and not given.
std::optional<precision::Goal> FrontEnd::goal(bool needs_samples) {
  if (needs_samples && !has_samples() && options_.compile_only && !options_.import.random_weights) {
    refuse(
        "a program needs samples for its scales: give --calibrate or --input. For cycles alone, "
        "give --timing-only, or --random-weights to calibrate on random data");
  }
  if (needs_samples && !options_.has_calibration()) {
    const std::string text = "no --calibrate: the model is calibrated on ";
    if (has_samples()) {
      options_.notify(text + "these same inputs, so other inputs may be clipped");
    } else {
      recorder_.note_caveat(text + "random data, so its outputs on real data will be poor");
    }
  }
  // The error of random numbers says nothing of the model's.
  return goal_for(*options_.quantization(), has_samples() && !has_random_weights_);
}

quantize::Calibrated FrontEnd::calibrate(const graph::Graph& graph) {
  const auto sets = [&] {
    return sample_sets(graph, [this](const std::vector<InputSpec>& inputs) {
      const graph::Graph sized = resized(inputs);
      return passes::for_lanes(options_.import.int4_weights ? passes::round_weights(sized).graph
                                                            : sized);
    });
  };
  const auto wanted = [&] {
    const quantize::Structure structure(graph);
    std::optional<precision::Goal> own = goal(structure.needs_samples());
    // A training step's other outputs follow from gradients, whose noise the steps average out.
    if (own) own->first_output_only = std::ranges::count(structure.drifting, true) > 0;
    return own;
  };
  return recorder_.calibrate(graph, sets, wanted, made_.precision);
}

PlacedGraph FrontEnd::quantize(graph::Graph graph) {
  quantize::Calibration calibration;
  if (options_.needs_weights()) {
    calibration = [&] { return calibrate(graph); };
  } else if (!quantize::Structure(graph).ladders.empty()) {
    made_.precision.emplace();
  }
  std::vector<Stage> stages;
  if (!options_.quantization()->no_host) stages = place(graph, calibration);
  if (options_.summaries && !options_.import.states.empty())
    refuse("--state does not go with --summaries or 'quantize'; give the state as an input");
  if (options_.summaries && !stages.empty()) {
    refuse(
        "--summaries needs a model that runs wholly on the NPU, but {}; --fetch can cut it short",
        host_text(host_work(stages)));
  }
  quantize::Choices* choices = options_.summaries ? &made_.choices : nullptr;
  if (stages.empty()) graph = quantize::quantize(graph, calibration, choices);
  if (options_.has_calibration() && !made_.precision) {
    options_.notify("the model needs no scales but its own, so --calibrate is not used");
  }
  return {std::move(graph), std::move(stages), made_.precision};
}

void FrontEnd::note_lane_expressions(const PlacedGraph& model) {
  for (const graph::Graph* graph : model.device_graphs()) {
    std::ranges::move(lane_expressions(*graph), std::back_inserter(lane_expressions_));
  }
  if (options_.writer.enabled())
    options_.writer.write("lanes", "yaml", lane_expressions_yaml(lane_expressions_));
}

void FrontEnd::emit(std::string_view stage, const graph::Graph& graph) {
  if (options_.writer.enabled()) options_.writer.write(stage, "graph", graph::to_text(graph));
}

Compilation compile_flow(const std::function<graph::Flow(FrontEnd&)>& import,
                         const Options& options) {
  const Stopwatch stopwatch;
  Compilation made;
  const auto compiler =
      find_compiler(options, counts_cycles(options.device()) ? &made.timed_model : nullptr);
  FrontEnd front(options, made);
  // Each step takes the only copy of the graph, so that no weight outlives its last use.
  graph::Flow imported = import(front);
  made.backend = compiler(front.prepare(std::move(imported)));
  made.seconds += stopwatch.seconds();
  if (const isa::Program* program = made.backend->npu_program();
      program != nullptr && !options.kept) {
    for (const auto& [spec, count] : added_instruction_uses(*program)) {
      if (count == 0) options.notify(why_unused(*spec, front.expressions()));
    }
  }
  return made;
}

}  // namespace

std::function<std::unique_ptr<Backend>(PlacedGraph)> find_compiler(const Options& options,
                                                                   std::string* timed_model) {
  require_device(options);
  if (const auto* gpu = std::get_if<GpuTarget>(&options.target)) {
    return [&, target = find_gpu_target(*gpu, options.compile_only)](PlacedGraph model) {
      return compile_for_gpu(std::move(model), target, options);
    };
  }
  if (const auto* cpu = std::get_if<CpuTarget>(&options.target)) {
    return [&, target = cpu_target_for(*cpu, options)](PlacedGraph model) {
      return compile_for_cpu(std::move(model), target, options);
    };
  }
  if (options.npu() == nullptr) return reference_backend;
  const auto* kept = kept_program<StagedProgram>(options);
  return [&, timed_model,
          hardware = kept != nullptr ? kept->whole.hardware
                                     : load_hardware(options.npu()->hardware, options.notify)](
             PlacedGraph model) {
    if (timed_model != nullptr) {
      find_sparsity(model, hardware, *options.npu());
      ByteWriter out;
      write_timed_model(out, model);
      *timed_model = std::move(out.bytes());
    }
    return compile_for_npu(std::move(model), hardware, options);
  };
}

std::optional<std::string> why_absent(DeviceKind kind) {
  try {
    if (kind == DeviceKind::gpu) find_gpu();
    if (kind == DeviceKind::opencl) opencl_device_text();
    return std::nullopt;
  } catch (const InputError& error) {
    return error.what();
  }
}

void check_target(const Options& options) {
  find_compiler(options);
}

Compilation compile_model(const std::function<Source()>& model, const Options& options) {
  return compile_flow([&](FrontEnd& front) { return front.import_model(model()); }, options);
}

Compilation compile_graph(graph::Graph graph, const Options& options) {
  return compile_flow([&](FrontEnd&) { return graph::Flow{std::move(graph)}; }, options);
}

Compilation load_compiled(const Source& program, const Options& options) {
  if (const auto* gpu = std::get_if<GpuProgram>(&program.contents))
    within(program.name, [&] { require_dialect(gpu->code.target, options.device()); });
  require_device(options);
  if (!options.timing_only()) program.repeat_caveats(options.notify);
  Compilation made;
  if (const auto* cpu = std::get_if<CpuProgram>(&program.contents)) {
    made.backend = load_for_cpu(*cpu, program.name, std::get<CpuTarget>(options.target));
  } else if (const auto* gpu = std::get_if<GpuProgram>(&program.contents)) {
    made.backend = load_for_gpu(*gpu, program.name, options);
  } else {
    made.backend = load_for_npu(std::get<StagedProgram>(program.contents), program.name,
                                std::get<NpuTarget>(options.target));
  }
  made.inputs.specs = without_states(made.backend->outline().inputs);
  onnx_import::ImportOptions given;
  std::vector<ValueInfo> declared;
  for (const auto& [name, type] : made.inputs.specs) declared.push_back(ValueInfo::of(name, type));
  for (const auto& [name, value] : program.settings())
    declared.push_back(ValueInfo::of(name, value.type()));
  made.inputs.read(declared, given, options);
  within(program.name, [&] { made.inputs.require_settings(program.settings(), given.values); });
  return made;
}

PlacedGraph placed_graph(const std::filesystem::path& file, const Options& options) {
  const Source source = Source::load(file);
  if (source.model() == nullptr) {
    refuse("{}: it is a program, whose hardware is fixed; give the model", source.name);
  }
  Compilation made;
  FrontEnd front(options, made);
  return front.prepare(front.import_model(source));
}

PlacedGraph placed_graph(graph::Graph graph, const Options& options) {
  Compilation made;
  return FrontEnd(options, made).prepare({std::move(graph)});
}

}  // namespace systola::runtime
