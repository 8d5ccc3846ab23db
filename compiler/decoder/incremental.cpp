#include "compiler/decoder/incremental.h"

#include <algorithm>
#include <array>

#include <map>

#include "compiler/decoder/import.h"
#include "compiler/decoder/sequence_axis.h"
#include "compiler/graph/builder.h"

namespace systola::decoder {
namespace {

using namespace graph;

// A constant is computed from smaller ones at run time only if that saves this much of its table.
constexpr int64_t kTableSaving = 4;

bool is_wide_integer(DType type) {
  return !is_float(type) && size_bytes(type) > 1;
}

// Positions are exact in float32, where the lanes can compare them. Nothing if it does more with
// them than add and compare.
std::optional<Expr> in_float(const Expr& expr) {
  using enum ScalarOp;
  const auto type_for = [](DType type) { return is_wide_integer(type) ? DType::f32 : type; };
  std::vector<Expr> done;
  for (const ExprStep& step : flatten(expr)) {
    const Expr& x = step.expr;
    std::vector<Expr> args;
    for (int i = 0; i < arity(x.op()); ++i) args.push_back(done[step.args[i]]);
    if (x.op() == input) {
      done.push_back(Expr::input(x.input_index(), type_for(x.type())));
    } else if (x.is_constant()) {
      done.push_back(is_wide_integer(x.type()) ? Expr::constant(x.value()) : x);
    } else if (x.op() == cast) {
      if (is_float(x.arg(0).type()) && is_wide_integer(x.type())) return std::nullopt;
      done.push_back(args[0].cast(type_for(x.type())));
    } else {
      constexpr std::array kExact{add, sub,  mul,        neg,   abs,   min,
                                  max, less, less_equal, equal, select};
      if (std::ranges::count(kExact, x.op()) == 0 && !(x.type() == DType::boolean)) {
        return std::nullopt;
      }
      done.push_back(Expr::apply(x.op(), args));
    }
  }
  return done.back();
}

class Cutter {
 public:
  Cutter(const Graph& whole, const Sequence& sequence, int64_t tokens)
      : graph_(whole),
        sequence_(sequence),
        tokens_(tokens),
        varying_(find_varying(whole)),
        forms_(whole.size()) {}

  Graph run() {
    forms_[sequence_.scores][SequenceAxis{1}];
    for (NodeId id = graph_.size(); id-- > 0;) {
      for (const auto& [at, unmade] : forms_[id]) ask_inputs(id, at);
    }
    ids_ = out_.input(kTokens, {DType::i32, {tokens_}});
    positions_ = out_.input(kPositions, {DType::i32, {tokens_}});
    if (sequence_.source) source_ = out_.input(kSource, graph_[*sequence_.source].type);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      out_.set_origins(graph_[id].origins);
      for (auto& [at, made] : forms_[id]) made = at ? add_rows(id, *at) : add_whole(id);
    }
    const Graph& made = out_.graph();
    if (std::ranges::none_of(made.nodes, [](const Node& node) { return node.is<Cache>(); })) {
      refuse("it has no cache: nothing appends a token's rows to an input");
    }
    const NodeId scores = forms_[sequence_.scores].at(SequenceAxis{1});
    out_.output(kScores, out_.reshape(scores, {tokens_, out_.shape(scores).back()}));
    return out_.finish();
  }

 private:
  // The rows that a Concat appends to an empty past.
  std::optional<NodeId> appended(NodeId id) const {
    const Node& node = graph_[id];
    if (!node.is<Concat>() || node.inputs.size() != 2 || !varying_[node.inputs[0]] ||
        graph_[node.inputs[0]].type.count() != 0 ||
        node.type.shape[node.as<Concat>()->axis] != sequence_.length) {
      return std::nullopt;
    }
    return node.inputs[1];
  }

  // Of the tables that a constant's rows are gathered from, in elements.
  int64_t table_size(NodeId id, SequenceAxis at) {
    const Node& node = graph_[id];
    const auto [known, is_new] = table_sizes_.try_emplace({id, at}, node.type.count());
    const Map* map = node.as<Map>();
    const bool can_compute =
        node.is<View>() || (map != nullptr && map->role == MapRole::plain && in_float(map->expr));
    if (!is_new || !can_compute) return known->second;
    int64_t size = 0;
    try {
      for (int i = 0; i < std::ssize(node.inputs); ++i) {
        const OptionalAxis own = axis_in_input(graph_, node, i, at, sequence_.length);
        size += own ? table_size(node.inputs[i], *own) : graph_[node.inputs[i]].type.count();
      }
    } catch (const InputError&) {
      return known->second;
    }
    if (size * kTableSaving <= known->second) known->second = size;
    return known->second;
  }

