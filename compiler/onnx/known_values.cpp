#include "compiler/onnx/known_values.h"

#include <algorithm>
#include <set>

#include "compiler/graph/interpreter.h"
#include "compiler/graph/length_outputs.h"
#include "compiler/onnx/file/weights.h"

namespace systola::onnx_import {

using graph::NodeId;

namespace {

// Far beyond any real shape arithmetic, and small enough to hold in memory.
constexpr int64_t kMaxElements = int64_t{1} << 26;
constexpr int64_t kMaxComputedElements = int64_t{1} << 28;

constexpr int64_t kMostSettingElements = 16;

}  // namespace

std::set<NodeId> KnownValues::uncomputed(NodeId node) const {
  std::set<NodeId> found;
  for (std::vector<NodeId> pending{node}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (values_.contains(id) || !found.insert(id).second || bounds_.contains(id)) continue;
    pending.insert(pending.end(), graph_[id].inputs.begin(), graph_[id].inputs.end());
  }
  return found;
}

bool KnownValues::is_settled_by_settings(NodeId node, bool or_lengths) const {
  return std::ranges::all_of(uncomputed(node), [&](NodeId id) {
    const TensorType& type = graph_[id].type;
    if (bounds_.contains(id)) return or_lengths;
    return !variables_.contains(id) &&
           (!graph_[id].is<graph::Input>() ||
            type.count() <= (is_float(type.dtype) ? 1 : kMostSettingElements));
  });
}

bool KnownValues::comes_from_product(NodeId node) const {
  std::set<NodeId> varying;
  for (const NodeId id : uncomputed(node)) {
    const auto varies = [&](NodeId input) { return varying.contains(input); };
    if (!graph_[id].is<graph::Input>() && !bounds_.contains(id) &&
        std::ranges::none_of(graph_[id].inputs, varies))
      continue;
    if (graph_[id].product() != nullptr) return true;
    varying.insert(id);
  }
  return false;
}

std::vector<NodeId> KnownValues::computed_sizes(NodeId node) const {
  const auto is_size = [&](NodeId id) {
    const TensorType& type = graph_[id].type;
    return !is_float(type.dtype) && type.count() <= kMostSettingElements;
  };
  std::vector<NodeId> found;
  std::set<NodeId> seen;
  for (std::vector<NodeId> pending{node}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (values_.contains(id) || bounds_.contains(id) || !seen.insert(id).second) continue;
    if (std::ranges::all_of(graph_[id].inputs, is_size)) {
      pending.insert(pending.end(), graph_[id].inputs.begin(), graph_[id].inputs.end());
    } else if (graph_[id].type.dtype != DType::boolean && is_size(id) && comes_from_product(id)) {
      found.push_back(id);
    }
  }
  return found;
}

int64_t KnownValues::sampled_size(NodeId node) const {
  graph::Graph so_far = graph_;
  so_far.outputs = {{"", DType::i64, node}};
  if (!variables_.empty()) {
    refuse("the network computes a size here; give the most that it may be with --dim {}=N",
           graph::BoundOutput::kDimension);
  }
  std::vector<Tensor> inputs;
  for (const graph::Port& port : graph_.inputs) {
    const auto given = options_.values.find(port.name);
    if (given == options_.values.end()) {
      throw NeedsInputs(
          fmt::format("the network computes a size here; give the most that it may be with --dim "
                      "{}=N, or one sample of every input",
                      graph::BoundOutput::kDimension));
    }
    inputs.push_back(given->second);
  }
  const Dims sizes = graph::Interpreter(so_far).run(inputs).front().integers();
  return sizes.empty() ? 0 : std::clamp<int64_t>(std::ranges::max(sizes), 0, INT32_MAX);
}

KnownValues::Sizes KnownValues::sizes(NodeId node) {
  std::vector<NodeId> lengths;
  std::set<NodeId> varying;
  for (const NodeId id : uncomputed(node)) {
    if (bounds_.contains(id)) lengths.push_back(id);
    if (bounds_.contains(id) || std::ranges::any_of(graph_[id].inputs, [&](NodeId input) {
          return varying.contains(input);
        }))
      varying.insert(id);
  }
  const auto with_lengths = [&](const auto& length_of) {
    std::map<NodeId, Tensor> own;
    const auto get = [&](NodeId id) { return varying.contains(id) ? own.at(id) : value(id); };
    for (const NodeId id : varying) {
      if (bounds_.contains(id)) {
        own[id] = Tensor::filled(graph_[id].type.dtype, graph_[id].type.shape,
                                 static_cast<double>(length_of(id)));
        continue;
      }
      if (graph_[id].type.count() > kMostSettingElements)
        unsupported("a shape depends on values that are found at run time");
      std::vector<Tensor> inputs;
      std::ranges::transform(graph_[id].inputs, std::back_inserter(inputs), get);
      own[id] = graph::evaluate(graph_[id], inputs);
    }
    return get(node).integers();
  };
  Sizes sizes{with_lengths([&](NodeId id) { return bounds_[id]; })};
  sizes.are_found.resize(sizes.most.size());
  for (const NodeId shorter : lengths) {
    for (const int64_t length : {int64_t{0}, int64_t{1}, bounds_[shorter] - 1}) {
      const Dims others =
          with_lengths([&](NodeId id) { return id == shorter ? length : bounds_[id]; });
      for (size_t i = 0; i < others.size(); ++i) {
        if (others[i] > sizes.most[i])
          unsupported("a size shrinks as a length that is found at run time grows");
        if (others[i] < sizes.most[i]) sizes.are_found[i] = true;
      }
    }
  }
  return sizes;
}

void KnownValues::note_external(NodeId node, const StoredTensor& tensor) {
  external_[node] = tensor;
}

bool KnownValues::varies(NodeId node) {
  for (auto id = static_cast<NodeId>(varies_.size()); id <= node; ++id) {
    varies_.push_back(
        graph_[id].is<graph::Input>() ||
        std::ranges::any_of(graph_[id].inputs, [&](NodeId input) { return varies_[input]; }));
  }
  return varies_[node];
}

bool KnownValues::is_at_hand(NodeId node) {
  for (auto id = static_cast<NodeId>(at_hand_.size()); id <= node; ++id) {
    at_hand_.push_back(
        !graph_[id].is<graph::Input>() && !external_.contains(id) &&
        std::ranges::all_of(graph_[id].inputs, [&](NodeId input) { return at_hand_[input]; }));
  }
  return at_hand_[node];
}

Tensor KnownValues::value(NodeId node) {
  const std::set<NodeId> needed = uncomputed(node);
  if (std::ranges::any_of(needed, [&](NodeId id) { return bounds_.contains(id); }))
    unsupported("a shape or an attribute depends on a length that is found at run time");
  for (const NodeId id : needed) values_.emplace(id, compute(id));
  return values_.at(node);
}

Tensor KnownValues::compute(NodeId id) {
  const graph::Node& node = graph_[id];
  if (variables_.contains(id))
    unsupported("a shape or an attribute depends on a branch or a loop that the data decides");
  if (node.is<graph::Input>()) return given_value(id);
  if (node.type.count() > kMaxElements) {
    refuse("a shape or an attribute depends on a tensor as large as {}", node.type.text());
  }
  computed_elements_ += node.type.count();
  if (computed_elements_ > kMaxComputedElements) {
    refuse("the model's shapes and attributes depend on more than {} elements in all",
           kMaxComputedElements);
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
  const graph::Port& port = *std::ranges::lower_bound(graph_.inputs, input, {}, &graph::Port::node);
  if (options_.states.contains(port.name))
    refuse("the state '{}' decides a shape, an attribute or a branch here", port.name);
  const auto given = options_.values.find(port.name);
  if (given == options_.values.end()) {
    throw NeedsInputs(
        fmt::format("input '{0}' decides a shape, an attribute or a branch here, so its value is "
                    "needed to compile; "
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
