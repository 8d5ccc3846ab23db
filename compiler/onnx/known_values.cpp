#include "compiler/onnx/known_values.h"

#include <algorithm>
#include <set>

#include "compiler/graph/interpreter.h"
#include "compiler/onnx/weights.h"

namespace systola::onnx_import {

using graph::NodeId;

namespace {

// Far beyond any real shape arithmetic, and small enough to hold in memory.
constexpr int64_t kMaxElements = int64_t{1} << 26;

// Walks back from `node`, without entering those that `stop` accepts.
template <class Stop>
std::set<NodeId> ancestors(const graph::Graph& graph, NodeId node, Stop stop) {
  std::set<NodeId> found;
  for (std::vector<NodeId> pending{node}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (stop(id) || !found.insert(id).second) continue;
    pending.insert(pending.end(), graph[id].inputs.begin(), graph[id].inputs.end());
  }
  return found;
}

}  // namespace

void KnownValues::note_external(NodeId node, const StoredTensor& tensor) {
  external_[node] = tensor;
}

bool KnownValues::is_at_hand(NodeId node) const {
  return std::ranges::none_of(
      ancestors(graph_, node, [](NodeId) { return false; }),
      [&](NodeId id) { return graph_[id].is<graph::Input>() || external_.contains(id); });
}

Tensor KnownValues::value(NodeId node) {
  for (const NodeId id : ancestors(graph_, node, [&](NodeId at) { return values_.contains(at); })) {
    values_.emplace(id, compute(id));
  }
  return values_.at(node);
}

Tensor KnownValues::compute(NodeId id) const {
  const graph::Node& node = graph_[id];
  if (node.is<graph::Input>()) return given_value(id);
  if (node.type.count() > kMaxElements) {
    refuse("a shape or an attribute depends on a tensor as large as {}", node.type.text());
  }
  const auto external = external_.find(id);
  if (external != external_.end() && is_absent(external->second)) {
    refuse(
        "tensor '{}' decides a shape or an attribute, so nothing can stand in for its absent "
        "file '{}'",
        external->second.name, std::get<ExternalData>(external->second.data).location);
  }
  std::vector<Tensor> inputs;
  for (const NodeId input : node.inputs) inputs.push_back(values_.at(input));
  return graph::evaluate(node, inputs);
}

Tensor KnownValues::given_value(NodeId input) const {
  const graph::Port& port = *std::ranges::find(graph_.inputs, input, &graph::Port::node);
  const auto given = options_.values.find(port.name);
  if (given == options_.values.end()) {
    throw NeedsInputs(fmt::format(
        "input '{0}' decides a shape or an attribute here, so its value is needed to compile; "
        "pass --input {0}=FILE",
        port.name));
  }
  const TensorType declared{port.dtype, graph_[input].type.shape};
  if (given->second.type() != declared) {
    refuse("input '{}' decides a shape or an attribute here, so it needs one value of {}, not {}",
           port.name, declared.text(), given->second.type().text());
  }
  return given->second.cast(graph_[input].type.dtype);
}

void KnownValues::freeze_inputs(graph::Graph& graph) const {
  for (const graph::Port& port : graph.inputs) {
    const auto used = values_.find(port.node);
    if (used != values_.end()) graph.nodes[port.node].op = graph::Constant{used->second};
  }
  std::erase_if(graph.inputs, [&](const graph::Port& port) { return values_.contains(port.node); });
}

}  // namespace systola::onnx_import
