#include "compiler/quantize/plan/structure.h"

#include <algorithm>

#include "compiler/passes/analysis/queries.h"
#include "compiler/quantize/plan/patterns.h"
#include "core/disjoint_sets.h"

namespace systola::quantize {
namespace {

using namespace graph;

bool is_max(const Node& node) {
  return node.is<Reduce>() && node.as<Reduce>()->op == ReduceOp::max;
}

// Whether every element of its result is one of its first input's, or zero.
bool only_picks(const Node& node) {
  return node.is<View>() || node.is<Gather>() || node.is<Cache>() || is_max(node) ||
         (node.is<Pad>() && node.as<Pad>()->value == 0);
}

std::vector<std::optional<Encoding>> find_own(const Graph& graph, const Constants& constants) {
  std::vector<std::optional<Encoding>> own(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto is_alike = [&](NodeId part) {
      return own[part] == own[node.inputs[0]] && !constants.has(part);
    };
    if (node.is<Map>() && node.as<Map>()->role == MapRole::dequantize) {
      own[id] = constants.encoding(node);
      if (!own[id]) own[id] = constants.wide_encoding(node);
    } else if (node.is<View>() || (only_picks(node) && !constants.has(node.inputs[0])) ||
               (node.is<Concat>() && std::ranges::all_of(node.inputs, is_alike))) {
      own[id] = own[node.inputs[0]];
    }
  }
  return own;
}

class Grouper {
 public:
  explicit Grouper(Structure& structure)
      : s_(structure), graph_(s_.graph), varying_(find_varying(graph_)) {}

  void run() {
    form_groups();
    find_convolutional();
    for (StorageGroup& group : s_.groups) {
      group.declared = declared_encoding(group);
      feeds_array_.push_back(
          std::ranges::any_of(group.reads, [&](const Read& read) { return s_.is_operand(read); }));
    }
    for (size_t g = 0; g < s_.groups.size(); ++g) add_ladders(s_.groups[g], feeds_array_[g]);
    // A model that quantises all its products' data means what it leaves in float.
    if (!s_.needs_samples()) {
      std::erase_if(s_.ladders, [&](const auto& entry) { return !s_.is_weights(entry.first); });
    }
  }

 private:
  // What is joined to other values keeps its own, finer, scale if it has other readers.
  bool shares_storage(NodeId tensor, NodeId reader) const {
    const Node& node = graph_[reader];
    if (!varying_[tensor] || s_.own[tensor] != s_.own[reader]) return false;
    if (only_picks(node)) return node.inputs[0] == tensor;
    return (node.is<Concat>() || node.is<Pad>()) && s_.uses[tensor].only_reader() == reader;
  }

  void form_groups() {
    DisjointSets sets(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      for (const NodeId input : graph_[id].inputs) {
        if (shares_storage(input, id)) sets.join(id, input);
      }
    }
    group_of_ = sets.numbers();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (group_of_[id] == std::ssize(s_.groups)) s_.groups.emplace_back();
      StorageGroup& group = s_.groups[group_of_[id]];
      group.members.push_back(id);
      group.has_output |= s_.uses[id].is_output;
      for (int i = 0; varying_[id] && i < std::ssize(graph_[id].inputs); ++i) {
        const NodeId input = graph_[id].inputs[i];
        if (!shares_storage(input, id)) s_.groups[group_of_[input]].reads.push_back({id, i});
      }
    }
  }

  std::optional<Encoding> declared_encoding(const StorageGroup& group) const {
    if (group.has_output || !varying_[group.members[0]]) return {};
    std::optional<Encoding> common;
    for (const Read& read : group.reads) {
      const Node& reader = graph_[read.reader];
      if (!reader.is<Map>() || reader.as<Map>()->role != MapRole::quantize) return {};
      const std::optional<Encoding> encoding = s_.constants.encoding(reader);
      if (!encoding || (common && *common != *encoding)) return {};
      common = encoding;
    }
    return common;
  }

  // What comes from a Conv with no MatMul in between.
  void find_convolutional() {
    for (const Node& node : graph_.nodes) {
      const auto is_found = [&](NodeId input) -> bool { return convolutional_[input]; };
      convolutional_.push_back(node.is<Conv>() ||
                               (!node.is<MatMul>() && std::ranges::any_of(node.inputs, is_found)));
    }
  }

  // What a pool reads, as opposed to the terms inside a norm, a softmax or an ArgMax.
  bool is_layer_result(NodeId id) const {
    const Map* map = graph_[id].as<Map>();
    return map == nullptr || (s_.pairs.anchor_of[id] && !needs_float_terms(map->expr));
  }

  struct GroupFacts {
    bool has_codes = false;
    bool is_read_by_conv = false;
    bool holds_layer_results = false;
  };

  bool tolerates_codes(const GroupFacts& group, const Read& read) const {
    const Node& reader = graph_[read.reader];
    const NodeId tensor = read.tensor(graph_);
    const bool has_codes = group.has_codes;
    const bool is_in_cnn = convolutional_[tensor] || group.is_read_by_conv;
    if (!is_in_cnn || s_.delicate[tensor] || s_.drifting[tensor] ||
        is_softmax_weight(graph_, tensor)) {
      return false;
    }
    const bool feeds_array = feeds_array_[group_of_[read.reader]];
    if (reader.is<Reduce>()) return has_codes || group.holds_layer_results;
    if (reader.is<Concat>() || reader.is<Pad>()) return has_codes || feeds_array;
    // A broadcast operand is small, and its error would repeat.
    if (!reader.is<Map>() || graph_[tensor].type.shape != reader.type.shape) return false;
    const std::optional<NodeId> anchor = s_.pairs.anchor_of[read.reader];
    return has_codes || feeds_array || (anchor && graph_[*anchor].is<Conv>());
  }

