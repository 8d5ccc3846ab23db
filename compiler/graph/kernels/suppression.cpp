// Greedy non-maximum suppression.
#include <algorithm>
#include <array>

#include "compiler/graph/kernels/kernels.h"

namespace systola::graph::kernels {
namespace {

struct Box {
  std::array<float, 2> low{};
  std::array<float, 2> high{};

  Box(std::span<const float> numbers, bool centred) {
    for (size_t d = 0; d < 2; ++d) {
      const float a = centred ? numbers[d] - numbers[d + 2] / 2 : numbers[d];
      const float b = centred ? numbers[d] + numbers[d + 2] / 2 : numbers[d + 2];
      low.at(d) = std::min(a, b);
      high.at(d) = std::max(a, b);
    }
  }
  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

bool overlaps(const Box& a, const Box& b, float most) {
  float shared = 1;
  for (size_t d = 0; d < 2; ++d) {
    shared *=
        std::max(std::min(a.high.at(d), b.high.at(d)) - std::max(a.low.at(d), b.low.at(d)), 0.0F);
  }
  return shared > 0 && shared / (a.area() + b.area() - shared) > most;
}

}  // namespace

Tensor run(const Suppress& op, const Node& node, Operands inputs) {
  const int64_t classes = node.type.shape[1];
  const int64_t most = node.type.shape[2];
  const int64_t room = inputs[0].shape()[1];
  const float overlap = inputs[2].values<float>().front();
  const float least = inputs[3].values<float>().front();
  const int64_t count = std::min(inputs[4].values<int64_t>().front(), room);
  Tensor picks = Tensor::filled(DType::i64, node.type.shape, -1);
  for (int64_t row = 0; row < node.type.shape[0] * classes; ++row) {
    const std::span<const float> scores = inputs[1].values<float>().subspan(row * room, room);
    std::vector<int64_t> order;
    for (int64_t i = 0; i < count; ++i) {
      if (scores[i] > least) order.push_back(i);
    }
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return scores[i]; });
    std::vector<Box> picked;
    for (const int64_t i : order) {
      if (std::ssize(picked) == most) break;
      const Box box(inputs[0].values<float>().subspan(4 * (row / classes * room + i), 4),
                    op.centred);
      if (std::ranges::any_of(picked,
                              [&](const Box& better) { return overlaps(better, box, overlap); }))
        continue;
      picks.values<int64_t>()[row * most + std::ssize(picked)] = i;
      picked.push_back(box);
    }
  }
  return picks;
}

}  // namespace systola::graph::kernels
