#include "compiler/quantize/scales/channel_classes.h"

#include <algorithm>

#include "compiler/quantize/plan/patterns.h"
#include "core/disjoint_sets.h"

namespace systola::quantize {
namespace {

using namespace graph;

// The channels of its input that the first channel of a View reads.
std::vector<int64_t> first_channels(const Layout& layout, int64_t channels) {
  std::vector<bool> reached(channels);
  std::vector<int64_t> found{layout.offset % channels};
  reached[found[0]] = true;
  for (size_t d = 0; d + 1 < layout.shape.size(); ++d) {
    const int64_t step = (layout.strides[d] % channels + channels) % channels;
    size_t fresh = 0;
    for (int64_t i = 1; i < layout.shape[d] && fresh < found.size(); ++i) {
      for (const size_t end = found.size(); fresh < end; ++fresh) {
        const int64_t next = (found[fresh] + step) % channels;
        if (!reached[next]) found.push_back(next);
        reached[next] = true;
      }
    }
  }
  return found;
}

bool has_indices(const Node& node) {
  return node.is<Gather>() || node.is<Cache>();
}

class Classifier {
 public:
  Classifier(const Structure& structure, const Coding& coding)
      : s_(structure), graph_(s_.graph), coding_(coding), sets_(number_channels()) {}

  ChannelClasses run() {
    ChannelClasses classes;
    for (const auto& [id, first] : first_) {
      if (is_moved(id)) {
        follow(id);
      } else {
        classes.sources.push_back(id);
        if (is_softmax_weight(graph_, id) || (coding_.is_sole && graph_[id].is<Input>())) merge(id);
      }
    }
    for (const Read& read : coding_.reads) {
      if (!allows_factors(read)) merge(read.tensor(graph_));
    }
    const std::vector<int> numbers = sets_.numbers();
    classes.count = std::ranges::max(numbers) + 1;
    for (const auto& [id, first] : first_) {
      classes.of[id].assign(numbers.begin() + first, numbers.begin() + first + channels(id));
    }
    return classes;
  }

 private:
  bool is_moved(NodeId id) const {
    if (!std::ranges::binary_search(coding_.members, id)) return false;
    if (!coding_.is_sole) return id != coding_.members[0];
    const Node& node = graph_[id];
    if (node.is<Concat>() || (node.is<Pad>() && node.as<Pad>()->value != 0)) return true;
    const bool picks = node.is<View>() || node.is<Pad>() || node.is<Gather>() || node.is<Cache>() ||
                       (node.is<Reduce>() && node.as<Reduce>()->op == ReduceOp::max);
    return picks && std::ranges::binary_search(coding_.members, node.inputs[0]);
  }

  bool has_channels(NodeId id) const {
    const TensorType& type = graph_[id].type;
    return type.rank() > 0 && type.count() > 0 && type.shape.back() <= kMostChannels;
  }

  int channels(NodeId id) const {
    return has_channels(id) ? static_cast<int>(graph_[id].type.shape.back()) : 1;
  }

  int number_channels() {
    int total = 0;
    const auto add = [&](NodeId id) {
      if (first_.try_emplace(id, total).second) total += channels(id);
    };
    for (const NodeId id : coding_.members) {
      add(id);
      if (is_moved(id) && !has_indices(graph_[id])) std::ranges::for_each(graph_[id].inputs, add);
    }
    return total;
  }

  void merge(NodeId id) {
    for (int c = 1; c < channels(id); ++c) sets_.join(first_[id] + c, first_[id]);
  }

  void merge(NodeId a, NodeId b) {
    merge(a);
    merge(b);
    sets_.join(first_[a], first_[b]);
  }

  void follow_view(NodeId id, NodeId input) {
    // Past this, few channels would stay apart.
    constexpr int64_t kMostJoins = 1 << 22;
    const Layout& layout = graph_[id].as<View>()->layout;
    const int64_t count = channels(input);
    const std::vector<int64_t> firsts = first_channels(layout, count);
    const int64_t step = (layout.strides.back() % count + count) % count;
    if (step == 0) merge(id);
    const int distinct = step == 0 ? 1 : channels(id);
    if (distinct * std::ssize(firsts) > kMostJoins) return merge(id, input);
    for (int c = 0; c < distinct; ++c) {
      for (const int64_t first : firsts) {
        sets_.join(first_[id] + c, first_[input] + static_cast<int>((first + c * step) % count));
      }
    }
  }

  // Whether each channel of the result comes from the same channel of the input alone.
  bool keeps_channels(const Node& node) const {
    const TensorType& from = graph_[node.inputs[0]].type;
    if (const Reduce* reduce = node.as<Reduce>()) {
      return from.rank() > 0 &&
             passes_through(reduce->window.back(), from.shape.back(), node.type.shape.back());
    }
    if (const Pad* pad = node.as<Pad>()) {
      return pad->value == 0 && pad->before.back() == 0 &&
             from.shape.back() == node.type.shape.back();
    }
    if (const Cache* cache = node.as<Cache>()) return cache->axis + 1 < from.rank();
    return node.is<Concat>() || node.as<Gather>()->axis + 1 < from.rank();
  }

  void follow(NodeId id) {
    const Node& node = graph_[id];
    const bool side_by_side = node.is<Concat>() && node.as<Concat>()->axis + 1 == node.type.rank();
    int offset = 0;
    for (const NodeId input :
         std::span(node.inputs).first(has_indices(node) ? 1 : node.inputs.size())) {
      if (has_channels(id) && has_channels(input) && node.is<View>()) {
        follow_view(id, input);
      } else if (has_channels(id) && has_channels(input) && keeps_channels(node)) {
        for (int c = 0; c < channels(input); ++c) {
          sets_.join(first_[id] + offset + c, first_[input] + c);
        }
        if (side_by_side) offset += channels(input);
      } else {
        merge(id, input);
      }
    }
  }

  bool allows_factors(const Read& read) const {
    const Node& reader = graph_[read.reader];
    if (s_.is_operand(read)) return read.input == 1 || undoes_factors(s_, read);
    return !reader.is<Reduce>() || keeps_channels(reader);
  }

  const Structure& s_;
  const Graph& graph_;
  const Coding& coding_;
  std::map<NodeId, int> first_;  // the number of each tensor's first channel
  DisjointSets sets_;
};

}  // namespace

bool undoes_factors(const Structure& structure, const Read& read) {
  const Read weights{read.reader, 1};
  return structure.is_operand(read) && read.input == 0 && structure.is_weights(weights) &&
         structure.ladders.contains(weights) && structure.graph[read.reader].type.count() > 0;
}

ChannelClasses find_channel_classes(const Structure& structure, const Coding& coding) {
  return Classifier(structure, coding).run();
}

}  // namespace systola::quantize
