#include "compiler/decoder/source.h"

#include <algorithm>
#include <set>

#include "compiler/decoder/import.h"
#include "compiler/graph/state_ports.h"
#include "compiler/passes/rewrites/dead_code.h"

namespace systola::decoder {

using namespace graph;

PartedDecoder part_source(const Graph& decoder) {
  if (decoder.inputs.back().name != kSource) return {std::nullopt, decoder};
  const std::vector<bool> of_source = find_downstream(decoder, decoder.inputs.back().node);
  const std::vector<bool> of_ids = find_downstream(decoder, decoder.inputs[0].node);
  const std::vector<bool> of_positions = find_downstream(decoder, decoder.inputs[1].node);
  const auto is_of_tokens = [&](NodeId id) { return of_ids[id] || of_positions[id]; };
  std::set<NodeId> kept;
  for (NodeId id = 0; id < decoder.size(); ++id) {
    for (const NodeId input : decoder[id].inputs) {
      if (is_of_tokens(id) && of_source[input] && !is_of_tokens(input)) kept.insert(input);
    }
  }
  if (kept.empty()) refuse("its scores do not depend on the encoder's output");

  Graph source{decoder.nodes, {decoder.inputs.back()}};
  Graph tokens = decoder;
  tokens.inputs.pop_back();
  for (const NodeId id : kept) {
    const std::string name = state_input_name(fmt::format("{} {}", kSource, source.outputs.size()));
    const TensorType& type = decoder[id].type;
    source.outputs.push_back({next_state_name(name), type.dtype, id});
    source.inputs.push_back({name, type.dtype, source.size()});
    source.nodes.push_back({.op = Input{}, .type = type});
    tokens.inputs.push_back({name, type.dtype, id});
    tokens.nodes[id] = {.op = Input{}, .type = type};
  }
  // Each drops the other's inputs.
  const auto tidied = [](Graph graph) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph[id].is<Input>() && std::ranges::count(graph.inputs, id, &Port::node) == 0)
        graph.nodes[id] = {.op = Constant{Tensor(DType::f32, {})}};
    }
    return passes::remove_dead_code(graph);
  };
  return {tidied(std::move(source)), tidied(std::move(tokens))};
}

}  // namespace systola::decoder
