// A decoder's program on the functional model, the SystemC model or the RTL.
#include "compiler/decoder/entries.h"
#include "compiler/npu/decoder.h"
#include "core/arithmetic.h"
#include "runtime/generate/decoder.h"
#include "runtime/npu/driver.h"
#include "runtime/npu/sparsity.h"
#include "runtime/update/recorder.h"
#include "simulator/memory/dram.h"

namespace systola::runtime {
namespace {

class NpuDecoder : public Decoder {
 public:
  NpuDecoder(isa::Program program, const Options& options)
      : program_(std::move(program)),
        kind_(options.device()),
        options_{.timing_only = options.timing_only(),
                 .waves = options.npu()->run.waves,
                 .announce = options.announce,
                 .memory = memory_for(kind_, program_, options.timing_only())} {
    context = program_.arguments[npu::kLengthArgument].max;
    chunk = program_.arguments[npu::kTokensArgument].max;
    vocabulary = program_.entries.front().outputs.front().type.count();
    if (program_.entries.size() > 2) source = program_.entries.back().inputs.front().type;
    // DRAM has the weights now.
    for (isa::Segment& segment : program_.constants) {
      segment.contents = isa::absent_contents(segment.contents.type());
    }
  }

  std::optional<TimedRun> read_source(std::span<const Tensor> given) override {
    isa::Invocation invocation = npu::decoder_invocation(0, 1, false);
    invocation.entry = npu::kSourceEntry;
    isa::Program run = isa::specialize(program_, invocation);
    if (!given.empty()) refuse_clipping(run.inputs.front(), given.front());
    Inference inference = open_simulator(kind_, run, options_)->run(given, {});
    if (!inference.timeline) return std::nullopt;
    return TimedRun{std::move(run), std::move(*inference.timeline)};
  }

  // Nothing of an earlier sequence is read, so the state needs no clearing.
  Fed feed(const Feed& feed) override {
    const int64_t count = std::ssize(feed.tokens);
    TimedRun run{isa::specialize(program_,
                                 npu::decoder_invocation(feed.position, count, feed.wants_scores))};
    Inference inference = open_simulator(kind_, run.program, options_)
                              ->run(entry_inputs(feed, count == 1 ? 1 : chunk, context), {});
    Fed fed;
    if (feed.wants_scores && !inference.outputs.empty()) {
      fed.scores = inference.outputs.front().cast(DType::f32);
    }
    if (inference.timeline) {
      run.timeline = std::move(*inference.timeline);
      fed.run = std::move(run);
    }
    return fed;
  }

  const isa::Program* program() const override { return &program_; }

 private:
  isa::Program program_;
  DeviceKind kind_;
  SimulatorOptions options_;
};

// A chunk attends to all its own keys, so a short one wastes less. But each reads the weights, and
// the array should take several times as long over them as DRAM does.
int64_t chunk_on(const isa::Config& config) {
  const int64_t balanced =
      ceil_div(config.cores * config.rows * config.cols, config.dram_bytes_per_cycle);
  return 4 * balanced <= kPromptChunk / 2 ? kPromptChunk / 2 : kPromptChunk;
}

bool takes_tokens(const isa::EntryPoint& entry, const char* name, int64_t tokens, int64_t context) {
  const Dims none(1);
  return entry.name == name && entry.outputs.size() == 1 && entry.outputs[0].type.count() > 0 &&
         std::ranges::equal(entry.inputs, entry_inputs({none}, tokens, context), {},
                            &isa::Binding::type, &Tensor::type);
}

}  // namespace

isa::Program compile_decoder_program(graph::Graph graph, const isa::Hardware& hardware,
                                     const Options& options, Origin* origin) {
  const NpuTarget& target = *options.npu();
  find_sparsity(graph, hardware, target);
  npu::CompileOptions compile{
      .fusion = !target.no_fusion, .tiles = target.tiles, .progress = options.progress};
  if (options.writer.enabled()) {
    compile.observer = [&](std::string_view stage, const std::string& text) {
      options.writer.write(stage, "txt", text);
    };
  }
  const int64_t chunk = std::min(chunk_on(hardware.config()), decoder::context_of(graph));
  const auto* kept = kept_program<StagedProgram>(options);
  isa::Program program =
      kept != nullptr ? kept->whole : npu::compile_decoder(graph, chunk, hardware, compile);
  if (origin != nullptr && !target.run.timing_only) {
    Recorder recorder(options, *origin);
    const std::vector<graph::Graph> graphs = npu::entry_graphs(graph, chunk);
    kept != nullptr ? recorder.relink(graphs, program) : recorder.note_linkage(graphs, program);
    program.origin = origin_bytes(*origin);
  }
  program.relocations = {};
  program.timing_only = target.run.timing_only;
  // Without the graph, each layer's weights are freed as soon as they are packed.
  graph = {};
  for (const isa::Segment& segment : program.constants) {
    if (!program.timing_only) segment.contents.get();
  }
  return program;
}

bool is_decoder_program(const isa::Program& program) {
  const bool has_source = program.entries.size() == 3 &&
                          program.entries.back().name == npu::kSourceEntry &&
                          program.entries.back().inputs.size() == 1;
  if ((program.entries.size() != 2 && !has_source) ||
      !std::ranges::equal(program.arguments, npu::kDecoderArguments, {}, &isa::Argument::name)) {
    return false;
  }
  const int64_t chunk = program.arguments[npu::kTokensArgument].max;
  const int64_t context = program.arguments[npu::kLengthArgument].max;
  return chunk > 1 && chunk <= kPromptChunk && context >= chunk &&
         takes_tokens(program.entries[0], npu::kPromptEntry, chunk, context) &&
         takes_tokens(program.entries[1], npu::kStepEntry, 1, context) &&
         program.entries[0].outputs[0].type == program.entries[1].outputs[0].type;
}

std::unique_ptr<Decoder> open_npu_decoder(isa::Program program, const Options& options) {
  return std::make_unique<NpuDecoder>(std::move(program), options);
}

}  // namespace systola::runtime
