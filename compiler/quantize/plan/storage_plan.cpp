#include "compiler/quantize/plan/storage_plan.h"

#include <algorithm>
#include <set>

#include "compiler/quantize/plan/patterns.h"

namespace systola::quantize {
namespace {

using namespace graph;

bool passes_codes_on(const Node& node) {
  return node.is<View>() || node.is<Cache>();
}

class Planner {
 public:
  Planner(const Structure& structure, const Formats& formats)
      : s_(structure), graph_(s_.graph), formats_(formats) {
    plan_.sole_coding.resize(graph_.size());
    plan_.copies.resize(graph_.size());
    plan_.declared.resize(graph_.size());
    plan_.is_unstored.resize(graph_.size());
  }

  StoragePlan run() {
    for (const StorageGroup& group : s_.groups) {
      for (const NodeId id : group.members) plan_.declared[id] = group.declared;
      if (!is_float(graph_[group.members[0]].type.dtype)) continue;
      if (is_sole(group)) {
        add_sole(group);
      } else {
        add_copies(group);
      }
    }
    return std::move(plan_);
  }

 private:
  bool is_sole(const StorageGroup& group) const {
    return !group.has_output && !group.reads.empty() && !s_.constants.has(group.members[0]) &&
           std::ranges::all_of(group.reads, [&](const Read& read) {
             return s_.ladders.contains(read) && s_.format_of(read, formats_) == kByTensor;
           });
  }

  void add_sole(const StorageGroup& group) {
    const auto number = static_cast<int>(plan_.codings.size());
    Coding& coding =
        plan_.codings.emplace_back(Coding{kByTensor, group.members, group.reads, true});
    for (const NodeId id : group.members) {
      plan_.sole_coding[id] = number;
      if (graph_[id].is<Input>()) coding.reads.push_back({id, Read::kByDriver});
    }
    for (const Read& read : group.reads) plan_.coding_of[read] = number;
  }

  // Codes are made before any Cache, and any View that drops nothing, where the producer's kernel
  // can make them.
  std::set<NodeId> path_of(const Read& read, const OperandFormat& format) const {
    NodeId id = read.tensor(graph_);
    std::set<NodeId> path{id};
    while (passes_codes_on(graph_[id]) && !s_.constants.has(id)) {
      const TensorType& from = graph_[graph_[id].inputs[0]].type;
      const View* view = graph_[id].as<View>();
      if (view == nullptr
              ? format.at_run_time
              : graph_[id].type.count() < from.count() ||
                    (format.scales != kByTensor.scales && !keeps_rows(view->layout, from.shape))) {
        break;
      }
      id = graph_[id].inputs[0];
      path.insert(id);
    }
    return path;
  }

  bool needs_copy(const Read& read) const {
    if (!s_.is_operand(read) || s_.is_weights(read)) return false;
    const NodeId tensor = read.tensor(graph_);
    return !s_.own[tensor] || !is_byte(s_.own[tensor]->dtype) || s_.constants.has(tensor);
  }

  void add_copies(const StorageGroup& group) {
    std::map<std::pair<NodeId, OperandFormat>, int> numbers;
    std::map<int, std::set<NodeId>> members;
    for (const Read& read : group.reads) {
      if (!needs_copy(read)) continue;
      const OperandFormat format = s_.format_of(read, formats_);
      const std::set<NodeId> path = path_of(read, format);
      const auto [entry, is_new] =
          numbers.try_emplace({*path.begin(), format}, static_cast<int>(plan_.codings.size()));
      const int number = plan_.coding_of[read] = entry->second;
      if (is_new) {
        plan_.codings.push_back({format});
        plan_.copies[*path.begin()].push_back(number);
      }
      plan_.codings[number].reads.push_back(read);
      members[number].insert(path.begin(), path.end());
    }
    for (auto id = group.members.rbegin(); id != group.members.rend(); ++id) {
      plan_.is_unstored[*id] = passes_codes_on(graph_[*id]) && plan_.copies[*id].empty() &&
                               !s_.uses[*id].is_output && float_readers(*id).empty();
    }
    for (const auto& [number, all] : members) {
      plan_.codings[number].members.assign(all.begin(), all.end());
      settle_source(plan_.codings[number]);
    }
  }

  std::vector<NodeId> float_readers(NodeId id) const {
    std::vector<NodeId> readers = s_.uses[id].readers;
    std::erase_if(readers, [&](NodeId reader) -> bool {
      const std::vector<NodeId>& inputs = graph_[reader].inputs;
      for (int i = 0; i < std::ssize(inputs); ++i) {
        if (inputs[i] == id && !plan_.coding_of.contains({reader, i})) {
          return plan_.is_unstored[reader];
        }
      }
      return true;
    });
    return readers;
  }

  void settle_source(Coding& coding) const {
    const NodeId source = coding.members[0];
    if (plan_.copies[source].size() > 1 || s_.uses[source].is_output) return;
    const std::vector<NodeId> readers = float_readers(source);
    const auto is_plain_map = [&](NodeId id) {
      return graph_[id].is<Map>() && graph_[id].as<Map>()->role == MapRole::plain;
    };
    // A norm bounds its result, and an 8-bit product is far coarser than float16.
    coding.keeps_half = !readers.empty() && coding.format.bits == 8 && !s_.delicate[source] &&
                        !s_.drifting[source] && is_norm(graph_, s_.pairs, source) &&
                        std::ranges::all_of(readers, is_plain_map);
    coding.is_direct = readers.empty() || coding.keeps_half;
  }

  const Structure& s_;
  const Graph& graph_;
  const Formats& formats_;
  StoragePlan plan_;
};

}  // namespace

StoragePlan plan_storage(const Structure& structure, const Formats& formats) {
  return Planner(structure, formats).run();
}

}  // namespace systola::quantize
