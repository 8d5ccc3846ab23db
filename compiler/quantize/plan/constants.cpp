#include "compiler/quantize/plan/constants.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "compiler/graph/interpreter.h"
#include "compiler/graph/lazy_evaluator.h"

#include "core/arithmetic.h"

namespace systola::quantize {
namespace {

using namespace graph;

// Where strides cannot follow a parameter along one axis, its positions go through the Views.
std::optional<LazyTensor> by_positions(const LazyTensor& parameter, const Dims& codes_shape,
                                       const std::vector<Layout>& views) {
  constexpr int64_t kMostCodes = int64_t{1} << 25;
  const Dims& shape = parameter.type().shape;
  const int64_t count = element_count(shape);
  if (std::ranges::count(shape, count) != 1 || element_count(codes_shape) > kMostCodes) return {};
  std::vector<int32_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  Tensor positions = Tensor::of(shape, all).view(Layout::dense(shape).broadcast(codes_shape));
  for (const Layout& view : views) positions = positions.view(view);
  if (positions.rank() == 0 || positions.count() == 0) return std::nullopt;
  const std::span<const int32_t> seen = std::as_const(positions).values<int32_t>();
  const int64_t last = positions.shape().back();
  if (!std::equal(seen.begin() + last, seen.end(), seen.begin())) return std::nullopt;
  const Tensor picks = positions.view(Layout::dense({last}));
  const Node gather{Gather{}, {0, 1}, {parameter.type().dtype, {last}}};
  return LazyTensor(gather.type, [=] {
    return evaluate(gather, std::array{parameter.get().reshaped({count}), picks});
  });
}

// A parameter of a dequantisation, seen through the Views that follow it, as a vector along their
// result's last axis.
std::optional<LazyTensor> along_last_axis(const LazyTensor& parameter, const Dims& codes_shape,
                                          const std::vector<Layout>& views) {
  std::optional<Layout> layout = Layout::dense(parameter.type().shape).broadcast(codes_shape);
  for (const Layout& view : views) {
    layout = compose(view, *layout);
    if (!layout) return by_positions(parameter, codes_shape, views);
  }
  if (layout->shape.empty()) return std::nullopt;
  for (size_t d = 0; d + 1 < layout->shape.size(); ++d) {
    if (layout->shape[d] != 1 && layout->strides[d] != 0) return std::nullopt;
  }
  return lazy_view(parameter, {{layout->shape.back()}, {layout->strides.back()}, layout->offset});
}

}  // namespace

Constants::Constants(const Graph& graph) : graph_(graph), values_(graph.size()) {
  LazyEvaluator evaluator;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (const Constant* constant = node.as<Constant>()) {
      values_[id] = constant->value;
    } else if (!node.is<Input>() &&
               std::ranges::all_of(node.inputs, [&](NodeId i) { return has(i); })) {
      std::vector<LazyTensor> inputs;
      for (const NodeId input : node.inputs) inputs.push_back(value(input));
      values_[id] = evaluator.evaluate(node, std::move(inputs));
    }
  }
}

std::optional<CodedConstant> Constants::coded(NodeId id) const {
  if (!has(id)) return std::nullopt;
  std::vector<Layout> views;
  for (; graph_[id].is<View>(); id = graph_[id].inputs[0]) {
    views.push_back(graph_[id].as<View>()->layout);
  }
  std::ranges::reverse(views);
  const Node& node = graph_[id];
  if (!node.is<Map>() || node.as<Map>()->role != MapRole::dequantize) return std::nullopt;
  const auto scales = along_last_axis(value(node.inputs[1]), node.type.shape, views);
  const auto zero_points = along_last_axis(value(node.inputs[2]), node.type.shape, views);
  if (!scales || !zero_points) return std::nullopt;
  LazyTensor codes = value(node.inputs[0]);
  codes = lazy_view(codes, Layout::dense(codes.type().shape).broadcast(node.type.shape));
  for (const Layout& view : views) codes = lazy_view(codes, view);
  return CodedConstant{codes, lazy_cast(*scales, DType::f32), *zero_points};
}