  bool is_table(NodeId id, SequenceAxis at) {
    return !varying_[id] && table_size(id, at) == graph_[id].type.count();
  }

  OptionalAxis form_of_input(NodeId id, const OptionalAxis& at, int input) const {
    return at ? axis_in_input(graph_, graph_[id], input, *at, sequence_.length) : std::nullopt;
  }

  void ask_inputs(NodeId id, const OptionalAxis& at) {
    const Node& node = graph_[id];
    if (id == sequence_.source && !at) return;
    if (node.is<Input>() && (id != sequence_.ids || !at)) {
      refuse("{}", id == sequence_.ids
                       ? "a token's scores read other tokens, and not through a cache"
                       : "it uses its past other than by appending rows to it");
    }
    if (const std::optional<NodeId> rows = appended(id)) {
      forms_[*rows][at.value_or(SequenceAxis{node.as<Concat>()->axis})];
    } else if (at && is_table(id, *at)) {
      // The whole form comes first in the map, so it may have been passed.
      forms_[id][std::nullopt];
      ask_inputs(id, std::nullopt);
    } else {
      for (int i = 0; i < std::ssize(node.inputs); ++i) {
        forms_[node.inputs[i]][form_of_input(id, at, i)];
      }
    }
  }

  NodeId add_whole(NodeId id) {
    if (id == sequence_.source) return source_;
    Node node = graph_[id];
    if (const std::optional<NodeId> rows = appended(id)) {
      const int axis = node.as<Concat>()->axis;
      return out_.add(Cache{axis}, {typed(*rows, SequenceAxis{axis}), positions_}, node.type);
    }
    for (NodeId& input : node.inputs) input = typed(input, std::nullopt);
    return out_.add(node.op, node.inputs, node.type);
  }

  NodeId typed(NodeId id, const OptionalAxis& at) {
    return out_.cast(forms_[id].at(at), graph_[id].type.dtype);
  }

  NodeId for_lanes(NodeId x) {
    return is_wide_integer(out_.dtype(x)) ? out_.cast(x, DType::f32) : x;
  }

  // A constant's rows have floats for its wide integers.
  NodeId add_rows(NodeId id, SequenceAxis at) {
    if (const std::optional<NodeId> rows = appended(id)) return typed(*rows, at);
    if (id == sequence_.ids) return out_.reshape(ids_, {1, tokens_});
    Dims shape = graph_[id].type.shape;
    if (is_table(id, at)) {
      const NodeId table =
          out_.reshape(for_lanes(forms_[id].at(std::nullopt)), around(shape, at, sequence_.length));
      shape[at.axis] = shape[at.axis] / sequence_.length * tokens_;
      return out_.reshape(out_.gather(table, positions_, 1), shape);
    }
    Node node = resized(graph_, graph_[id], at, sequence_.length, tokens_);
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const OptionalAxis form = form_of_input(id, at, i);
      NodeId& input = node.inputs[i];
      // The ids index their table as int32.
      const bool as_made =
          !varying_[id] || ((node.is<View>() || (node.is<Gather>() && i == 1)) && varying_[input]);
      input = as_made ? forms_[input].at(form) : typed(input, form);
      if (!varying_[id]) input = for_lanes(input);
    }
    if (node.is<View>()) node.type.dtype = out_.dtype(node.inputs[0]);
    if (Map* map = std::get_if<Map>(&node.op); map != nullptr && !varying_[id]) {
      map->expr = in_float(map->expr).value();
      node.type.dtype = map->expr.type();
    }
    return out_.add(node.op, node.inputs, node.type);
  }

  const Graph& graph_;
  const Sequence sequence_;
  const int64_t tokens_;
  const std::vector<bool> varying_;
  // For each node, what is needed of it: all, or the tokens' rows along an axis. And the new node.
  std::vector<std::map<OptionalAxis, NodeId>> forms_;
  std::map<std::pair<NodeId, SequenceAxis>, int64_t> table_sizes_;
  Builder out_;
  NodeId ids_ = 0;
  NodeId positions_ = 0;
  NodeId source_ = 0;
};

}  // namespace

Graph incremental(const Graph& whole, const Sequence& sequence, int64_t tokens) {
  return Cutter(whole, sequence, tokens).run();
}

}  // namespace systola::decoder
