#include "compiler/onnx/operators/run_time_flow.h"

#include <algorithm>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

using graph::Jump;

// A count above this stands for none, as in PyTorch's `while`.
constexpr int64_t kLargestCount = 1 << 14;

// What holds a tensor whichever way a branch or a loop goes.
struct Room {
  TensorType type;
  std::optional<int> axis;  // along which its length varies

  bool operator==(const Room&) const = default;
};

Room room_of(Context& c, NodeId x) {
  if (!Context::is_tensor(x)) unsupported("a sequence or an optional depends on its decision");
  const std::optional<Extent> extent = c.extent(x);
  return {c[x].type, extent ? std::optional(extent->axis) : std::nullopt};
}

Room room_for_both(Room a, const Room& b) {
  if (a.type.dtype != b.type.dtype || a.type.rank() != b.type.rank())
    unsupported("one of its results may be {} or {}", a.type.text(), b.type.text());
  for (int d = 0; d < a.type.rank(); ++d) {
    if (a.type.shape[d] == b.type.shape[d] && b.axis != d) continue;
    if (a.axis.value_or(d) != d)
      unsupported("its result would have two lengths that are found at run time");
    a.axis = d;
    a.type.shape[d] = std::max({a.type.shape[d], b.type.shape[d], int64_t{2}});
  }
  return a;
}

// A variable, and another for its length if that varies.
class Slot {
 public:
  Slot(Context& c, const Room& room) : axis_(room.axis), data_(c.variable(room.type)) {
    if (axis_) length_ = c.variable({DType::i64, {}});
  }

  void assign(Context& c, NodeId x) const {
    if (axis_) {
      c.blocks().assign(length_, c.size_of(x, *axis_));
      x = pad_axis(c, c.whole(x), *axis_, 0, c.dim(data_, *axis_) - c.dim(x, *axis_));
    }
    c.blocks().assign(data_, x);
  }
  NodeId read(Context& c) const { return axis_ ? c.with_extent(data_, {*axis_, length_}) : data_; }

 private:
  std::optional<int> axis_;
  NodeId data_;
  NodeId length_ = 0;
};

// Of a subgraph that runs between two blocks of the host. Gives the second's number too.
std::pair<Nodes, int64_t> run_in_blocks(Context& c, const Subgraph& subgraph, const Nodes& inputs) {
  const size_t sizes = c.computed_size_count();
  c.blocks().begin(false);
  Nodes outputs = c.run(subgraph, inputs);
  if (c.computed_size_count() != sizes)
    unsupported("the network computes a size within its {}", subgraph.name);
  return {std::move(outputs), c.blocks().begin(true)};
}

// Every path comes to a block of the host, and the model goes on after that.
void join_paths(Context& c) {
  c.blocks().begin(true);
  c.blocks().begin(false);
}

class LoopBuilder {
 public:
  LoopBuilder(Context& c, const Subgraph& body) : c_(c), body_(body), most_turns_(most_turns()) {
    for (int i = 2; i < c.arg_count(); ++i) {
      const NodeId first = c.any_arg(i);
      const bool is_sequence = first < Context::kNothing;
      carried_.push_back({first, is_sequence ? Room() : room_of(c, first)});
    }
  }

