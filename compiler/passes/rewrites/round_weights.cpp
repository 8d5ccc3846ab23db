#include "compiler/passes/rewrites/round_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "compiler/passes/rewriter.h"
#include "core/arithmetic.h"

namespace systola::passes {
namespace {

using namespace graph;

using WeightGroup = std::array<float, kWeightGroup>;

struct Grid {
  float scale = 0;
  float zero = 0;
  float error = 0;  // squared

  float code(float weight) const {
    constexpr float kRounder = 0x1.8p23F;
    return std::clamp((weight / scale + zero + kRounder) - kRounder, 0.0F, 15.0F);
  }
};

// Clipping a group's ends a little often loses less than the coarser step that would reach them.
Grid best_grid(const WeightGroup& weights) {
  const auto [least, most] = std::ranges::minmax(weights);
  const float low = std::min(least, 0.0F);
  const float width = std::max(most, 0.0F) - low;
  if (!std::isnormal(width / 16)) return {std::isfinite(width) ? 1 : width};
  Grid best{.error = HUGE_VALF};
  for (const float share : {1.0F, 0.95F, 0.9F}) {
    Grid grid{share * width / 15, std::rint(-15 * low / width)};
    for (const float weight : weights) {
      const float error = (grid.code(weight) - grid.zero) * grid.scale - weight;
      grid.error += error * error;
    }
    if (!(grid.error >= best.error)) best = grid;
  }
  return best;
}

// [groups][codes, and then the scale, the zero point and two sums of squares][channels]
constexpr int64_t kScaleRow = kWeightGroup;
constexpr int64_t kRows = kScaleRow + 4;

Tensor rounded_groups(const Tensor& weights, int64_t depth, int64_t channels) {
  Tensor all = Tensor::uninitialized(DType::f32, {ceil_div(depth, kWeightGroup), kRows, channels});
  const std::span<const float> from = weights.values<float>();
  for (int64_t first = 0; first < depth; first += kWeightGroup) {
    for (int64_t n = 0; n < channels; ++n) {
      WeightGroup group{};
      for (int64_t k = first; k < std::min(first + kWeightGroup, depth); ++k) {
        group[k - first] = from[k * channels + n];
      }
      const Grid grid = best_grid(group);
      float* to = all.values<float>().data() + first / kWeightGroup * kRows * channels + n;
      float whole = 0;
      for (const float weight : group) {
        *std::exchange(to, to + channels) = grid.code(weight);
        whole += weight * weight;
      }
      for (const float x : {grid.scale, grid.zero, grid.error, whole}) {
        *std::exchange(to, to + channels) = x;
      }
    }
  }
  return all;
}

// Its parts are made together, so that the float weights are freed at once.
struct RoundedMatrix {
  RoundedMatrix(const LazyTensor& weights, int64_t depth, int64_t channels) {
    const int64_t groups = ceil_div(depth, kWeightGroup);
    const Layout whole = Layout::dense({groups, kRows, channels});
    const auto rows = [=](const Tensor& all, int64_t first, int64_t count) {
      return all.view(whole.box({0, first, 0}, {groups, count, channels}));
    };
    const auto rest = std::make_shared<std::array<Tensor, 3>>();
    codes = {{DType::u8, {groups, kWeightGroup, channels}}, [=] {
               const Tensor all = rounded_groups(weights.get(), depth, channels);
               const Tensor sums = rows(all, kScaleRow + 2, 2);
               Tensor totals(DType::f64, {2});
               for (int64_t i = 0; i < sums.count(); ++i) {
                 totals.values<double>()[i / channels % 2] += sums.values<float>()[i];
               }
               *rest = {rows(all, kScaleRow, 1), rows(all, kScaleRow + 1, 1).cast(DType::u8),
                        totals};
               return rows(all, 0, kWeightGroup).cast(DType::u8);
             }};
    const auto part = [&](size_t i, const TensorType& type) {
      return LazyTensor(type, [i, rest, first = codes] {
        first.get();
        return (*rest)[i];
      });
    };
    scales = part(0, {DType::f32, {groups, 1, channels}});
    zeros = part(1, {DType::u8, {groups, 1, channels}});
    squares = part(2, {DType::f64, {2}});
  }

  LazyTensor codes;
  LazyTensor scales;
  LazyTensor zeros;
  LazyTensor squares;
};

}  // namespace

RoundedWeights round_weights(const Graph& graph) {
  RoundedWeights result;
  std::map<NodeId, NodeId> done;
  result.graph = rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const Node& node = graph[old];
    if (!node.is<MatMul>() || node.type.dtype != DType::f32) return std::nullopt;
    const Node& weights = graph[node.inputs[1]];
    const int64_t depth = weights.type.shape.end()[-2];
    const int64_t channels = weights.type.shape.back();
    if (!weights.is<Constant>() || depth < kWeightGroup || channels == 0 ||
        weights.type.count() != depth * channels) {
      return std::nullopt;
    }
    if (!done.contains(node.inputs[1])) {
      const RoundedMatrix matrix(weights.as<Constant>()->value, depth, channels);
      const NodeId codes = out.constant(matrix.codes);
      const NodeId scales = out.constant(matrix.scales);
      const NodeId real = out.dequantize(codes, scales, out.constant(matrix.zeros), true);
      done[node.inputs[1]] = out.view(real, Layout::dense(weights.type.shape));
      result.count += weights.type.count();
      result.squares.push_back(matrix.squares);
    }
    std::vector<NodeId> inputs = out.mapped_inputs(old);
    inputs[1] = done[node.inputs[1]];
    return out.add(node.op, inputs, node.type);
  });
  return result;
}

}  // namespace systola::passes
