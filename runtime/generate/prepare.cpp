#include "runtime/generate/prepare.h"

#include "compiler/decoder/entries.h"
#include "compiler/decoder/import.h"
#include "compiler/graph/printer.h"
#include "compiler/passes/pipeline.h"
#include "compiler/passes/rewrites/round_weights.h"
#include "compiler/quantize/quantize.h"
#include "compiler/quantize/unsupported.h"
#include "core/arithmetic.h"
#include "runtime/compile.h"
#include "runtime/figures/stopwatch.h"
#include "runtime/npu/backend.h"
#include "runtime/update/recorder.h"

namespace systola::runtime {
namespace {

// Without samples, a prompt is continued by the float model to at least so many tokens: a few alone
// would give ranges that the later ones pass.
constexpr int64_t kOwnCalibrationTokens = 128;
// Of a prompt, where its length is not known beforehand.
constexpr int64_t kUsualChunk = 32;

void check_use(const DecoderUse& use, int64_t context, int64_t vocabulary) {
  if (use.request) check_request(*use.request, context, vocabulary);
  check_rows(use.scored_rows, context, vocabulary);
}

// Equal chunks waste least.
int64_t chunk_for(const DecoderUse& use, int64_t context) {
  if (use.is_first_of_many) return std::min(kUsualChunk, context);
  if (!use.request) return 1;
  const int64_t length = std::ssize(use.request->prompt);
  return ceil_div(length, ceil_div(length, kPromptChunk));
}

class Preparer {
 public:
  Preparer(const Source& source, const DecoderUse& use, const Options& options)
      : model_(*source.model()), use_(use), options_(options), context_(context_for(use)) {
    import_ = {.dims = options.import.dims,
               .random_weights = options.import.random_weights,
               .check_weights = options.needs_weights(),
               .rounds_to_bfloat16 = false};
    source_ = use.request && use.request->source ? use.request->source : given_source(options);
    const auto input = decoder::source_input(model_);
    if (!input && source_) refuse("--input does nothing to a decoder that has no encoder");
    for (const auto& [name, shape] : options.import.shapes) {
      if (!input || name != input->name)
        refuse("--shape does nothing to a decoder, but for an encoder's output");
      import_.shapes[name] = shape;
    }
    if (source_) import_.shapes.try_emplace(input->name, source_->shape());
    if (input && !source_ && options.needs_weights() && !recorder_.lacks_samples())
      refuse("the model reads an encoder's output; give it with --input");
  }

  PlacedGraph run() {
    check_use(use_, context_, INT64_MAX);
    recorder_.note_model(model_);
    recorder_.note_import(import_);
    origin_.context = context_;
    graph::Graph imported =
        decoder::import_decoder(model_, import_, decoder::kImportedTokens, context_);
    const int64_t vocabulary = imported[imported.outputs.front().node].type.shape.back();
    check_use(use_, context_, vocabulary);
    read_rows(vocabulary);
    emit("import", imported);
    recorder_.note_graph(imported);
    PlacedGraph made{passes::optimize(std::move(imported))};
    if (options_.import.int4_weights) made.weight_loss = round_weights(made.graph);
    emit("optimize", made.graph);
    if (options_.quantization() == nullptr) return made;

    const graph::Graph real = passes::for_lanes(std::exchange(made.graph, {}));
    made.precision.emplace();
    quantize::Calibration calibration;
    if (options_.needs_weights()) calibration = [&] { return calibrate(real, made.precision); };
    try {
      made.graph = quantize::quantize(real, calibration);
    } catch (const quantize::UnsupportedNodes& error) {
      refuse("{}\na decoder has no stages on the host; --on cpu runs it in float", error.what());
    }
    emit("quantize", made.graph);
    made.origin = origin_;
    return made;
  }

 private:
  void emit(std::string_view stage, const graph::Graph& graph) const {
    if (options_.writer.enabled()) options_.writer.write(stage, "graph", graph::to_text(graph));
  }

