// Branches and loops. Where shapes and settings decide, one branch is taken, and a loop is
// unrolled.
#include <algorithm>

#include "compiler/onnx/operators/run_time_flow.h"
#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

constexpr int64_t kMostTurns = 1 << 14;

// Nothing if it depends on the data. A setting that it depends on becomes a constant.
std::optional<int64_t> decided(Context& c, NodeId x, const char* what) {
  if (!Context::is_tensor(x) || c.count(x) != 1) refuse("its {} is not one value", what);
  if (!c.is_setting(x)) return std::nullopt;
  return c.value(x).integers().front();
}

void limit_turns(int64_t turns) {
  if (turns > kMostTurns)
    unsupported("it takes more than {} turns, which is the limit", kMostTurns);
}

void require_outputs(const Subgraph& subgraph, size_t count) {
  if (subgraph.outputs.size() < count) {
    refuse("its {} has {} outputs, and needs {}", subgraph.name, subgraph.outputs.size(), count);
  }
}

Nodes branch(Context& c) {
  const std::array sides{&c.subgraph("else_branch"), &c.subgraph("then_branch")};
  for (const Subgraph* side : sides) require_outputs(*side, c.node().outputs.size());
  const std::optional<int64_t> holds = decided(c, c.arg(0), "condition");
  if (!holds) return branch_at_run_time(c, *sides[1], *sides[0]);
  return c.run(*sides.at(*holds != 0 ? 1 : 0), {});
}

// A loop's carried values, and what each of its turns adds to its other outputs.
struct Turns {
  Nodes carried;
  std::vector<Nodes> gathered;
  bool has_run = false;

  // Of a turn that never runs, only the types are kept.
  void add(std::span<const NodeId> outputs, bool runs) {
    if (runs) std::ranges::copy(outputs.first(carried.size()), carried.begin());
    gathered.resize(outputs.size() - carried.size());
    for (size_t i = 0; i < gathered.size(); ++i) gathered[i].push_back(outputs[carried.size() + i]);
    has_run = runs;
  }

  NodeId stacked(Context& c, size_t output, int64_t axis = 0) const {
    const Nodes& parts = gathered[output];
    if (!std::ranges::all_of(parts, Context::is_tensor)) refuse("only tensors can be stacked");
    const int along = normal_axis(axis, c.rank(parts.front()) + 1);
    const NodeId all = stack(c, parts, along);
    return has_run ? all : c.filled(c.shape(c.slice(all, along, 0, 0)), 0, c.dtype(all));
  }
};

// Nothing once the data turns out to decide.
std::optional<Nodes> unrolled(Context& c, const Subgraph& body) {
  Turns turns;
  for (int i = 2; i < c.arg_count(); ++i) turns.carried.push_back(c.any_arg(i));
  require_outputs(body, 1 + std::max(turns.carried.size(), c.node().outputs.size()));
  const std::optional<int64_t> most = c.has_arg(0) ? decided(c, c.arg(0), "count") : INT64_MAX;
  std::optional<int64_t> goes_on = c.has_arg(1) ? decided(c, c.arg(1), "condition") : 1;
  if (!most || !goes_on) return std::nullopt;
  const auto take_turn = [&](int64_t turn, bool runs) {
    Nodes inputs{c.constant(Tensor::of({}, Dims{turn})), c.scalar(1, DType::boolean)};
    inputs.insert(inputs.end(), turns.carried.begin(), turns.carried.end());
    const Nodes outputs = c.run(body, inputs);
    turns.add(std::span(outputs).subspan(1), runs);
    return outputs.front();
  };
  for (int64_t turn = 0; turn < *most && *goes_on != 0; ++turn) {
    limit_turns(turn + 1);
    const NodeId condition = take_turn(turn, true);
    if (c.has_arg(1) && turn + 1 < *most) goes_on = decided(c, condition, "condition");
    if (!goes_on) return std::nullopt;
  }
  if (!turns.has_run && c.node().outputs.size() > turns.carried.size()) take_turn(0, false);
  Nodes results = turns.carried;
  for (size_t i = 0; i < turns.gathered.size(); ++i) results.push_back(turns.stacked(c, i));
  return results;
}

