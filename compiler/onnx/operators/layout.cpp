// Operators that move, cut, join or pad elements without computing on them.
#include <algorithm>

#include "compiler/onnx/operators/shared.h"
#include "core/arithmetic.h"

namespace systola::onnx_import {
namespace {

Dims required(const std::optional<Dims>& values, const char* name) {
  if (!values) refuse("'{}' is required", name);
  return *values;
}

NodeId identity(Context& c) {
  return c.any_arg(0);
}

Nodes dropout(Context& c) {
  if (c.has_arg(2) && c.real_value(c.arg(2)) != 0) unsupported("training_mode is not supported");
  if (!c.wants_output(1)) return {c.arg(0)};
  const DType mask_type = c.opset() < 10 ? c.dtype(c.arg(0)) : DType::boolean;
  return {c.arg(0), c.filled(c.shape(c.arg(0)), 1, mask_type)};
}

NodeId reshape(Context& c) {
  const NodeId x = c.arg(0);
  const auto [given, are_found] = c.found_sizes(c.arg(1));
  Dims shape = given;
  check_rank(std::ssize(shape));
  for (int d = 0; d < std::min<int64_t>(std::ssize(shape), c.rank(x)); ++d) {
    if (shape[d] == 0 && !c.flag("allowzero")) shape[d] = c.dim(x, d);
  }
  if (std::ranges::count(shape, -1) == 1) {
    int64_t& open = *std::ranges::find(shape, -1);
    open = 1;
    check_shape(shape);
    const int64_t others = element_count(shape);
    open = others > 0 && c.count(x) % others == 0 ? c.count(x) / others : -1;
  }
  const NodeId y = c.reshape(x, shape);
  const std::optional<Extent> extent = c.extent(y);
  for (int d = 0; d < c.rank(y); ++d) {
    if (extent && extent->axis == d ? given[d] > 0 && !are_found[d] : are_found[d])
      unsupported("it moves elements across an axis whose length is found at run time");
  }
  return y;
}

NodeId flatten(Context& c) {
  const NodeId x = c.arg(0);
  const int axis = c.integer("axis", 1) == c.rank(x) ? c.rank(x) : c.axis(x, 1);
  return c.reshape(x, {element_count(sizes(c.shape(x), 0, axis)),
                       element_count(sizes(c.shape(x), axis, c.rank(x)))});
}

NodeId squeeze(Context& c) {
  const NodeId x = c.arg(0);
  const Dims axes = normal_axes(c.arg_or_attribute(1, "axes").value_or(Dims{}), c.rank(x));
  Dims shape;
  for (int d = 0; d < c.rank(x); ++d) {
    const bool drop = axes.empty() ? c.dim(x, d) == 1 : std::ranges::count(axes, d) > 0;
    if (drop && c.dim(x, d) != 1) refuse("axis {} has size {}, not 1", d, c.dim(x, d));
    if (!drop) shape.push_back(c.dim(x, d));
  }
  return c.reshape(x, shape);
}

NodeId unsqueeze(Context& c) {
  Dims shape = c.shape(c.arg(0));
  Dims axes = required(c.arg_or_attribute(1, "axes"), "axes");
  axes = normal_axes(axes, static_cast<int>(shape.size() + axes.size()));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return c.reshape(c.arg(0), shape);
}

NodeId transpose(Context& c) {
  Dims reversed = axis_range(0, c.rank(c.arg(0)));
  std::ranges::reverse(reversed);
  return c.transpose(c.arg(0), c.integers("perm", reversed));
}

NodeId expand(Context& c) {
  const Dims from = c.shape(c.arg(0));
  Dims shape = c.found_sizes(c.arg(1)).most;
  if (shape.size() < from.size()) shape.insert(shape.begin(), from.size() - shape.size(), 1);
  std::transform(from.rbegin(), from.rend(), shape.rbegin(), shape.rbegin(),
                 [](int64_t size, int64_t wanted) { return wanted == 1 ? size : wanted; });
  check_shape(shape);
  return with_found_size(c, c.broadcast(c.arg(0), shape), c.arg(1));
}

NodeId tile(Context& c) {
  const NodeId x = c.arg(0);
  const Dims repeats = c.integer_values(c.arg_of_shape(1, {c.rank(x)}));
  Dims single;
  Dims repeated;
  Dims result;
  for (int d = 0; d < c.rank(x); ++d) {
    single.insert(single.end(), {1, c.dim(x, d)});
    repeated.insert(repeated.end(), {repeats[d], c.dim(x, d)});
    result.push_back(checked_mul(repeats[d], c.dim(x, d)));
  }
  check_shape(repeated);
  return c.reshape(c.broadcast(c.reshape(x, single), repeated), result);
}

// As Python's x[start:end:step].
NodeId slice_axis(Context& c, NodeId x, int axis, int64_t start, int64_t end, int64_t step) {
  const int64_t size = c.dim(x, axis);
  if (step == 0) refuse("a step cannot be 0");
  if (size == 0) return x;
  step = std::clamp(step, -size, size);
  const int64_t last = step > 0 ? size : size - 1;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
  const int64_t distance = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
  return c.slice(x, axis, start, ceil_div(distance, std::abs(step)), step);
}

NodeId slice(Context& c) {
  NodeId x = c.arg(0);
  const Dims starts = required(c.arg_or_attribute(1, "starts"), "starts");
  const auto [ends, are_found] =
      c.has_arg(2)
          ? c.found_sizes(c.arg(2))
          : KnownValues::Sizes{c.integers("ends"), std::vector<bool>(c.integers("ends").size())};
  const size_t count = starts.size();
  const Dims axes = normal_axes(
      c.arg_or_attribute(3, "axes").value_or(axis_range(0, static_cast<int>(count))), c.rank(x));
  const Dims steps = c.has_arg(4) ? c.integer_values(c.arg(4)) : Dims(count, 1);
  if (ends.size() != count || axes.size() != count || steps.size() != count) {
    refuse("starts, ends, axes and steps must have one length");
  }
  for (size_t i = 0; i < count; ++i) {
    const auto axis = static_cast<int>(axes[i]);
    const std::optional<Extent> extent = c.extent(x);
    if (!are_found[i] && (!extent || extent->axis != axis)) {
      x = slice_axis(c, x, axis, starts[i], ends[i], steps[i]);
      continue;
    }
    if (starts[i] < 0 || steps[i] < 0 || (extent && extent->axis != axis))
      unsupported("it counts back from a length that is found at run time");
    const NodeId end = are_found[i] ? select_index(c, c.arg(2), 0, static_cast<int64_t>(i))
                                    : c.constant(Tensor::of({}, Dims{ends[i]}));
    const int64_t step = std::clamp<int64_t>(steps[i], 1, c.dim(x, axis) + 1);
    const auto length = [&](const Expr& given, const Expr& size) {
      const Expr wide = given.cast(DType::i64);
      const Expr last = select(less(wide, 0), max(wide + size, 0), min(wide, size));
      return (max(last - Expr::integer(starts[i], DType::i64), 0) + static_cast<double>(step - 1)) /
             static_cast<double>(step);
    };
    x = c.with_extent(slice_axis(c, c.whole(x), axis, starts[i], ends[i], steps[i]),
                      {axis, c.apply(length, end, c.size_of(x, axis))});
  }
  return x;
}

// Since opset 18, the last part may be shorter.
Dims even_parts(const Context& c, int64_t size) {
  const int64_t count = std::ssize(c.node().outputs);
  if (c.integer("num_outputs", count) != count) refuse("num_outputs is not its {} outputs", count);
  Dims parts(count, ceil_div(size, count));
  if (c.opset() >= 18) parts.back() = size - parts[0] * (count - 1);
  return parts;
}

Nodes split(Context& c) {
  const NodeId x = c.arg(0);
  const int axis = c.axis(x, 0);
  const std::optional<Dims> given = c.arg_or_attribute(1, "split");
  const Dims lengths = given ? *given : even_parts(c, c.dim(x, axis));
  if (lengths.size() != c.node().outputs.size()) {
    refuse("it has {} lengths for {} outputs", lengths.size(), c.node().outputs.size());
  }
  Nodes parts;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    if (length < 0) refuse("a part cannot have the length {}", length);
    parts.push_back(c.slice(x, axis, start, length));
    start += length;
  }
  if (start != c.dim(x, axis)) refuse("the parts add up to {}, not {}", start, c.dim(x, axis));
  return parts;
}

NodeId concat(Context& c) {
  return join_along(c, c.args(), c.axis(c.arg(0)));
}

NodeId depth_to_space(Context& c) {
  const Dims s = c.shape(c.arg_of_rank(0, 4, 4));
  const int64_t b = c.positive("blocksize");
  if (s[1] % (b * b) != 0) refuse("{0} channels do not fill blocks of {1}x{1}", s[1], b);
  const int64_t depth = s[1] / (b * b);
  const NodeId moved =
      c.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? c.transpose(c.reshape(c.arg(0), {s[0], b, b, depth, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : c.transpose(c.reshape(c.arg(0), {s[0], depth, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return c.reshape(moved, {s[0], depth, checked_mul(s[2], b), checked_mul(s[3], b)});
}

NodeId space_to_depth(Context& c) {
  const Dims s = c.shape(c.arg_of_rank(0, 4, 4));
  const int64_t b = c.positive("blocksize");
  if (s[2] % b != 0 || s[3] % b != 0)
    refuse("{0}x{1} is not whole blocks of {2}x{2}", s[2], s[3], b);
  const NodeId blocks = c.reshape(c.arg(0), {s[0], s[1], s[2] / b, b, s[3] / b, b});
  const Dims order =
      c.choice("mode", {"DCR", "CRD"}) == "DCR" ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4};
  return c.reshape(c.transpose(blocks, order),
                   {s[0], checked_mul(s[1], b * b), s[2] / b, s[3] / b});
}

// The position inside an axis that stands for `position`, which may lie outside.
int64_t border_source(std::string_view mode, int64_t position, int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * size - 2;
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

NodeId pad_with_border(Context& c, NodeId x, int axis, std::string_view mode, int64_t before,
                       int64_t after) {
  if (before < 0 || after < 0) {
    x = pad_axis(c, x, axis, std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
  }
  before = table_size(std::max<int64_t>(before, 0));
  after = table_size(std::max<int64_t>(after, 0));
  if (before + after == 0) return x;
  const int64_t size = table_size(c.dim(x, axis));
  if (size == 0) refuse("mode '{}' cannot pad an empty axis", mode);
  Dims sources;
  for (int64_t i = -before; i < size + after; ++i) sources.push_back(border_source(mode, i, size));
  return take(c, x, sources, axis);
}

double pad_value(Context& c) {
  if (!c.has_arg(2) || c.count(c.arg(2)) == 0) return c.real("value", 0);
  const double value = c.real_value(c.arg(2));
  const Tensor given = c.value(c.arg(2));
  if (!is_float(given.dtype()) && Tensor::filled(given.dtype(), given.shape(), value) != given) {
    unsupported("a constant_value that float64 cannot hold exactly is not supported");
  }
  return value;
}

NodeId pad(Context& c) {
  NodeId x = c.arg(0);
  const Dims pads = required(c.arg_or_attribute(1, "pads"), "pads");
  const Dims axes =
      c.has_arg(3) ? normal_axes(c.integer_values(c.arg(3)), c.rank(x)) : axis_range(0, c.rank(x));
  if (pads.size() != 2 * axes.size())
    refuse("it has {} pads for {} axes", pads.size(), axes.size());
  Dims before(c.rank(x));
  Dims after(c.rank(x));
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  const std::string_view mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") return c.pad(x, before, after, pad_value(c));
  for (int d = 0; d < c.rank(x); ++d) x = pad_with_border(c, x, d, mode, before[d], after[d]);
  return x;
}

NodeId center_crop_pad(Context& c) {
  NodeId x = c.arg(0);
  const Dims axes = normal_axes(c.integers("axes", axis_range(0, c.rank(x))), c.rank(x));
  const Dims targets = c.integer_values(c.arg_of_shape(1, {std::ssize(axes)}));
  check_shape(targets);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = static_cast<int>(axes[i]);
    const int64_t growth = targets[i] - c.dim(x, axis);
    x = pad_axis(c, x, axis, growth / 2, growth - growth / 2);
  }
  return x;
}

}  // namespace

NodeId move_axis(Context& c, NodeId x, int from, int to) {
  Dims order = axis_range(0, c.rank(x));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return c.transpose(x, order);
}

NodeId reverse_axis(Context& c, NodeId x, int axis) {
  return c.slice(x, axis, c.dim(x, axis) - 1, c.dim(x, axis), -1);
}

NodeId insert_axis(Context& c, NodeId x, int axis) {
  Dims shape = c.shape(x);
  shape.insert(shape.begin() + axis, 1);
  return c.reshape(x, shape);
}

NodeId select_index(Context& c, NodeId x, int axis, int64_t index) {
  Dims shape = c.shape(x);
  shape.erase(shape.begin() + axis);
  return c.reshape(c.slice(x, axis, index, 1), shape);
}

NodeId repeat_each(Context& c, NodeId x, int axis, int64_t times) {
  Dims shape = c.shape(x);
  Dims repeated = shape;
  repeated.insert(repeated.begin() + axis + 1, times);
  check_shape(repeated);
  shape[axis] *= times;
  return c.reshape(c.broadcast(insert_axis(c, x, axis + 1), repeated), shape);
}

NodeId pad_axis(Context& c, NodeId x, int axis, int64_t before, int64_t after, double value) {
  Dims befores(c.rank(x));
  Dims afters(c.rank(x));
  befores[axis] = before;
  afters[axis] = after;
  return c.pad(x, befores, afters, value);
}

NodeId stack(Context& c, const Nodes& parts, int axis) {
  Nodes raised;
  for (const NodeId part : parts) {
    if (axis > c.rank(part)) refuse("its parts differ in rank");
    raised.push_back(insert_axis(c, part, axis));
  }
  return c.concat(raised, axis);
}

NodeId join_along(Context& c, const Nodes& parts, int axis) {
  const auto is_cut = [&](NodeId part) { return c.extent(part) && c.extent(part)->axis == axis; };
  if (std::ranges::none_of(parts, is_cut)) return c.concat(parts, axis);
  Nodes wholes;
  for (const NodeId part : parts) wholes.push_back(is_cut(part) ? c.whole(part) : part);
  const NodeId all = c.concat(wholes, axis);
  if (c.extent(all)) unsupported("its result would have two lengths that are found at run time");
  // The rooms' places that count come first in this order.
  Nodes counted;
  NodeId length = c.scalar(0, DType::i64);
  for (const NodeId part : parts) {
    const NodeId size = c.size_of(part, axis);
    counted.push_back(
        c.apply([](const Expr& place, const Expr& end) { return less(place, end).cast(DType::u8); },
                c.iota(c.dim(part, axis)), size));
    length = c.binary(ScalarOp::add, length, size);
  }
  return c.with_extent(c.gather(all, c.sort(c.concat(counted, 0), 0, true), axis), {axis, length});
}

Operators layout_operators() {
  return {
      {"CenterCropPad", center_crop_pad, 2, "axes"},
      {"Concat", concat, kVariadic, "axis"},
      {"DepthToSpace", depth_to_space, 1, "blocksize mode"},
      {"Dropout", dropout, 3, "is_test ratio seed"},
      {"Expand", expand, 2},
      {"Flatten", flatten, 1, "axis"},
      {"Identity", identity},
      {"Pad", pad, 4, "mode pads value"},
      {"Reshape", reshape, 2, "allowzero"},
      {"Slice", slice, 5, "axes ends starts"},
      {"SpaceToDepth", space_to_depth, 1, "blocksize mode"},
      {"Split", split, 2, "axis num_outputs split"},
      {"Squeeze", squeeze, 2, "axes"},
      {"Tile", tile, 2},
      {"Transpose", transpose, 1, "perm"},
      {"Unsqueeze", unsqueeze, 2, "axes"},
  };
}

}  // namespace systola::onnx_import