  bool has_random_weights() const {
    return options_.import.random_weights && !model_.absent_weight_files().empty();
  }

  void read_rows(int64_t vocabulary) {
    rows_ = use_.calibration_rows;
    const Quantization* quantization = options_.quantization();
    const auto file = quantization != nullptr ? quantization->calibrate : std::nullopt;
    if (file) rows_ = read_token_rows(*file);
    within(file ? file->string() : "the calibration",
           [&] { check_rows(rows_, INT64_MAX, vocabulary); });
  }

  graph::Graph optimized(int64_t tokens, int64_t context) const {
    return passes::optimize(decoder::import_decoder(model_, import_, tokens, context));
  }

  Dims continued(const Dims& prompt) const {
    const auto graph_for = [&](int64_t length) {
      return optimized(decoder::kImportedTokens, length);
    };
    graph::Graph graph;
    try {
      graph = graph_for(std::max(kOwnCalibrationTokens, std::ssize(prompt)));
    } catch (const InputError&) {
      graph = graph_for(context_);  // the model has fewer positions
    }
    const int64_t more = decoder::context_of(graph) - std::ssize(prompt);
    if (more < 1) return prompt;
    const Options on_cpu{.target = CpuTarget{}};
    const auto own = open_graph_decoder(graph, 1, on_cpu);
    Dims row = prompt;
    for (const int64_t token :
         generate(
             *own,
             {.prompt = prompt, .tokens = more, .sampling = {.temperature = 1}, .source = source_},
             on_cpu)
             .tokens) {
      row.push_back(token);
    }
    return row;
  }

  // Those that the user gave for calibration, or else those of the run.
  const std::vector<Dims>& rows() {
    if (!rows_.empty()) return rows_;
    if (!use_.request && use_.scored_rows.empty()) {
      refuse(
          "a decoder's program needs samples for its scales: give --calibrate with rows of "
          "token ids. For cycles alone, give --timing-only");
    }
    options_.notify(
        fmt::format("no --calibrate: the model is calibrated on {}",
                    use_.request ? "the prompt, and what follows it in float" : "these same rows"));
    return rows_ =
               use_.request ? std::vector<Dims>{continued(use_.request->prompt)} : use_.scored_rows;
  }

  // Each row goes through whole.
  std::vector<precision::SampleSet> sample_sets(bool rounds_weights) {
    std::map<int64_t, precision::SampleSet> by_length;
    for (const Dims& row : rows()) {
      const int64_t length = std::ssize(row);
      std::vector<Tensor> inputs = entry_inputs({row}, length, length);
      inputs.pop_back();
      if (source_) inputs.push_back(*source_);
      by_length[length].samples.push_back(std::move(inputs));
      by_length[length].graph = [=, this] {
        graph::Graph graph = optimized(length, length);
        return passes::for_lanes(rounds_weights ? passes::round_weights(graph).graph : graph);
      };
    }
    std::vector<precision::SampleSet> sets;
    for (auto& [length, set] : by_length) sets.push_back(std::move(set));
    return sets;
  }

  WeightLoss round_weights(graph::Graph& graph) {
    std::vector<precision::SampleSet> sets;
    if (options_.needs_weights() && (!rows_.empty() || !options_.compile_only)) {
      sets = sample_sets(false);
    }
    return runtime::round_weights(graph, sets, options_);
  }

  quantize::Calibrated calibrate(const graph::Graph& graph, std::optional<Precision>& precision) {
    return recorder_.calibrate(
        graph, [&] { return sample_sets(options_.import.int4_weights); },
        [&] { return goal_for(*options_.quantization(), !has_random_weights()); }, precision);
  }

