#include "compiler/partition/partition.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <span>

#include "compiler/passes/analysis/queries.h"
#include "compiler/quantize/quantize.h"
#include "compiler/quantize/unsupported.h"
#include "core/arithmetic.h"

namespace systola::partition {
namespace {

using namespace graph;

// Constants, Views and dequantisations have no side of their own: each part that reads one computes
// it. So codes cross between the parts, and not the floats that they stand for.
enum class Side : uint8_t { readers, npu, host };

// Thousands of equal nodes become one with all their names, and every part may hold a copy of it.
constexpr size_t kMaxRepeatedOrigins = 64;

// The engines have no operand for an empty tensor.
bool computes_from_nothing(const Graph& graph, const Node& node) {
  const bool computes = node.is<Map>() || node.is<Reduce>() || node.product() != nullptr;
  return computes && node.type.count() > 0 && std::ranges::any_of(node.inputs, [&](NodeId input) {
           return graph[input].type.count() == 0;
         });
}

std::set<NodeId> find_unsupported(const Graph& graph, const std::vector<bool>& varies) {
  std::set<NodeId> found;
  try {
    quantize::quantize(graph, {});
  } catch (const quantize::UnsupportedNodes& refusal) {
    found.insert(refusal.nodes.begin(), refusal.nodes.end());
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (varies[id] && computes_from_nothing(graph, graph[id])) found.insert(id);
  }
  return found;
}

// Sending the host's integers to the NPU only to be moved would narrow them to 32 bits.
bool moves_hosts_integers(const Graph& graph, const Node& node, const std::vector<bool>& varies,
                          const std::vector<Side>& sides) {
  const bool moves = node.is<Concat>() || node.is<Pad>() || node.is<Gather>();
  if (!moves || is_float(node.type.dtype) || is_byte(node.type.dtype)) return false;
  return std::ranges::any_of(node.inputs, [&](NodeId input) {
    input = passes::under_views(graph, input);
    return varies[input] && sides[input] == Side::host;
  });
}

std::vector<Side> choose_sides(const Graph& graph, const std::vector<bool>& varies,
                               const std::set<NodeId>& unsupported) {
  std::set<std::string> on_host;
  for (const NodeId id : unsupported)
    on_host.insert(graph[id].origins.begin(), graph[id].origins.end());
  // What else an unsupported ONNX node became stays with it, unless that is work for the array.
  const auto is_sibling = [&](const Node& node) {
    return node.product() == nullptr && !node.origins.empty() &&
           std::ranges::all_of(node.origins,
                               [&](const auto& name) { return on_host.contains(name); });
  };
  std::vector<Side> sides(graph.size(), Side::readers);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!varies[id] || node.is<Input>() || node.is<View>()) continue;
    if (unsupported.contains(id) || is_sibling(node) ||
        moves_hosts_integers(graph, node, varies, sides)) {
      sides[id] = Side::host;
    } else if (!node.is<Map>() || node.as<Map>()->role != MapRole::dequantize) {
      sides[id] = Side::npu;
    }
  }
  return sides;
}

// The sides take turns, and every node takes the first turn that it can.
struct Schedule {
  static constexpr int kBeforeAll = -1;

  std::vector<int> turn_of;   // for a node without a side, that of its last input
  std::map<int, Side> turns;  // those that have work
};

Schedule schedule(const Graph& graph, const std::vector<Side>& sides, Side first) {
  Schedule result{std::vector<int>(graph.size(), Schedule::kBeforeAll)};
  for (NodeId id = 0; id < graph.size(); ++id) {
    int& turn = result.turn_of[id];
    for (const NodeId input : graph[id].inputs) turn = std::max(turn, result.turn_of[input]);
    if (sides[id] == Side::readers) continue;
    turn = std::max(turn, 0);
    if ((turn % 2 == 0) != (sides[id] == first)) ++turn;
    result.turns[turn] = sides[id];
  }
  return result;
}

Schedule shortest_schedule(const Graph& graph, const std::vector<Side>& sides) {
  // Starting with the host never costs the NPU a further turn, so it wins a tie.
  Schedule host_first = schedule(graph, sides, Side::host);
  Schedule npu_first = schedule(graph, sides, Side::npu);
  return npu_first.turns.size() < host_first.turns.size() ? npu_first : host_first;
}

class Cutter {
 public:
  Cutter(const Graph& graph, std::vector<Side> sides)
      : graph_(graph), sides_(std::move(sides)), schedule_(shortest_schedule(graph, sides_)) {
    for (const Port& port : graph.inputs) crossings_[port.node] = port;
    for (const auto* ports : {&graph.inputs, &graph.outputs}) {
      for (const Port& port : *ports) names_.insert(port.name);
    }
    for (const Port& port : graph.outputs) {
      outputs_[turn_of_output(port)].push_back(port);
      if (sides_[port.node] != Side::readers && port.dtype == graph[port.node].type.dtype) {
        crossings_.emplace(port.node, port);
      }
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (sides_[id] == Side::npu)
        on_npu_.insert(graph[id].origins.begin(), graph[id].origins.end());
    }
  }

  // From the last part back, so that each knows what the later ones read of it.
  std::vector<Part> cut() {
    std::vector<Part> parts;
    for (auto turn = schedule_.turns.rbegin(); turn != schedule_.turns.rend(); ++turn) {
      parts.push_back(cut_part(turn->first, turn->second));
    }
    std::ranges::reverse(parts);
    return parts;
  }