  // What a turn makes of the carried tensors tells the room that they need, in which it must then
  // be imported again.
  Nodes build() {
    constexpr int kAttempts = 4;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const Context::Mark mark = c_.mark();
      import_turn();
      if (!widen()) return finish();
      c_.go_back(mark);
    }
    unsupported("a tensor that it carries grows ever faster");
  }

 private:
  struct Carried {
    NodeId first;
    Room room;
    int64_t growth = 0;        // in each turn
    std::optional<Slot> slot;  // a sequence has none
  };

  std::optional<int64_t> most_turns() const {
    std::optional<int64_t> most = c_.has_arg(0) ? c_.greatest(c_.arg(0)) : std::nullopt;
    if (most > kLargestCount) most.reset();
    const auto given = c_.options().dims.find(Jump::kDimension);
    if (given != c_.options().dims.end()) most = std::min(most.value_or(INT64_MAX), given->second);
    return most ? std::optional(std::max<int64_t>(*most, 1)) : std::nullopt;
  }
  int64_t turns() const { return table_size(most_turns_.value_or(Jump::kDefaultTurns)); }

  void import_turn() {
    start_ = c_.blocks().begin(true);
    turn_ = c_.variable({DType::i64, {}});
    Nodes inputs{turn_, c_.scalar(1, DType::boolean)};
    for (Carried& one : carried_) {
      if (Context::is_tensor(one.first)) one.slot.emplace(c_, one.room);
      inputs.push_back(one.slot ? one.slot->read(c_) : c_.sequence({Context::kRun}));
    }
    c_.blocks().begin(true);
    std::tie(outputs_, last_) = run_in_blocks(c_, body_, inputs);
  }

  // Whether any room has changed.
  bool widen() {
    bool changed = false;
    for (size_t i = 0; i < carried_.size(); ++i) {
      Carried& one = carried_[i];
      if (!one.slot) continue;
      const Room made = room_of(c_, outputs_[i + 1]);
      Room room = room_for_both(one.room, made);
      if (room.axis) {
        const int64_t before = one.room.type.shape[*room.axis];
        const int64_t growth = made.type.shape[*room.axis] - before;
        int64_t& size = room.type.shape[*room.axis];
        if (growth > one.growth) {
          one.growth = growth;
          size = std::max<int64_t>(c_.dim(one.first, *room.axis) + growth * turns(), 2);
        } else {
          size = std::max<int64_t>(before, 2);
        }
        check_shape(room.type.shape);
      }
      changed |= std::exchange(one.room, room) != room;
    }
    return changed;
  }

  NodeId goes_on(NodeId turn, NodeId condition) {
    NodeId holds = c_.scalar(1, DType::boolean);
    if (c_.has_arg(1)) holds = c_.reshape(c_.cast(condition, DType::boolean), {});
    if (!c_.has_arg(0)) return holds;
    const auto formula = [](const Expr& done, const Expr& count, const Expr& wanted) {
      return select(wanted, less(done, count.cast(DType::i64)).cast(DType::boolean), wanted);
    };
    return c_.apply(formula, turn, c_.reshape(c_.arg(0), {}), holds);
  }

  // What each turn gives, along a new first axis. Its room is made anew whenever the loop starts.
  NodeId gather(NodeId x) {
    if (room_of(c_, x).axis) unsupported("it stacks tensors whose lengths are found at run time");
    const TensorType all{c_.dtype(x), joined({{std::max<int64_t>(turns(), 2)}, c_.shape(x)})};
    check_shape(all.shape);
    const NodeId rows = c_.variable(all);
    c_.blocks().reopen(start_ + 1);
    const NodeId zeros = c_.filled(joined({{1}, c_.shape(x)}), 0, all.dtype);
    c_.blocks().assign(rows, c_.add(graph::Cache{}, {zeros, turn_}, all));
    c_.blocks().reopen(last_);
    c_.blocks().assign(rows, c_.add(graph::Cache{}, {insert_axis(c_, x, 0), turn_, rows}, all));
    return c_.with_extent(rows, {0, turn_});
  }

  NodeId appended(NodeId first, NodeId after_turn) {
    const Nodes& added = c_.items_and_runs(after_turn);
    if (added == Nodes{Context::kRun}) return first;
    if (added.size() != 2 || added[0] != Context::kRun)
      unsupported("each turn must append one tensor to a sequence that it carries");
    Nodes items = c_.items_and_runs(first);
    items.insert(items.end(), {Context::kRun, gather(added[1])});
    return c_.sequence(std::move(items));
  }

  Nodes finish() {
    Blocks& blocks = c_.blocks();
    Nodes results;
    for (size_t i = 0; i + 1 < outputs_.size(); ++i) {
      const NodeId made = outputs_[i + 1];
      if (i >= carried_.size()) {
        results.push_back(gather(made));
      } else if (const std::optional<Slot>& slot = carried_[i].slot) {
        slot->assign(c_, made);
        results.push_back(slot->read(c_));
      } else {
        results.push_back(appended(carried_[i].first, made));
      }
    }
    const NodeId next = c_.binary(ScalarOp::add, turn_, c_.scalar(1, DType::i64));
    blocks.assign(turn_, next);
    blocks.jump(goes_on(next, outputs_.front()), {c_.node().name, "", start_ + 2, most_turns_});

    blocks.reopen(start_);
    blocks.assign(turn_, c_.scalar(0, DType::i64));
    for (const Carried& one : carried_) {
      if (one.slot) one.slot->assign(c_, one.first);
    }
    blocks.reopen(start_ + 1);
    blocks.jump(goes_on(turn_, c_.optional_arg(1).value_or(0)), {c_.node().name, "", last_ + 1});
    join_paths(c_);
    return results;
  }

  Context& c_;
  const Subgraph& body_;
  const std::optional<int64_t> most_turns_;
  std::vector<Carried> carried_;
  // Of the latest import. Two blocks start the loop: the second needs what the first assigns.
  int64_t start_ = 0;
  int64_t last_ = 0;
  NodeId turn_ = 0;
  Nodes outputs_;
};

}  // namespace

Nodes branch_at_run_time(Context& c, const Subgraph& then_branch, const Subgraph& else_branch) {
  Blocks& blocks = c.blocks();
  const int64_t fork = blocks.begin(true);
  const auto [if_true, true_end] = run_in_blocks(c, then_branch, {});
  const auto [if_false, false_end] = run_in_blocks(c, else_branch, {});
  Nodes results;
  for (size_t i = 0; i < c.node().outputs.size(); ++i) {
    if (if_true[i] == if_false[i]) {
      results.push_back(if_true[i]);
      continue;
    }
    const Slot slot(c, room_for_both(room_of(c, if_true[i]), room_of(c, if_false[i])));
    blocks.reopen(true_end);
    slot.assign(c, if_true[i]);
    blocks.reopen(false_end);
    slot.assign(c, if_false[i]);
    results.push_back(slot.read(c));
  }
  blocks.reopen(fork);
  blocks.jump(c.arg(0), {c.node().name, "", true_end + 1});
  blocks.reopen(true_end);
  blocks.jump(std::nullopt, {c.node().name, "", false_end + 1});
  join_paths(c);
  return results;
}

Nodes loop_at_run_time(Context& c, const Subgraph& body) {
  return LoopBuilder(c, body).build();
}

}  // namespace systola::onnx_import