std::optional<NibbleConstant> Constants::nibbles(NodeId id) const {
  // A multiple of every usual group of the hardware.
  constexpr int64_t kWholeChannelGroup = 256;
  const TensorType& type = graph_[id].type;
  const Dims shape(type.shape.end() - 2, type.shape.end());
  if (!has(id) || type.count() == 0 || type.count() != element_count(shape)) return std::nullopt;
  std::optional<Layout> layout = Layout::dense(shape);
  for (; layout && graph_[id].is<View>(); id = graph_[id].inputs[0]) {
    layout = compose(*layout, graph_[id].as<View>()->layout);
  }
  const Node& node = graph_[id];
  if (!layout || !node.is<Map>() || !node.as<Map>()->of_nibbles) return std::nullopt;

  const auto spread = [&](int input) {
    return Layout::dense(value(node.inputs[input]).type().shape).broadcast(node.type.shape);
  };
  // The parameters of each group, if they stay the same within it.
  const auto by_groups = [&](int input, int64_t group) -> std::optional<LazyTensor> {
    const int64_t step = layout->strides[0];
    const int64_t groups = ceil_div(shape[0], group);
    const std::optional<Layout> seen = compose(
        {{groups, group, shape[1]}, {step * group, step, layout->strides[1]}, layout->offset},
        spread(input));
    if (!seen || (group > 1 && seen->strides[1] != 0)) return std::nullopt;
    return lazy_view(value(node.inputs[input]),
                     {{groups, shape[1]}, {seen->strides[0], seen->strides[2]}, seen->offset});
  };
  const std::optional<Layout> codes = compose(*layout, spread(0));
  Dims groups{shape[0]};
  for (int d = 0; d < node.type.rank(); ++d) {
    if (dense_strides(node.type.shape)[d] == layout->strides[0] && node.type.shape[d] > 1) {
      groups.push_back(node.type.shape[d]);
    }
  }
  for (const int64_t group : groups) {
    const auto scales = by_groups(1, group);
    const auto zero_points = by_groups(2, group);
    if (!codes || !scales || !zero_points) continue;
    NibbleConstant found{lazy_view(value(node.inputs[0]), *codes), lazy_cast(*scales, DType::f32),
                         *zero_points, group, group >= shape[0]};
    if (!found.is_per_channel) return found;
    found.group = kWholeChannelGroup;
    const Layout repeated{{ceil_div(shape[0], found.group), shape[1]}, {0, 1}};
    found.scales = lazy_view(found.scales, repeated);
    found.zero_points = lazy_view(found.zero_points, repeated);
    return found;
  }
  return std::nullopt;
}

std::optional<Encoding> Constants::encoding(const Node& node) const {
  return any_encoding(node, 1);
}

std::optional<Encoding> Constants::wide_encoding(const Node& node) const {
  return any_encoding(node, 2);
}

std::optional<Encoding> Constants::any_encoding(const Node& node, int64_t code_bytes) const {
  const Map* map = node.as<Map>();
  if (map == nullptr || map->role == MapRole::plain) return std::nullopt;
  const NodeId scale = node.inputs[1];
  const NodeId zero_point = node.inputs[2];
  const DType dtype = graph_[zero_point].type.dtype;
  const auto is_number = [&](NodeId id) { return has(id) && graph_[id].type.count() == 1; };
  if (size_bytes(dtype) != code_bytes || !is_number(scale) || !is_number(zero_point))
    return std::nullopt;
  const auto step = static_cast<float>(value(scale).get().number(0));
  if (!std::isnormal(step) || step < 0) return std::nullopt;
  return Encoding{dtype, step, static_cast<int32_t>(value(zero_point).get().number(0))};
}

LazyTensor lazy_cast(const LazyTensor& tensor, DType to) {
  if (tensor.type().dtype == to) return tensor;
  return {{to, tensor.type().shape}, [=] { return tensor.get().cast(to); }};
}

LazyTensor lazy_view(const LazyTensor& tensor, const Layout& layout) {
  return {{tensor.type().dtype, layout.shape}, [=] { return tensor.get().view(layout); }};
}

}  // namespace systola::quantize
