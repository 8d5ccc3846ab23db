#include "compiler/loops/lower/movement.h"

#include <algorithm>
#include <cmath>

#include "compiler/loops/lower/reduction.h"

namespace systola::loops {
namespace {

void set_index_fault(KernelBuilder& kernel, const graph::Node& node, int64_t size) {
  kernel.launch.fault_before = graph::describe(node) + ": index ";
  kernel.launch.fault_after = fmt::format(" is out of range for {} elements", size);
}

// Runs `body` if the value is within these bounds, and fails if not.
If checked(Var value, Interval bounds, Block body) {
  return {{value - Index(bounds.low), bounds.high - Index(value)}, std::move(body), {Fail{value}}};
}

// Neither overflowing, nor so small as a whole that subnormal rounding costs a part in 1,000.
bool fits_float16(std::span<const float> weights) {
  constexpr float kOverflow = 65520;
  constexpr double kLeastTypical = 2e-5;
  double squares = 0;
  for (const float weight : weights) {
    if (!std::isfinite(weight)) continue;
    if (std::fabs(weight) >= kOverflow) return false;
    squares += static_cast<double>(weight) * weight;
  }
  return squares == 0 ||
         squares >= kLeastTypical * kLeastTypical * static_cast<double>(weights.size());
}

}  // namespace

std::optional<Var> last_point_loop(const Nest& nest) {
  const std::vector<Var> vars = nest.vars(false);
  return vars.empty() ? std::nullopt : std::optional(vars.back());
}

void add_elementwise(BackEnd& back_end, const graph::Node& node, const char* kind,
                     Elementwise map) {
  if (element_count(map.result.shape()) == 0) return;
  const std::vector<Layout*> places = map.layouts();
  std::vector<Layout> layouts;
  for (const Layout* layout : places) layouts.push_back(*layout);
  collapse_axes(layouts);
  for (size_t i = 0; i < places.size(); ++i) *places[i] = layouts[i];

  KernelBuilder kernel(node, kind);
  Nest nest{kernel.function};
  nest.finish = {map.statement(kernel, nest.add_loops("i", map.result.shape()))};
  back_end.launch(kernel, nest, last_point_loop(nest));
}

Value in_batches(const Value& value, const Dims& result) {
  Dims shape = value.shape();
  std::copy(result.begin(), result.end() - 2, shape.begin());
  return value.with(value.layout.broadcast(shape));
}

Value add_copy(BackEnd& back_end, const graph::Node& node, const Value& source, DType to) {
  Value copy = back_end.planner.temporary({to, source.shape()});
  add_elementwise(back_end, node, "copy", Elementwise::copy(source.dtype, source, copy));
  return copy;
}

Value make_dense(BackEnd& back_end, const graph::Node& node, const Value& value) {
  return value.layout.is_dense() ? value : add_copy(back_end, node, value, value.dtype);
}

Value stored_weights(BackEnd& back_end, const graph::Node& node, const Value& value) {
  const std::optional<LazyTensor> weights = back_end.planner.constant_of(value);
  if (!back_end.float16 || !weights || value.dtype != DType::f32) return value;
  return back_end.planner.derived(value, "float16", [&] {
    if (fits_float16(weights->get().values<float>())) {
      return back_end.planner.constant(
          {{DType::f16, value.shape()}, [weights] { return weights->get().cast(DType::f16); }});
    }
    if (back_end.warn) {
      back_end.warn(graph::describe(node) +
                    ": its weights stay float32, since they are beyond float16's range");
    }
    return value;
  });
}

void add_pad(BackEnd& back_end, const graph::Node& node, const Value& source,
             const Padding& padding, const Value& target) {
  KernelBuilder kernel(node, "pad");
  Nest nest{kernel.function};
  const std::vector<Index> position = nest.add_loops("i", target.shape());
  std::vector<Index> from;
  Conditions inside;
  for (size_t axis = 0; axis < position.size(); ++axis) {
    from.push_back(position[axis] - padding.before[axis]);
    inside.insert(inside.end(), {from.back(), source.shape()[axis] - 1 - from.back()});
  }
  nest.finish = {Assign{kernel.at(target, position),
                        padding.expr,
                        {Read{kernel.at(source, from), inside, padding.fill}}}};
  back_end.launch(kernel, nest, last_point_loop(nest));
}

Value add_narrowing(BackEnd& back_end, const graph::Node& node, const std::string& name,
                    const Value& source) {
  const DType to = node.type.dtype;
  if (source.dtype == to) return source;
  if (is_float(source.dtype) || to != DType::i32 || node.type.count() == 0)
    return add_copy(back_end, node, source, to);
  Value result = back_end.planner.temporary(node.type);
  KernelBuilder kernel(node, "copy");
  kernel.launch.fault_before = fmt::format("input '{}' holds ", name);
  kernel.launch.fault_after = ", which does not fit the NPU's int32";
  Nest nest{kernel.function};
  const std::vector<Index> position = nest.add_loops("i", source.shape());
  const Var value = kernel.function.add_var("value");
  const Access from = kernel.at(source, position);
  nest.finish = {Let{value, from},
                 checked(value, {source.dtype == DType::u64 ? 0 : INT32_MIN, INT32_MAX},
                         {copy(kernel.at(result, position), to, {from}, source.dtype)})};
  back_end.launch(kernel, nest, std::nullopt);
  return result;
}

void add_gather(BackEnd& back_end, const graph::Node& node, Value data, const Value& indices,
                const Value& result) {
  const int axis = node.as<graph::Gather>()->axis;
  const int64_t size = data.shape()[axis];
  const int64_t slice = element_count({data.shape().begin() + axis + 1, data.shape().end()});
  // A table of embeddings is a weight; a small one may well hold coordinates.
  constexpr int64_t kTableElements = 1 << 16;
  if (slice >= 16 && slice * size >= kTableElements) data = stored_weights(back_end, node, data);

  KernelBuilder kernel(node, "gather");
  set_index_fault(kernel, node, size);
  Nest nest{kernel.function};
  const std::vector<Index> position = nest.add_loops("i", result.shape());
  const auto picked = std::span(position).subspan(axis, indices.rank());
  const Var index = kernel.function.add_var("index");
  const auto take = [&](const Index& row) -> Block {
    std::vector<Index> from(position.begin(), position.begin() + axis);
    from.push_back(row);
    from.insert(from.end(), position.begin() + axis + indices.rank(), position.end());
    return {copy(kernel.at(result, position), result.dtype, {kernel.at(data, from)}, data.dtype)};
  };
  nest.finish = {Let{index, kernel.at(indices, picked)},
                 checked(index, {indices.dtype == DType::u64 ? 0 : -size, size - 1},
                         {If{{index}, take(index), take(index + Index(size))}})};
  // Of the data, it reads only what it takes.
  kernel.launch.bytes =
      element_count(result.shape()) * (size_bytes(data.dtype) + size_bytes(result.dtype)) +
      element_count(indices.shape()) * size_bytes(indices.dtype);
  back_end.launch(kernel, nest, slice > 1 ? last_point_loop(nest) : std::nullopt);
}

Value add_cache(BackEnd& back_end, const graph::Node& node, std::span<const Value> operands) {
  SYSTOLA_ASSERT(operands.size() == 3);
  const Value& state = operands[2];
  const int axis = node.as<graph::Cache>()->axis;
  const int64_t room = state.shape()[axis];
  KernelBuilder kernel(node, "cache");
  set_index_fault(kernel, node, room);
  Nest nest{kernel.function};
  const std::vector<Index> from = nest.add_loops("i", operands[0].shape());
  const Var start = kernel.function.add_var("start");
  std::vector<Index> to = from;
  to[axis] = from[axis] + Index(start);
  const Assign write =
      copy(kernel.at(state, to), state.dtype, {kernel.at(operands[0], from)}, state.dtype);
  nest.finish = {Let{start, kernel.at(operands[1])},
                 checked(start, {0, room - 1}, {If{{room - 1 - to[axis]}, {write}, {}}})};
  kernel.launch.bytes = 2 * element_count(operands[0].shape()) * size_bytes(state.dtype);
  const bool has_runs = axis + 1 < state.rank() && state.shape().back() > 1;
  back_end.launch(kernel, nest, has_runs ? last_point_loop(nest) : std::nullopt);
  return state;
}

// One task does all the updates, since their order decides the result.
void add_scatter(BackEnd& back_end, const graph::Node& node, std::span<const Value> operands,
                 const Value& result) {
  const DType type = result.dtype;
  add_elementwise(back_end, node, "copy", Elementwise::copy(type, operands[0], result));
  KernelBuilder kernel(node, "scatter");
  const int64_t count = node.type.count();
  set_index_fault(kernel, node, count);
  Nest updates{kernel.function};
  const std::vector<Index> position = updates.add_loops("u", operands[2].shape());
  const Var index = kernel.function.add_var("index");
  const Access target = kernel.at(result.with(Layout::dense({count})), std::array{Index(index)});
  const std::optional<graph::ReduceOp> op = node.as<graph::Scatter>()->combine;
  const Read update{kernel.at(operands[2], position)};
  const Assign write = op ? Assign{target, combination(*op, type), {Read{target}, update}}
                          : copy(target, type, update, type);
  updates.finish = {Let{index, kernel.at(operands[1], position)},
                    checked(index, {0, count - 1}, {write})};
  Nest once{kernel.function};
  once.finish = lower(updates);
  back_end.launch(kernel, once, std::nullopt);
}

}  // namespace systola::loops
