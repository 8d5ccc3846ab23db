// Sequences and optionals. They leave nothing in the graph.
#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

// Input `i` as a place among so many, or else the last of them. It may count back from `length`.
int64_t position(Context& c, int i, int64_t length, int64_t places) {
  if (c.has_arg(i) && !c.is_setting(c.arg(i))) unsupported("its position depends on the data");
  const int64_t given = c.has_arg(i) ? c.integer_value(c.arg(i)) : places - 1;
  if (given < -length || given >= places)
    refuse("a sequence of {} has no position {}", length, given);
  return given < 0 ? given + length : given;
}

NodeId at(Context& c) {
  const Nodes& items = c.items(c.any_arg(0));
  return items[position(c, 1, std::ssize(items), std::ssize(items))];
}

NodeId insert(Context& c) {
  Nodes items = c.has_arg(2) ? c.items(c.any_arg(0)) : c.items_and_runs(c.any_arg(0));
  items.insert(items.begin() + position(c, 2, std::ssize(items), std::ssize(items) + 1), c.arg(1));
  return c.sequence(std::move(items));
}

NodeId erase(Context& c) {
  Nodes items = c.items(c.any_arg(0));
  items.erase(items.begin() + position(c, 1, std::ssize(items), std::ssize(items)));
  return c.sequence(std::move(items));
}

NodeId split_to_sequence(Context& c) {
  const NodeId x = c.arg(0);
  const int axis = c.axis(x, 0);
  const int64_t size = table_size(c.dim(x, axis));
  Dims lengths = c.has_arg(1) ? c.integer_values(c.arg(1)) : Dims{1};
  if (!c.has_arg(1) || c.rank(c.arg(1)) == 0) {
    const int64_t each = lengths.front();
    if (each < 1) refuse("a part cannot have the length {}", each);
    lengths.assign(size / each, each);
    if (size % each != 0) lengths.push_back(size % each);
  }
  const bool keeps_axis = c.has_arg(1) || c.flag("keepdims", true);
  Nodes parts;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    if (length < 0) refuse("a part cannot have the length {}", length);
    parts.push_back(keeps_axis ? c.slice(x, axis, start, length) : select_index(c, x, axis, start));
    start += length;
  }
  if (start != size) refuse("the parts add up to {}, not {}", start, size);
  return c.sequence(std::move(parts));
}

NodeId concat_from_sequence(Context& c) {
  const Nodes& items = c.items_and_runs(c.any_arg(0));
  if (items.empty()) refuse("its sequence is empty");
  const bool stacks = c.flag("new_axis");
  Nodes parts;
  int axis = 0;
  for (auto item = items.begin(); item != items.end(); ++item) {
    const bool is_run = *item == Context::kRun;
    if (is_run && item + 1 == items.end()) unsupported("a loop reads a sequence that it carries");
    const NodeId x = is_run ? *++item : *item;
    axis = normal_axis(c.integer("axis"), c.rank(x) + (stacks ? 1 : 0) - (is_run ? 1 : 0));
    if (!is_run) {
      parts.push_back(stacks ? insert_axis(c, x, axis) : x);
      continue;
    }
    const NodeId moved = move_axis(c, x, 0, axis);
    Dims shape = c.shape(moved);
    if (stacks) {
      parts.push_back(moved);
      continue;
    }
    const NodeId length =
        c.binary(ScalarOp::mul, c.size_of(moved, axis), c.size_of(moved, axis + 1));
    shape[axis] *= shape[axis + 1];
    shape.erase(shape.begin() + axis + 1);
    parts.push_back(c.with_extent(c.reshape(c.whole(moved), shape), {axis, length}));
  }
  return parts.size() == 1 ? parts.front() : join_along(c, parts, axis);
}

NodeId has_element(Context& c) {
  return c.scalar(c.has_arg(0) && c.any_arg(0) != Context::kNothing ? 1 : 0, DType::boolean);
}

NodeId get_element(Context& c) {
  if (c.any_arg(0) == Context::kNothing) refuse("its optional is empty");
  return c.any_arg(0);
}

}  // namespace

Operators sequence_operators() {
  return {
      {"ConcatFromSequence", concat_from_sequence, 1, "axis new_axis"},
      {"Optional", [](Context& c) { return c.has_arg(0) ? c.any_arg(0) : Context::kNothing; }, 1,
       "type"},
      {"OptionalGetElement", get_element},
      {"OptionalHasElement", has_element},
      {"SequenceAt", at, 2},
      {"SequenceConstruct", [](Context& c) { return c.sequence(c.args()); }, kVariadic},
      {"SequenceEmpty", [](Context& c) { return c.sequence({}); }, 0, "dtype"},
      {"SequenceErase", erase, 2},
      {"SequenceInsert", insert, 3},
      {"SequenceLength",
       [](Context& c) {
         return c.constant(Tensor::of({}, Dims{std::ssize(c.items(c.any_arg(0)))}));
       }},
      {"SplitToSequence", split_to_sequence, 2, "axis keepdims"},
  };
}

}  // namespace systola::onnx_import
