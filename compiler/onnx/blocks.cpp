#include "compiler/onnx/blocks.h"

#include <algorithm>
#include <set>

namespace systola::onnx_import {

using namespace graph;

int64_t Blocks::begin(bool on_host) {
  blocks_.push_back({on_host});
  reopen(count() - 1);
  return open_;
}

void Blocks::reopen(int64_t block) {
  homes_.resize(builder_.graph().size(), open_);
  open_ = block;
}

void Blocks::keep_first(int64_t count) {
  reopen(count - 1);
  blocks_.resize(count);
}

NodeId Blocks::variable(const TensorType& type) {
  const NodeId id = builder_.add(Input{}, {}, type);
  variables_[id] = fmt::format("variable {} of {}", id, builder_.origins().front());
  return id;
}

void Blocks::assign(NodeId variable, NodeId value) {
  SYSTOLA_ASSERT(blocks_[open_].on_host && builder_[variable].type == builder_[value].type);
  blocks_[open_].outputs.push_back({variables_.at(variable), builder_.dtype(value), value});
}

void Blocks::jump(std::optional<NodeId> condition, Jump jump) {
  if (condition) {
    const NodeId holds = variable({DType::boolean, {}});
    assign(holds, builder_.reshape(builder_.cast(*condition, DType::boolean), {}));
    jump.condition = variables_[holds];
  }
  blocks_[open_].jump = std::move(jump);
}

class Blocks::Cutter {
 public:
  Cutter(Blocks& blocks, const Graph& whole)
      : blocks_(blocks.blocks_),
        homes_(blocks.homes_),
        whole_(whole),
        varies_(find_varying(whole)) {
    for (const Port& port : whole.inputs) crossings_[port.node] = port;
    for (const auto& [id, name] : blocks.variables_)
      crossings_[id] = {name, whole[id].type.dtype, id};
    for (const Port& port : whole.outputs) blocks_[home_of_output(port)].outputs.push_back(port);
  }

  // From the last block back, so that each knows what the later ones read of it.
  std::vector<Block> cut() {
    std::vector<Block> all(blocks_.size());
    for (size_t b = all.size(); b-- > 0;)
      all[b] = {graph_of(static_cast<int64_t>(b)), blocks_[b].on_host, blocks_[b].jump};
    return all;
  }

 private:
  // Whoever reads such a node computes it. So codes cross, and not the floats that they stand for.
  bool is_shared(NodeId id) const {
    const Map* map = whole_[id].as<Map>();
    return !varies_[id] || whole_[id].is<View>() ||
           (map != nullptr && map->role == MapRole::dequantize);
  }

  // What no block computes comes from the last one of the host, which always runs.
  int64_t home_of_output(const Port& port) const {
    NodeId id = port.node;
    while (varies_[id] && whole_[id].is<View>()) id = whole_[id].inputs[0];
    return varies_[id] && !whole_[id].is<Input>() ? homes_[id] : std::ssize(blocks_) - 2;
  }

  bool comes_from_outside(NodeId id, int64_t block) const {
    return whole_[id].is<Input>() || (!is_shared(id) && homes_[id] != block);
  }

  const Port& crossing(NodeId id) {
    if (!crossings_.contains(id)) {
      const Node& node = whole_[id];
      const std::string origin = node.origins.empty() ? "a node" : node.origins.back();
      crossings_[id] = {fmt::format("value {} of {}", id, origin), node.type.dtype, id};
      blocks_[homes_[id]].outputs.push_back(crossings_[id]);
    }
    return crossings_[id];
  }

  Graph graph_of(int64_t block) {
    std::set<NodeId> needed;
    for (const Port& port : blocks_[block].outputs) needed.insert(port.node);
    for (auto id = needed.end(); id != needed.begin();) {
      if (comes_from_outside(*--id, block)) continue;
      needed.insert(whole_[*id].inputs.begin(), whole_[*id].inputs.end());
    }
    Graph graph;
    std::map<NodeId, NodeId> new_id;
    for (const NodeId id : needed) {
      new_id[id] = graph.size();
      if (comes_from_outside(id, block)) {
        const Port& port = crossing(id);
        graph.inputs.push_back({port.name, port.dtype, new_id[id]});
        graph.nodes.push_back({.op = Input{}, .type = whole_[id].type});
        continue;
      }
      Node& node = graph.nodes.emplace_back(whole_[id]);
      for (NodeId& input : node.inputs) input = new_id[input];
      // The View that turns a convolution's layout back does not put the convolution here.
      if (varies_[id] && homes_[id] != block) node.origins.clear();
    }
    for (const Port& port : blocks_[block].outputs)
      graph.outputs.push_back({port.name, port.dtype, new_id[port.node]});
    return graph;
  }

  std::vector<Open>& blocks_;
  const std::vector<int64_t>& homes_;
  const Graph& whole_;
  const std::vector<bool> varies_;
  std::map<NodeId, Port> crossings_;  // how a node's value reaches other blocks
};

Flow Blocks::cut(Graph whole) {
  if (count() == 1) return {std::move(whole)};
  homes_.resize(whole.size(), open_);
  Builder ports;
  for (const Port& port : whole.inputs) ports.input(port.name, whole[port.node].type, port.dtype);
  for (const Port& port : whole.outputs) {
    const TensorType& type = whole[port.node].type;
    const LazyTensor zeros(type, [type] { return Tensor(type.dtype, type.shape); });
    ports.output(port.name, ports.constant(zeros), port.dtype);
  }
  return {ports.finish(), Cutter(*this, whole).cut()};
}

}  // namespace systola::onnx_import