 private:
  // An output that no side computes from, such as a constant, goes to the first host part.
  int turn_of_output(const Port& port) const {
    const int turn = schedule_.turn_of[port.node];
    if (turn != Schedule::kBeforeAll) return turn;
    return std::ranges::find_if(schedule_.turns,
                                [](const auto& entry) { return entry.second == Side::host; })
        ->first;
  }

  const Port& crossing(NodeId id) {
    if (!crossings_.contains(id)) {
      const Node& node = graph_[id];
      std::string name =
          fmt::format("{}:{}", node.origins.empty() ? "tensor" : node.origins.back(), id);
      while (!names_.insert(name).second) name += '_';
      crossings_[id] = {name, node.type.dtype, id};
      outputs_[schedule_.turn_of[id]].push_back(crossings_[id]);
    }
    return crossings_[id];
  }

  bool comes_from_outside(NodeId id, int turn) const {
    return graph_[id].is<Input>() || (sides_[id] != Side::readers && schedule_.turn_of[id] != turn);
  }

  std::vector<NodeId> members(int turn) {
    std::set<NodeId> needed;
    for (const Port& port : outputs_[turn]) needed.insert(port.node);
    for (auto id = needed.end(); id != needed.begin();) {
      if (comes_from_outside(*--id, turn)) continue;
      needed.insert(graph_[*id].inputs.begin(), graph_[*id].inputs.end());
    }
    return {needed.begin(), needed.end()};
  }

  // The node as a part on this side has it, still with the whole graph's inputs.
  Node copy_for(Side side, NodeId id) {
    const Node& node = graph_[id];
    std::span<const std::string> origins = node.origins;
    if (origins.size() > kMaxRepeatedOrigins && !named_in_full_.emplace(id, side).second) {
      origins = origins.first(kMaxRepeatedOrigins);
    }
    Node copy{node.op, node.inputs, node.type, {origins.begin(), origins.end()}};
    // The View that turns a convolution's layout back does not put the convolution on the host.
    if (side == Side::host && node.is<View>()) {
      std::erase_if(copy.origins, [&](const auto& name) { return on_npu_.contains(name); });
    }
    return copy;
  }

  Part cut_part(int turn, Side side) {
    Part part{.on_host = side == Side::host, .originals = members(turn)};
    std::map<NodeId, NodeId> new_id;
    for (const NodeId id : part.originals) {
      new_id[id] = part.graph.size();
      if (comes_from_outside(id, turn)) {
        const Port& port = crossing(id);
        part.graph.inputs.push_back({port.name, port.dtype, new_id[id]});
        part.graph.nodes.push_back({.op = Input{drifting_[id]}, .type = graph_[id].type});
        continue;
      }
      Node& node = part.graph.nodes.emplace_back(copy_for(side, id));
      for (NodeId& input : node.inputs) input = new_id[input];
    }
    for (const Port& port : outputs_[turn]) {
      part.graph.outputs.push_back({port.name, port.dtype, new_id[port.node]});
    }
    return part;
  }

  const Graph& graph_;
  const std::vector<Side> sides_;
  const Schedule schedule_;
  const std::vector<bool> drifting_ = find_drifting(graph_);
  std::map<NodeId, Port> crossings_;          // how a node's value reaches later parts
  std::map<int, std::vector<Port>> outputs_;  // by turn
  std::set<std::string> names_;               // of all ports
  std::set<std::string> on_npu_;              // ONNX nodes
  std::set<std::pair<NodeId, Side>> named_in_full_;
};

}  // namespace

std::vector<Part> partition(const Graph& graph) {
  const std::vector<bool> varies = find_varying(graph);
  std::set<NodeId> unsupported = find_unsupported(graph, varies);
  std::vector<Part> parts;
  // The lanes take some nodes only straight after a product, from which a cut may part them.
  for (size_t known = 0; known < unsupported.size();) {
    known = unsupported.size();
    parts = Cutter(graph, choose_sides(graph, varies, unsupported)).cut();
    for (const Part& part : parts) {
      if (part.on_host) continue;
      for (const NodeId id : find_unsupported(part.graph, find_varying(part.graph))) {
        unsupported.insert(part.originals[id]);
      }
    }
  }
  return parts;
}

int64_t Work::operations() const {
  return checked_add(macs, elements);
}

Work work_of(const Graph& graph) {
  const std::vector<bool> varies = find_varying(graph);
  Work work;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!varies[id] || node.is<Input>() || node.is<View>()) continue;
    if (const Product* product = node.product()) {
      work.macs = checked_add(work.macs, product->model_macs);
      continue;
    }
    int64_t read = node.is<Reduce>() ? graph[node.inputs[0]].type.count() : 0;
    if (const Sort* sort = node.as<Sort>()) {
      const auto length = static_cast<uint64_t>(node.type.shape[sort->axis]);
      read = checked_mul(node.type.count(), static_cast<int64_t>(std::bit_width(length - 1)));
    }
    if (node.is<Cache>() && node.inputs.size() > 2) {
      work.elements = checked_add(work.elements, graph[node.inputs[0]].type.count());
      continue;
    }
    // At worst, each pick is compared with every box.
    if (node.is<Suppress>())
      read = checked_mul(node.type.count(), graph[node.inputs[0]].type.shape[1]);
    work.elements = checked_add(work.elements, std::max(read, node.type.count()));
  }
  return work;
}

}  // namespace systola::partition