  const onnx_import::OnnxModel& model_;
  const DecoderUse& use_;
  const Options& options_;
  const int64_t context_;
  onnx_import::ImportOptions import_;
  std::vector<Dims> rows_;
  std::optional<Tensor> source_;
  Origin origin_;
  Recorder recorder_{options_, origin_};
};

std::unique_ptr<Decoder> open_program(const Source& source, const DecoderUse& use,
                                      const Options& options) {
  const auto* stored = std::get_if<StagedProgram>(&source.contents);
  if (!options.timing_only()) source.repeat_caveats(options.notify);
  return within(source.name, [&] {
    if (stored == nullptr || !is_decoder_program(stored->whole)) {
      refuse("it is no decoder's program; 'systola compile MODEL --context N' writes one");
    }
    if (use.context) refuse("it is a compiled program, and --context needs the model");
    StagedProgram program = *stored;
    apply_run_options(program, *options.npu());
    check_stages(program.whole, program.stages);
    return open_npu_decoder(std::move(program.whole), options);
  });
}

}  // namespace

std::optional<Tensor> given_source(const Options& options) {
  const std::vector<ValueInfo> inputs{{decoder::kSource, DType::f32}};
  std::vector<GivenTensor> given =
      read_input_files(options.inputs.files, inputs, options.notify, {});
  given.insert(given.end(), options.inputs.tensors.begin(), options.inputs.tensors.end());
  if (given.size() > 1) refuse("a decoder takes one input at most: an encoder's output");
  return given.empty() ? std::nullopt
                       : std::optional(converted(given.front(), DType::f32, options.notify));
}

int64_t context_for(const DecoderUse& use) {
  if (use.context && (*use.context < 2 || *use.context > kMostTokens)) {
    refuse("--context is {}, but must be from 2 to {}", *use.context, kMostTokens);
  }
  int64_t needed = use.request ? std::min<int64_t>(use.request->context(), kMostTokens) : 0;
  for (const Dims& row : use.scored_rows) needed = std::max(needed, std::ssize(row) - 1);
  return use.context.value_or(std::max<int64_t>(needed, 2));
}

PlacedGraph prepare_decoder(const Source& source, const DecoderUse& use, const Options& options) {
  if (source.model() == nullptr) {
    refuse("{}: it is a program, whose hardware is fixed; give the model", source.name);
  }
  for (const auto& [option, is_given] :
       {std::pair("--fetch", !options.import.fetch.empty()),
        std::pair("--state", !options.import.states.empty()),
        std::pair("--tuning", options.npu() != nullptr && options.npu()->tuning)}) {
    if (is_given) refuse("{} does nothing to a decoder", option);
  }
  return Preparer(source, use, options).run();
}

DecoderProgram compile_decoder(const Source& source, const DecoderUse& use,
                               const Options& options) {
  if (options.npu() == nullptr) {
    refuse("only the NPU has a decoder's program; 'generate' compiles the model for other devices");
  }
  const auto* kept = kept_program<StagedProgram>(options);
  const isa::Hardware hardware = kept != nullptr
                                     ? kept->whole.hardware
                                     : load_hardware(options.npu()->hardware, options.notify);
  PlacedGraph model = prepare_decoder(source, use, options);
  return {compile_decoder_program(std::move(model.graph), hardware, options, &model.origin),
          model.precision};
}

OpenDecoder open_decoder(const Source& source, const DecoderUse& use, const Options& options) {
  if (source.model() == nullptr) return {open_program(source, use, options)};
  const Stopwatch stopwatch;
  check_target(options);
  PlacedGraph model = prepare_decoder(source, use, options);
  OpenDecoder made{nullptr, model.precision, model.weight_loss};
  if (const NpuTarget* npu = options.npu()) {
    const isa::Hardware hardware = load_hardware(npu->hardware, options.notify);
    made.decoder = open_npu_decoder(
        compile_decoder_program(std::move(model.graph), hardware, options), options);
  } else {
    const int64_t chunk = chunk_for(use, decoder::context_of(model.graph));
    made.decoder = open_graph_decoder(model.graph, chunk, options);
  }
  made.compile_seconds = stopwatch.seconds();
  return made;
}

}  // namespace systola::runtime