Nodes loop(Context& c) {
  const Subgraph& body = c.subgraph("body");
  const Context::Mark mark = c.mark();
  if (std::optional<Nodes> results = unrolled(c, body)) return *std::move(results);
  c.go_back(mark);
  return loop_at_run_time(c, body);
}

Dims per_tensor(const Context& c, const char* attribute, size_t count) {
  const Dims values = c.integers(attribute, Dims(count));
  if (values.size() != count) refuse("{} has {} values, not {}", attribute, values.size(), count);
  return values;
}

// With the axis that is scanned first, and in the order of the turns.
Nodes scanned_inputs(Context& c, int first) {
  const size_t count = c.arg_count() - first;
  const Dims axes = per_tensor(c, "scan_input_axes", count);
  const Dims reversals = per_tensor(c, "scan_input_directions", count);
  Nodes inputs;
  for (size_t i = 0; i < count; ++i) {
    const NodeId given = c.arg_of_rank(first + static_cast<int>(i), 1);
    const NodeId x = move_axis(c, given, normal_axis(axes[i], c.rank(given)), 0);
    inputs.push_back(reversals[i] != 0 ? reverse_axis(c, x, 0) : x);
    if (c.dim(x, 0) != c.dim(inputs.front(), 0)) refuse("its scanned inputs differ in length");
  }
  return inputs;
}

Nodes scan(Context& c) {
  if (c.opset() < 9) unsupported("its form of opset 8 is not supported");
  const Subgraph& body = c.subgraph("body");
  const auto states = static_cast<int>(c.arg_count() - c.positive("num_scan_inputs"));
  if (states < 0) refuse("it has fewer inputs than num_scan_inputs");
  Turns turns;
  for (int i = 0; i < states; ++i) turns.carried.push_back(c.arg(i));
  require_outputs(body, std::max(turns.carried.size(), c.node().outputs.size()));
  const Nodes scanned = scanned_inputs(c, states);
  const int64_t count = c.dim(scanned.front(), 0);
  limit_turns(count);
  for (int64_t turn = 0; turn < std::max<int64_t>(count, 1); ++turn) {
    Nodes inputs = turns.carried;
    for (const NodeId x : scanned) {
      inputs.push_back(count > 0 ? select_index(c, x, 0, turn)
                                 : c.filled(sizes(c.shape(x), 1, c.rank(x)), 0, c.dtype(x)));
    }
    turns.add(c.run(body, inputs), count > 0);
  }
  const Dims axes = per_tensor(c, "scan_output_axes", turns.gathered.size());
  const Dims reversals = per_tensor(c, "scan_output_directions", turns.gathered.size());
  Nodes results = turns.carried;
  for (size_t i = 0; i < turns.gathered.size(); ++i) {
    if (reversals[i] != 0) std::ranges::reverse(turns.gathered[i]);
    results.push_back(turns.stacked(c, i, axes[i]));
  }
  return results;
}

Nodes sequence_map(Context& c) {
  const Subgraph& body = c.subgraph("body");
  const size_t count = c.items(c.any_arg(0)).size();
  std::vector<Nodes> mapped(body.outputs.size());
  for (size_t item = 0; item < count; ++item) {
    Nodes inputs;
    for (int i = 0; i < c.arg_count(); ++i) {
      const NodeId x = c.any_arg(i);
      if (!Context::is_tensor(x) && c.items(x).size() != count)
        refuse("its sequences differ in length");
      inputs.push_back(Context::is_tensor(x) ? x : c.items(x)[item]);
    }
    const Nodes outputs = c.run(body, inputs);
    if (!std::ranges::all_of(outputs, Context::is_tensor)) refuse("its body must give tensors");
    for (size_t i = 0; i < outputs.size(); ++i) mapped[i].push_back(outputs[i]);
  }
  Nodes results;
  for (Nodes& items : mapped) results.push_back(c.sequence(std::move(items)));
  return results;
}

}  // namespace

Operators control_flow_operators() {
  return {
      {"If", branch, 1, "else_branch then_branch"},
      {"Loop", loop, kVariadic, "body"},
      {"Scan", scan, kVariadic,
       "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
       "scan_output_directions"},
      {"SequenceMap", sequence_map, kVariadic, "body"},
  };
}

}  // namespace systola::onnx_import
