#include "tests/compiler/graph/support.h"

namespace systola::test {
namespace {

using namespace graph;
using testing::ElementsAre;

Tensor random_tensor(Random& random) {
  const auto type = random.pick<DType>({DType::f32, DType::f16, DType::u8, DType::i64});
  return random.tensor(type, random.shape(random.between(1, 4), 0, 4), 0, 99);
}

TEST(View, TransposesSlicesAndBroadcasts) {
  Builder b;
  const NodeId x = b.constant(Tensor::of<int16_t>({2, 3}, {0, 1, 2, 3, 4, 5}));
  const NodeId transposed = b.transpose(x, {1, 0});
  const NodeId backwards = b.slice(x, 1, 2, 2, -2);
  const NodeId repeated = b.broadcast(b.slice(x, 1, 1, 1), {2, 2, 2});
  EXPECT_THAT(numbers(value_of(b, transposed)), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(numbers(value_of(b, backwards)), ElementsAre(2, 0, 5, 3));
  EXPECT_THAT(numbers(value_of(b, repeated)), ElementsAre(1, 1, 4, 4, 1, 1, 4, 4));
}

TEST(Pad, SurroundsAndCrops) {
  Random random;
  for (int trial = 0; trial < 300; ++trial) {
    const Tensor x = random_tensor(random);
    const Dims before = random.shape(x.rank(), -2, 2);
    Dims after = random.shape(x.rank(), -2, 2);
    Dims shape = x.shape();
    for (int d = 0; d < x.rank(); ++d) {
      after[d] = std::max(after[d], -shape[d] - before[d]);
      shape[d] += before[d] + after[d];
    }
    Builder b;
    const NodeId y = b.pad(b.constant(x), before, after, 100);
    expect_elements(value_of(b, y), shape, [&](Dims i) {
      for (int d = 0; d < x.rank(); ++d) {
        i[d] -= before[d];
        if (i[d] < 0 || i[d] >= x.shape()[d]) return 100.0;
      }
      return at(x, i);
    });
  }
}

TEST(Concat, MatchesPlainLoops) {
  Random random;
  for (int trial = 0; trial < 100; ++trial) {
    const Tensor first = random_tensor(random);
    const auto axis = static_cast<int>(random.between(0, first.rank() - 1));
    Dims shape = first.shape();
    shape[axis] = random.between(0, 3);
    const Tensor second = random.tensor(first.dtype(), shape, 0, 99);
    shape[axis] += first.shape()[axis];
    Builder b;
    const NodeId y = b.concat({b.constant(first), b.constant(second)}, axis);
    expect_elements(value_of(b, y), shape, [&](Dims i) {
      if (i[axis] < first.shape()[axis]) return at(first, i);
      i[axis] -= first.shape()[axis];
      return at(second, i);
    });
  }
}

TEST(Gather, MatchesPlainLoops) {
  Random random;
  for (int trial = 0; trial < 100; ++trial) {
    const Tensor x = random.floats(random.shape(random.between(1, 3), 1, 4));
    const auto axis = static_cast<int>(random.between(0, x.rank() - 1));
    const int64_t size = x.shape()[axis];
    const Tensor indices =
        random.tensor(DType::i32, random.shape(random.between(0, 2), 0, 3), -size, size - 1);
    Builder b;
    const NodeId y = b.gather(b.constant(x), b.constant(indices), axis);
    expect_elements(value_of(b, y), b.shape(y), [&](Dims i) {
      const auto first = i.begin() + axis;
      const auto picked = static_cast<int64_t>(at(indices, Dims(first, first + indices.rank())));
      i.insert(i.erase(first, first + indices.rank()), (picked + size) % size);
      return at(x, i);
    });
  }
}

TEST(Scatter, ReplacesOrCombinesAndLeavesItsInputAlone) {
  const Tensor data = Tensor::of<int64_t>({2, 2}, {1, 2, 3, 4});
  Builder b;
  const NodeId x = b.constant(data);
  const NodeId indices = b.constant(Tensor::of<int64_t>({3}, {3, 0, 3}));
  const NodeId updates = b.constant(Tensor::of<int64_t>({3}, {10, 20, 30}));
  const NodeId replaced = b.scatter(x, indices, updates, {});
  const NodeId summed = b.scatter(x, indices, updates, ReduceOp::sum);
  EXPECT_THAT(numbers(value_of(b, replaced)), ElementsAre(20, 2, 3, 30));
  EXPECT_THAT(numbers(value_of(b, summed)), ElementsAre(21, 2, 3, 44));
  EXPECT_THAT(numbers(data), ElementsAre(1, 2, 3, 4));
}

TEST(Indices, OutOfRangeNameTheNode) {
  Builder b;
  const NodeId x = b.constant(Tensor(DType::f32, {3}));
  const NodeId index = b.constant(Tensor::of<int64_t>({}, {3}));
  b.set_origins({"lookup"});
  const NodeId gathered = b.gather(x, index, 0);
  const NodeId scattered = b.scatter(x, index, b.constant(Tensor(DType::f32, {})), {});
  EXPECT_THAT([&] { value_of(b, gathered); }, fails_with("node 'lookup': index 3"));
  EXPECT_THAT([&] { value_of(b, scattered); }, fails_with("node 'lookup': index 3"));
}

}  // namespace
}  // namespace systola::test