  // Scales for rows or columns are worth having unless floats must be transposed for them.
  Ladder drifting_ladder(const Read& read) const {
    Ladder whole{kByLiveTensor, kByLiveTensor.with_bits(16)};
    NodeId id = read.tensor(graph_);
    for (; graph_[id].is<View>(); id = graph_[id].inputs[0]) {
      if (!keeps_rows(graph_[id].as<View>()->layout, graph_[graph_[id].inputs[0]].type.shape))
        return whole;
    }
    if (read.input == 1 && graph_[id].is<Input>())
      return {kByLiveTensor, kByColumn, kByColumn.with_bits(16)};
    if (read.input == 0 && graph_[read.reader].is<MatMul>()) return {kByRow, kByRow.with_bits(16)};
    return whole;
  }

  Ladder operand_ladder(const Read& read) const {
    if (s_.is_weights(read)) return {kByChannel, kByChannel.with_bits(16)};
    const NodeId tensor = read.tensor(graph_);
    const NodeId source = passes::under_views(graph_, tensor);
    if (s_.drifting[tensor] && !is_softmax_weight(graph_, source) &&
        graph_[tensor].type.count() > 0)
      return drifting_ladder(read);
    if (read.input == 1 || graph_[read.reader].is<Conv>() || is_softmax_weight(graph_, source) ||
        graph_[tensor].type.count() == 0) {
      return {kByTensor, kByTensor.with_bits(16)};
    }
    if (!varying_[tensor] || is_norm(graph_, s_.pairs, source) ||
        is_gated(graph_, varying_, source)) {
      return {kByRow, kByRow.with_bits(16)};
    }
    return {kByTensor, kByRow, kByRow.with_bits(16)};
  }

  void add_ladders(const StorageGroup& group, bool feeds_array) {
    const NodeId first = group.members[0];
    if (!is_float(graph_[first].type.dtype) || group.declared) return;
    const GroupFacts facts{
        feeds_array,
        std::ranges::any_of(group.reads,
                            [&](const Read& read) { return graph_[read.reader].is<Conv>(); }),
        std::ranges::all_of(group.members, [&](NodeId id) { return is_layer_result(id); })};
    bool is_coded = !group.has_output && !s_.own[first];
    for (const Read& read : group.reads) {
      if (!s_.is_operand(read)) {
        is_coded &= varying_[first] && tolerates_codes(facts, read);
      } else if (s_.is_weights(read) ? !s_.own_nibbles(read) && !s_.own_weights(read)
                                     : !s_.own[first]) {
        is_coded &= (s_.ladders[read] = operand_ladder(read))[0] == kByTensor;
      }
    }
    if (!is_coded || !varying_[first]) return;
    for (const Read& read : group.reads) s_.ladders.try_emplace(read, Ladder{kByTensor, kFloat});
    for (const NodeId id : group.members) {
      if (graph_[id].is<Input>() && !group.reads.empty()) {
        s_.ladders[{id, Read::kByDriver}] = {kByTensor};
      }
    }
  }

  Structure& s_;
  const Graph& graph_;
  const std::vector<bool> varying_;
  std::vector<int> group_of_;
  std::vector<bool> convolutional_;
  std::vector<bool> feeds_array_;  // by group
};

}  // namespace

Structure::Structure(const Graph& source)
    : graph(source),
      uses(find_uses(source)),
      pairs(passes::pair_kernels(source, uses)),
      constants(source),
      delicate(find_delicate(source)),
      drifting(find_drifting(source)),
      own(find_own(source, constants)) {
  Grouper(*this).run();
}

bool Structure::is_operand(const Read& read) const {
  return graph[read.reader].product() != nullptr && read.input < 2;
}

bool Structure::is_weights(const Read& read) const {
  return is_operand(read) && read.input == 1 && constants.has(read.tensor(graph));
}

std::optional<CodedConstant> Structure::own_weights(const Read& read) const {
  std::optional<CodedConstant> coded = constants.coded(read.tensor(graph));
  if (!coded || size_bytes(coded->codes.type().dtype) > 2 || coded->codes.type().count() == 0) {
    return std::nullopt;
  }
  return coded;
}

std::optional<NibbleConstant> Structure::own_nibbles(const Read& read) const {
  if (!is_weights(read) || !graph[read.reader].is<MatMul>()) return std::nullopt;
  return constants.nibbles(read.tensor(graph));
}

bool Structure::needs_samples() const {
  return std::ranges::any_of(ladders, [&](const auto& entry) {
    return is_operand(entry.first) && !is_weights(entry.first);
  });
}

OperandFormat Structure::format_of(const Read& read, const Formats& chosen) const {
  if (const auto ladder = ladders.find(read); ladder != ladders.end()) {
    const auto found = chosen.find(read);
    return found == chosen.end() ? ladder->second[0] : found->second;
  }
  if (!is_operand(read)) return kFloat;
  if (own_nibbles(read)) return kByChannel;
  const auto bits = [](DType type) { return static_cast<int>(8 * size_bytes(type)); };
  return is_weights(read) ? kByChannel.with_bits(bits(own_weights(read)->codes.type().dtype))
                          : kByTensor.with_bits(bits(own[read.tensor(graph)]->dtype));
}

}  // namespace systola::quantize
