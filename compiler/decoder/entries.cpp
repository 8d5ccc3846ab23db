#include "compiler/decoder/entries.h"

#include <algorithm>
#include <map>

#include "compiler/graph/builder.h"
#include "compiler/graph/verifier.h"
#include "compiler/passes/rewriter.h"

namespace systola::decoder {
namespace {

using namespace graph;

constexpr size_t kTokenInputs = 2;

// Each node is made for all the tokens if a Cache needs it, and for the last if the scores do.
class Resizer {
 public:
  Resizer(const Graph& graph, int64_t tokens)
      : graph_(graph),
        tokens_(tokens),
        from_(graph[graph.inputs[0].node].type.count()),
        axes_(graph.size()),
        for_all_(graph.size()),
        for_last_(graph.size()) {
    for (const Port& port : std::span(graph.inputs).first(kTokenInputs))
      axes_[port.node] = SequenceAxis{};
    trace_axis(graph, from_, false, axes_);
  }

  Entry run() {
    find_needs();
    for (const Port& port : std::span(graph_.inputs).first(kTokenInputs)) {
      all_[port.node] = note(out_.input(port.name, {DType::i32, {tokens_}}), port.node, tokens_);
    }
    if (tokens_ > 1) last_index_ = out_.input(kLast, {DType::i32, {1}});
    for (const Port& port : std::span(graph_.inputs).subspan(kTokenInputs))
      all_[port.node] = out_.input(port.name, graph_[port.node].type);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (for_all_[id] && !graph_[id].is<Input>()) all_[id] = add(id, tokens_);
      if (for_last_[id]) last_[id] = add(id, 1);
    }
    const Port& scores = graph_.outputs[0];
    out_.output(scores.name, last(scores.node), scores.dtype);
    entry_.graph = out_.finish();
    entry_.tokens = tokens_;
    entry_.rows.resize(entry_.graph.size());
    entry_.only_for_scores.resize(entry_.graph.size());
    return std::move(entry_);
  }

 private:
  // What depends only on the positions, such as a mask, is cheaper to compute again than to pick.
  void find_needs() {
    const std::vector<bool> of_tokens = find_downstream(graph_, graph_.inputs[0].node);
    for_last_[graph_.outputs[0].node] = true;
    for (NodeId id = graph_.size(); id-- > 0;) {
      const Node& node = graph_[id];
      if (node.is<Cache>() || (for_last_[id] && (tokens_ == 1 || !axes_[id]))) for_all_[id] = true;
      if (node.is<Input>() || (for_all_[id] && (of_tokens[id] || !axes_[id] || tokens_ == 1))) {
        for_last_[id] = false;
      }
      for (const NodeId input : node.inputs) {
        if (for_all_[id]) for_all_[input] = true;
        if (for_last_[id]) for_last_[input] = true;
      }
    }
  }

  NodeId note(NodeId made, NodeId old, int64_t tokens) {
    entry_.rows.resize(made + 1);
    entry_.only_for_scores.resize(made + 1);
    if (tokens > 1) entry_.rows[made] = axes_[old];
    entry_.only_for_scores[made] = tokens < tokens_;
    return made;
  }

  NodeId add(NodeId id, int64_t tokens) {
    Node node = axes_[id] ? resized(graph_, graph_[id], *axes_[id], from_, tokens) : graph_[id];
    for (NodeId& input : node.inputs) input = tokens == tokens_ ? all_.at(input) : last(input);
    out_.set_origins(node.origins);
    return note(out_.add(node.op, node.inputs, node.type), id, tokens);
  }

  NodeId last(NodeId id) {
    if (tokens_ == 1 || !axes_[id]) return all_.at(id);
    if (!last_.contains(id)) {
      const NodeId all = all_.at(id);
      Dims shape = out_.shape(all);
      out_.set_origins(graph_[id].origins);
      const NodeId rows = out_.reshape(all, around(shape, *axes_[id], tokens_));
      entry_.rows.resize(out_.graph().size());
      if (rows != all) entry_.rows[rows] = SequenceAxis{1};
      shape[axes_[id]->axis] /= tokens_;
      last_[id] = out_.reshape(out_.gather(rows, last_index_, 1), shape);
    }
    return last_[id];
  }

  const Graph& graph_;
  const int64_t tokens_;
  const int64_t from_;
  std::vector<OptionalAxis> axes_;
  std::vector<bool> for_all_;
  std::vector<bool> for_last_;
  std::map<NodeId, NodeId> all_;
  std::map<NodeId, NodeId> last_;
  NodeId last_index_ = 0;
  Builder out_;
  Entry entry_;
};

void trace_keys(Entry& entry) {
  const Graph& graph = entry.graph;
  entry.keys.resize(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const Cache* cache = graph[id].as<Cache>()) entry.keys[id] = SequenceAxis{cache->axis};
  }
  try {
    trace_axis(graph, entry.context, true, entry.keys);
  } catch (const InputError&) {
    // The model's mask still hides them.
    entry.keys.assign(graph.size(), std::nullopt);
  }
}

}  // namespace

int64_t context_of(const Graph& decoder) {
  const auto cache =
      std::ranges::find_if(decoder.nodes, [](const Node& node) { return node.is<Cache>(); });
  SYSTOLA_ASSERT(cache != decoder.nodes.end());
  return cache->type.shape[cache->as<Cache>()->axis];
}

Entry entry_for(const Graph& decoder, int64_t tokens) {
  Entry entry = Resizer(decoder, tokens).run();
  verify(entry.graph);
  entry.context = context_of(decoder);
  trace_keys(entry);
  return entry;
}

Graph with_state_inputs(const Graph& graph) {
  int count = 0;
  return passes::rewrite(graph, [&](passes::Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const Node& node = graph[old];
    if (!node.is<Cache>()) return std::nullopt;
    std::vector<NodeId> inputs = out.mapped_inputs(old);
    inputs.push_back(out.input(fmt::format("cache {}", count++), node.type));
    return out.add(node.op, std::move(inputs), node.type);
  });
}

}  // namespace systola::decoder
