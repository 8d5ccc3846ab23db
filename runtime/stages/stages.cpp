#include "runtime/stages/stages.h"

#include <algorithm>
#include <map>

#include "compiler/graph/length_outputs.h"
#include "compiler/graph/verifier.h"
#include "compiler/npu/lower/lengths.h"
#include "compiler/precision/model.h"
#include "core/arithmetic.h"
#include "isa/check/checker.h"
#include "isa/hardware_state.h"
#include "isa/program/invocation.h"
#include "runtime/formats/graph_bytes.h"

namespace systola::runtime {
namespace {

bool same_hardware(const isa::Hardware& a, const isa::Hardware& b) {
  const isa::HardwareRecord first = isa::record_of(a);
  const isa::HardwareRecord second = isa::record_of(b);
  return first.isa_text == second.isa_text && first.configuration_text == second.configuration_text;
}

void append(isa::Program& whole, const isa::Program& stage) {
  if (!same_hardware(whole.hardware, stage.hardware)) refuse("it is for other hardware");
  if (whole.timing_only != stage.timing_only) refuse("all stages are timing-only, or none is");
  if (!stage.entries.empty() || !stage.state.empty())
    refuse("a stage cannot have entry points or state");
  append_code(whole, stage);
}

int64_t room_of(const isa::Program& stage, const isa::Argument& argument) {
  const auto length = graph::LengthOutput::named(argument.name);
  const auto output =
      std::ranges::find(stage.outputs, length ? length->output : "", &isa::Binding::name);
  if (!length || output == stage.outputs.end() || length->axis >= output->type.rank())
    refuse("its argument '{}' is no length of one of its outputs", argument.name);
  return output->type.shape[length->axis];
}

}  // namespace

int64_t macs_of(const Stage& stage) {
  if (!stage.program) return stage.kernel_macs + partition::work_of(stage.graph).macs;
  int64_t macs = 0;
  for (const isa::Layer& layer : stage.program->layers) macs = checked_add(macs, layer.macs);
  return macs;
}

bool has_jumps(const std::vector<Stage>& stages) {
  return std::ranges::any_of(stages, [](const Stage& stage) { return stage.jump.has_value(); });
}

isa::Program cut_short(const isa::Program& stage, const std::map<std::string, int64_t>& lengths) {
  isa::Invocation invocation;
  for (const isa::Argument& argument : stage.arguments) {
    const int64_t room = room_of(stage, argument);
    const auto given = lengths.find(argument.name);
    invocation.arguments[argument.name] =
        npu::argument_for(argument, given != lengths.end() ? given->second : room, room);
  }
  return isa::specialize(stage, invocation);
}

std::vector<isa::Binding> plain_bindings(const graph::Graph& graph,
                                         const std::vector<graph::Port>& ports) {
  std::vector<isa::Binding> bindings;
  for (const graph::Port& port : ports) {
    const Dims& shape = graph[port.node].type.shape;
    bindings.push_back({port.name, {port.dtype, shape}, port.dtype, 0, dense_strides(shape)});
  }
  return bindings;
}

std::vector<isa::Binding> inputs_of(const Stage& stage) {
  return stage.program ? stage.program->inputs : plain_bindings(stage.graph, stage.graph.inputs);
}

std::vector<isa::Binding> outputs_of(const Stage& stage) {
  return stage.program ? stage.program->outputs : plain_bindings(stage.graph, stage.graph.outputs);
}

std::vector<const graph::Graph*> PlacedGraph::device_graphs() const {
  if (stages.empty()) return {&graph};
  std::vector<const graph::Graph*> all;
  for (const Stage& stage : stages) {
    if (!stage.on_host) all.push_back(&stage.graph);
  }
  return all;
}

void write_timed_model(ByteWriter& out, const PlacedGraph& model) {
  write_timed_graph(out, model.graph);
  out.text(model.sparse_layer.text);
  out.put(model.sparse_layer.kept);
  out.put(model.prompt_length);
  out.put(model.tokens);
  out.count(model.stages.size());
  for (const Stage& stage : model.stages) {
    out.flag(stage.on_host);
    out.put(stage.model_operations);
    out.flag(stage.jump.has_value());
    if (stage.jump) write_jump(out, *stage.jump);
    write_timed_graph(out, stage.graph);
  }
}

PlacedGraph read_timed_model(ByteReader& in) {
  PlacedGraph model{read_timed_graph(in)};
  model.sparse_layer.text = in.text();
  model.sparse_layer.kept = in.get<int64_t>();
  model.prompt_length = in.get<int64_t>();
  model.tokens = in.get<int64_t>();
  model.stages.resize(in.count());
  for (Stage& stage : model.stages) {
    stage.on_host = in.flag();
    stage.model_operations = in.get<int64_t>();
    if (in.flag()) stage.jump = read_jump(in);
    stage.graph = read_timed_graph(in);
  }
  return model;
}

std::vector<Stage> place(const graph::Graph& graph, const quantize::Calibration& calibration) {
  const std::vector<partition::Part> parts = partition::partition(graph);
  std::optional<quantize::Calibrated> whole;
  const auto quantized = [&](const partition::Part& part) {
    const quantize::Calibration own = [&] {
      if (!whole) whole = calibration();
      return precision::share_of(part, *whole);
    };
    return quantize::quantize(part.graph, calibration ? own : nullptr);
  };
  int64_t operations = 0;
  for (const partition::Part& part : parts) {
    operations = checked_add(operations, partition::work_of(part.graph).operations());
  }
  std::vector<Stage> stages;
  for (const partition::Part& part : parts) {
    stages.push_back({.on_host = part.on_host,
                      .graph = part.on_host ? part.graph : quantized(part),
                      .model_operations = operations});
    graph::verify(stages.back().graph);
  }
  return stages;
}

void join_stages(isa::Program& whole, const std::vector<Stage>& stages) {
  std::map<std::string, TensorType> known;
  const auto define = [&](const std::vector<isa::Binding>& bindings) {
    for (const isa::Binding& binding : bindings) known[binding.name] = binding.type;
  };
  const auto expect = [&](const std::vector<isa::Binding>& bindings) {
    for (const isa::Binding& binding : bindings) {
      if (!known.contains(binding.name) || known[binding.name] != binding.type) {
        refuse("no input or earlier stage gives '{}' as {}", binding.name, binding.type.text());
      }
    }
  };
  define(whole.inputs);
  for (size_t s = 0; s < stages.size(); ++s) {
    within_stage(s, [&] {
      expect(inputs_of(stages[s]));
      if (const std::optional<isa::Program>& program = stages[s].program) {
        for (const isa::Argument& argument : program->arguments) {
          room_of(*program, argument);
          expect({{argument.name, {DType::i64, {}}}});
        }
        append(whole, *program);
      }
      define(outputs_of(stages[s]));
      if (const std::optional<graph::Jump>& jump = stages[s].jump) {
        if (!jump->condition.empty()) expect({{jump->condition, {DType::boolean, {}}}});
        if (jump->target < 0 || jump->target > std::ssize(stages) ||
            jump->most_turns.value_or(1) < 1)
          refuse("it cannot jump to stage {}", jump->target);
      }
    });
  }
  expect(whole.outputs);
}

void check_stages(const isa::Program& whole, const std::vector<Stage>& stages) {
  if (stages.empty()) isa::check(whole);
  for (size_t s = 0; s < stages.size(); ++s) {
    if (stages[s].program) within_stage(s, [&] { isa::check(*stages[s].program); });
  }
}

}  // namespace systola::runtime
