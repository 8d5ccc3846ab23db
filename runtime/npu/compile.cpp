#include "runtime/npu/compile.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "compiler/passes/analysis/queries.h"
#include "isa/hardware_state.h"
#include "runtime/npu/added_instructions.h"
#include "runtime/update/recorder.h"
#include "simulator/systemc/systemc_model.h"

namespace systola::runtime {
namespace {

// Its opcodes and encodings are the same.
isa::Hardware without_added(const isa::Hardware& hardware) {
  const isa::Hardware::State& state = hardware.state();
  isa::Choices choices = state.choices;
  for (const isa::InstructionEntry& entry : choices.added)
    choices.disabled[entry.spec.name] = entry.place;
  return make_hardware(state.name, state.description, std::move(choices));
}

bool beats(const graph::Graph& graph, const isa::Hardware& hardware,
           const npu::CompileOptions& options, const isa::Program& other) {
  try {
    return sim::run_systemc(npu::compile(graph, hardware, options), nullptr).cycles <
           sim::run_systemc(other, nullptr).cycles;
  } catch (const InputError&) {
    return false;  // its temporaries do not fit, or it is too long to simulate
  }
}

bool has_product(const Stage& stage, const std::string& name) {
  return !stage.on_host && std::ranges::any_of(stage.graph.nodes, [&](const graph::Node& node) {
    return node.product() != nullptr && std::ranges::count(node.origins, name) > 0;
  });
}

// Those of the stage's outputs that no other stage reads, if an earlier stage gives their lengths.
std::vector<std::vector<graph::LengthOutput>> known_lengths(const std::vector<Stage>& stages,
                                                            size_t number) {
  std::set<std::string> unread;
  for (const graph::Port& port : stages[number].graph.outputs) unread.insert(port.name);
  for (const Stage& stage : stages) {
    for (const graph::Port& port : stage.graph.inputs) unread.erase(port.name);
  }
  std::vector<std::vector<graph::LengthOutput>> all;
  for (const Stage& stage : std::span(stages).first(number)) {
    std::map<graph::NodeId, std::vector<graph::LengthOutput>> by_node;
    for (const graph::Port& port : stage.graph.outputs) {
      const auto length = graph::LengthOutput::named(port.name);
      if (length && unread.contains(length->output))
        by_node[passes::under_views(stage.graph, port.node)].push_back(*length);
    }
    std::ranges::move(by_node | std::views::values, std::back_inserter(all));
  }
  return all;
}

}  // namespace

isa::Program compile_never_slower(const graph::Graph& graph, const isa::Hardware& hardware,
                                  const npu::CompileOptions& options) {
  if (hardware.state().choices.added.empty()) return npu::compile(graph, hardware, options);
  npu::CompileOptions own = options;
  own.observer = {};
  isa::Program program = npu::compile(graph, hardware, own);
  const isa::Hardware plain = without_added(hardware);
  const bool uses_any =
      std::ranges::any_of(added_instruction_uses(program), &InstructionUses::count);
  own.tuning = {};
  if (uses_any && beats(graph, plain, own, program)) {
    own.observer = options.observer;
    program = npu::compile(graph, plain, own);
    program.hardware = hardware;
    return program;
  }
  if (options.observer) program = npu::compile(graph, hardware, options);
  return program;
}

isa::Program compile_stages(std::vector<Stage>& stages, const graph::Graph& model,
                            const isa::Hardware& hardware, const npu::CompileOptions& options,
                            bool timing_only, Recorder* recorder) {
  for (const auto& tile : options.tiles) {
    if (std::ranges::none_of(stages, [&](const Stage& s) { return has_product(s, tile.first); })) {
      refuse(
          "a tile is chosen for '{}', but no convolution or matrix product on the NPU has that "
          "name",
          tile.first);
    }
  }
  std::vector<npu::CompileOptions> all(stages.size(), options);
  for (size_t s = 0; s < stages.size(); ++s) {
    if (!stages[s].on_host) all[s].lengths = known_lengths(stages, s);
  }
  for (size_t s = 0; s < stages.size(); ++s) {
    Stage& stage = stages[s];
    if (stage.on_host) continue;
    npu::CompileOptions& own = all[s];
    own.is_stage = true;
    std::erase_if(own.tiles, [&](const auto& tile) { return !has_product(stage, tile.first); });
    stage.program = compile_never_slower(stage.graph, hardware, own);
    stage.program->timing_only = timing_only;
    if (recorder != nullptr) recorder->note_linkage({&stage.graph, 1}, *stage.program);
    stage.graph = {};
    for (const isa::Segment& segment : stage.program->constants) {
      if (!timing_only) segment.contents.get();
    }
  }
  isa::Program whole{.hardware = hardware,
                     .inputs = plain_bindings(model, model.inputs),
                     .outputs = plain_bindings(model, model.outputs),
                     .timing_only = timing_only};
  join_stages(whole, stages);
  return whole;
}

}  // namespace systola::runtime
