#include "compiler/graph/lazy_evaluator.h"

#include <gtest/gtest.h>

namespace systola::graph {
namespace {

// 0, 1, 2, ..., each from the one before, with `reads` counting how often the first is computed.
std::vector<LazyTensor> counting_chain(int length, int& reads) {
  const TensorType type{DType::f32, {}};
  const Node increment{Map{Expr::input(0) + Expr::constant(1)}, {0}, type};
  std::vector<LazyTensor> chain{LazyTensor(type, [&reads] {
    ++reads;
    return Tensor(DType::f32, {});
  })};
  LazyEvaluator evaluator;
  for (int i = 0; i < length; ++i) chain.push_back(evaluator.evaluate(increment, {chain.back()}));
  return chain;
}

TEST(LazyEvaluator, GivesEachValueOfAChainInAnyOrder) {
  int reads = 0;
  const std::vector<LazyTensor> chain = counting_chain(1000, reads);
  EXPECT_EQ(reads, 0);
  for (const int i : {700, 3, 1000, 699, 701}) EXPECT_EQ(chain[i].get().number(0), i);
  EXPECT_EQ(reads, 1);
}

TEST(LazyEvaluator, NeitherComputesNorFreesAChainRecursively) {
  constexpr int kLength = 100'000;
  int reads = 0;
  LazyTensor last = counting_chain(kLength, reads).back();
  last = counting_chain(kLength, reads).back();
  EXPECT_EQ(last.get().number(0), kLength);
  EXPECT_EQ(reads, 1);
}

}  // namespace
}  // namespace systola::graph
