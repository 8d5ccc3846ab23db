#include "compiler/graph/verifier.h"

#include "compiler/graph/node_rules.h"

namespace systola::graph {
namespace {

// How many input ports each node has.
std::vector<int> check_ports(const Graph& graph) {
  for (const std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) {
      if (port.node < 0 || port.node >= graph.size()) {
        throw InternalError(fmt::format("port '{}' has no node", port.name));
      }
    }
  }
  std::vector<int> port_counts(graph.nodes.size());
  for (const Port& port : graph.inputs) ++port_counts[port.node];
  return port_counts;
}

}  // namespace

void verify(const Graph& graph) {
  const std::vector<int> port_counts = check_ports(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    try {
      for (NodeId input : node.inputs) {
        if (input < 0 || input >= id) refuse("its input %{} does not come before it", input);
      }
      if (port_counts[id] != (node.is<Input>() ? 1 : 0)) {
        refuse("it has {} input ports", port_counts[id]);
      }
      check_node(graph, node);
    } catch (const InputError& error) {
      throw InternalError(fmt::format("invalid graph: {} %{} ({}): {}", op_name(node.op), id,
                                      describe(node), error.what()));
    }
  }
}

}  // namespace systola::graph
