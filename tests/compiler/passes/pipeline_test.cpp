#include <gmock/gmock.h>

#include "compiler/passes/pipeline.h"
#include "tests/compiler/passes/network.h"

namespace systola::test {
namespace {

using namespace graph;
using namespace passes;
using enum ScalarOp;

// Grows a graph from random primitives. Values stay small multiples of a power of two, so that
// reordering the arithmetic changes nothing, and rounding to 8 bits cannot magnify an error.
class Fuzzer : public Network {
 public:
  using Network::Network;

  Graph generate() {
    values_ = {in(random.shape(4, 1, 4)), in(random.shape(random.between(0, 4), 1, 4))};
    for (int64_t left = random.between(3, 25); left > 0; --left) {
      const NodeId y = grow(random.one_in(4) ? random.pick(values_) : values_.back());
      if (graph()[y].type.count() <= 2000 && rank(y) <= 5) values_.push_back(y);
    }
    if (random.one_in(2)) output("extra", random.pick(values_));
    return ending_in(values_.back());
  }

 private:
  NodeId grow(NodeId x) {
    if (rank(x) < 2) return random.one_in(2) ? elementwise(x) : regroup(x);
    const auto axis = static_cast<int>(random.between(0, rank(x) - 1));
    switch (random.between(0, 14)) {
      case 0:
      case 1: return transpose(x, random.permutation(rank(x)));
      case 2: return regroup(x);
      case 3: return pick_along(x, axis);
      case 4: return pad(x, amounts(x), amounts(x), random.one_in(3) ? 1 : 0);
      case 5: return concat({x, random.one_in(2) ? relu(x) : alike(x)}, axis);
      case 6: return rank(x) == 4 ? max_pool_nchw(x) : reduce(x, ReduceOp::min, {axis});
      case 7: return reduce(x, ReduceOp::max, {axis});
      case 8:
      case 9: return ++inexact_ > 4 ? requantize(x) : product(x);
      default: return elementwise(x);
    }
  }

  Dims amounts(NodeId x) {
    Dims sizes(rank(x));
    sizes[random.between(0, rank(x) - 1)] = random.between(0, 2);
    return sizes;
  }

  // Another tensor of the same shape, from an earlier one if one has as many elements.
  NodeId alike(NodeId x) {
    const NodeId other = random.pick(values_);
    if (graph()[other].type.count() == graph()[x].type.count()) return reshape(other, shape(x));
    return random.one_in(2) ? in(shape(x)) : weights(shape(x));
  }

  NodeId regroup(NodeId x) {
    Dims sizes(random.between(1, 4), 1);
    int64_t left = graph()[x].type.count();
    for (int64_t factor = 2; left > 1; ++factor) {
      for (; left % factor == 0; left /= factor) {
        sizes[random.between(0, std::ssize(sizes) - 1)] *= factor;
      }
    }
    return reshape(x, sizes);
  }

  NodeId pick_along(NodeId x, int axis) {
    Dims sizes = shape(x);
    const int64_t size = sizes[axis];
    if (size == 1) {
      sizes[axis] = 3;
      return broadcast(x, sizes);
    }
    if (random.one_in(2)) {
      return gather(x, indices(random.shape(random.between(1, 4), -size, size - 1)), axis);
    }
    const int64_t count = random.between(1, size);
    return random.one_in(3) ? slice(x, axis, size - 1, count, -1)
                            : slice(x, axis, size - count, count);
  }

  NodeId product(NodeId x) {
    if (rank(x) == 4 && !random.one_in(4)) {
      return conv_nchw(x, random.between(1, 4), random.pick<int64_t>({1, 3}));
    }
    const Dims sizes{shape(x).back(), random.between(1, 4)};
    if (random.one_in(4)) return matmul(x, transpose(in({sizes[1], sizes[0]}), {1, 0}));
    return matmul(x, random.one_in(3) ? requantize(weights(sizes)) : weights(sizes));
  }

  NodeId elementwise(NodeId x) {
    Dims narrow = shape(x);
    for (int64_t& size : narrow) size = random.one_in(3) ? size : 1;
    switch (random.between(0, 6)) {
      case 0: return relu(x);
      case 1: return requantize(x);
      case 2: return binary(random.pick<ScalarOp>({sub, ScalarOp::max}), x, alike(x));
      case 3: return binary(sub, random.one_in(2) ? in(narrow) : weights(narrow), x);
      case 4: return binary(ScalarOp::add, x, broadcast(weights(narrow), shape(x)));
      case 5: return binary(div, x, scalar(random.pick<float>({1, -1, 2})));
      default: return ++inexact_ > 4 ? unary(neg, x) : binary(mul, x, weights(narrow));
    }
  }

  std::vector<NodeId> values_;
  int inexact_ = 0;  // operations that use up bits of precision
};

TEST(Pipeline, KeepsTheValuesOfRandomGraphs) {
  for (unsigned seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    optimized(Fuzzer(seed).generate());
  }
}

TEST(Pipeline, ReadsNoWeights) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Graph graph = Fuzzer(seed).generate();
    for (Node& node : graph.nodes) {
      if (!node.is<Constant>() || node.as<Constant>()->value.is_ready()) continue;
      node.op = Constant{{node.type, []() -> Tensor { refuse("the weights are absent"); }}};
    }
    EXPECT_NO_THROW(optimize(graph)) << seed;
  }
}

TEST(Pipeline, HandlesEmptyTensors) {
  Network n;
  const NodeId empty = n.relu(n.slice(n.conv_nchw(n.in({1, 2, 3, 3}), 4), 1, 0, 0));
  n.output("empty", n.binary(add, n.transpose(empty, {3, 2, 1, 0}), n.weights({1})));
  const NodeId y = n.matmul(n.reshape(empty, {3, 2, 0}), n.weights({0, 2}), n.weights({2}));
  EXPECT_EQ(optimized(n.ending_in(y)).outputs.size(), 2);
}

TEST(Pipeline, HandlesVeryLongChains) {
  constexpr int kLength = 4000;
  Network n;
  NodeId x = n.matmul(n.in({2, 3}), n.weights({3, 2}));
  NodeId w = n.weights({2, 2});
  const auto repeat = [&](NodeId& value, auto step) {
    for (int i = 0; i < kLength; ++i) {
      n.set_origins({std::to_string(n.graph().size())});
      value = step(value);
    }
  };
  repeat(w, [&](NodeId v) { return n.unary(neg, v); });
  repeat(x, [&](NodeId v) { return n.unary(neg, v); });
  repeat(x, [&](NodeId v) { return n.transpose(v, {1, 0}); });
  repeat(x, [&](NodeId v) { return n.transpose(n.binary(add, v, w), {1, 0}); });
  EXPECT_LT(optimized(n.ending_in(x)).size(), kLength / 4);
}

}  // namespace
}  // namespace systola::test
