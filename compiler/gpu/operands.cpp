#include "compiler/gpu/operands.h"

#include <numeric>

#include "compiler/loops/lower/movement.h"

namespace systola::gpu {
namespace {

using namespace loops;

// The longest run along an axis that is one aligned access everywhere.
int64_t run_along(const Value& value, int axis, int64_t extent, int64_t most) {
  const Layout& layout = value.layout;
  if (layout.strides[axis] != 1) return 1;
  int64_t run =
      std::gcd(std::gcd(std::min(16 / size_bytes(value.dtype), most), extent), layout.offset);
  for (int other = 0; other < value.rank(); ++other) {
    if (other != axis && layout.shape[other] > 1) run = std::gcd(run, layout.strides[other]);
  }
  return run;
}

// `value` has axes of batch (any number), line and depth.
Operand strided_operand(const Value& value, int32_t zero_point, int64_t most_run) {
  const int line_axis = value.rank() - 2;
  const Dims batches(value.shape().begin(), value.shape().end() - 2);
  const int64_t lines = value.shape()[line_axis];
  const int64_t depth = value.shape().back();
  const bool along_depth = lines == 1 || value.layout.strides[line_axis] != 1;
  const int axis = along_depth ? line_axis + 1 : line_axis;
  const int64_t run = run_along(value, axis, value.shape()[axis], most_run);
  return {value.dtype,
          lines,
          zero_point,
          along_depth,
          run,
          [=](KernelBuilder& kernel, const Index& batch, const Index& line, const Index& k,
              const Index& within) {
            std::vector<Index> at = unflatten(batch, batches);
            at.insert(at.end(), {line, k});
            at[axis] = at[axis] * run;
            const Conditions inside{lines - 1 - at[line_axis], depth - 1 - at.back()};
            at[axis] = at[axis] + within;
            return Read{kernel.at(value, at), inside, static_cast<double>(zero_point)};
          }};
}

// The batches are the groups, and the depth runs over the window and then a group's channels.
Operand window_operand(const Product& product, int64_t most_run) {
  const graph::Conv& conv = *product.node.as<graph::Conv>();
  const Value& data = product.data;
  const Dims pixels(product.node.type.shape.begin(), product.node.type.shape.end() - 1);
  const int64_t channels = data.shape().back() / conv.groups;
  const int64_t run = run_along(data, data.rank() - 1, channels, most_run);
  Dims steps;
  for (const graph::WindowAxis& axis : conv.window) steps.push_back(axis.size);
  steps.push_back(channels / run);
  return {data.dtype,
          element_count(pixels),
          conv.data_zero_point,
          true,
          run,
          [=](KernelBuilder& kernel, const Index& group, const Index& line, const Index& k,
              const Index& within) {
            std::vector<Index> at = unflatten(line, pixels);
            const std::vector<Index> tap = unflatten(k, steps);
            Conditions inside{element_count(pixels) - 1 - line, element_count(steps) - 1 - k};
            for (size_t i = 0; i < conv.window.size(); ++i) {
              const graph::WindowAxis& window = conv.window[i];
              const int64_t size = data.shape()[i + 1];
              at[i + 1] = at[i + 1] * window.stride + tap[i] * window.dilation - window.pad_before;
              if (window.pad_before > 0) inside.push_back(at[i + 1]);
              if (reach_of(window, pixels[i + 1]) - window.pad_before > size)
                inside.push_back(size - 1 - at[i + 1]);
            }
            at.push_back(group * channels + tap.back() * run + within);
            return Read{kernel.at(data, at), inside, static_cast<double>(conv.data_zero_point)};
          }};
}

// [group, depth, column]
Value conv_weights(Schedules& schedules, const Product& product) {
  Planner& planner = schedules.planner;
  Value dense = product.weights;
  if (!dense.layout.is_dense()) {
    dense = planner.derived(dense, "dense", [&] {
      const std::optional<LazyTensor> known = planner.constant_of(dense);
      return known ? planner.constant(*known) : make_dense(schedules, product.node, dense);
    });
  }
  const int64_t groups = product.node.as<graph::Conv>()->groups;
  const int64_t outputs = dense.shape().back();
  return dense.with({{groups, element_count(dense.shape()) / outputs, outputs / groups},
                     {outputs / groups, outputs, 1},
                     dense.layout.offset});
}

}  // namespace

Matrices as_matrices(Schedules& schedules, const Product& product, bool for_tensor_cores) {
  const graph::Conv* conv = product.node.as<graph::Conv>();
  const graph::Product& op = *product.node.product();
  const Dims& result = product.node.type.shape;
  // No tile has fewer lines.
  const int64_t most_run = for_tensor_cores ? 16 : 8;
  Planner& planner = schedules.planner;
  Value weights = conv != nullptr ? conv_weights(schedules, product) : product.weights;
  weights.layout = swap_last_axes(weights.layout);
  if (for_tensor_cores && planner.constant_of(weights)) {
    weights = planner.derived(weights, "dense",
                              [&] { return planner.constant(*planner.constant_of(weights)); });
  }
  if (conv == nullptr) weights = in_batches(weights, result);

  Matrices matrices{.batches = element_count({weights.shape().begin(), weights.shape().end() - 2}),
                    .depth = weights.shape().back(),
                    .weights = strided_operand(weights, op.weight_zero_point, most_run)};
  if (conv != nullptr) {
    matrices.data = window_operand(product, most_run);
    matrices.position = [result, columns = matrices.weights.lines](
                            const Index& group, const Index& row, const Index& column) {
      std::vector<Index> at = unflatten(row, {result.begin(), result.end() - 1});
      at.push_back(group * columns + column);
      return at;
    };
  } else {
    matrices.data = strided_operand(in_batches(product.data, result), op.data_zero_point, most_run);
    matrices.position = [result](const Index& batch, const Index& row, const Index& column) {
      std::vector<Index> at = unflatten(batch, {result.begin(), result.end() - 2});
      at.insert(at.end(), {row, column});
      return at;
    };
  }
  return matrices;
}

}  // namespace systola::gpu
