// ONNX Runtime's fused transformer operators, against values worked out by hand.
#include <cmath>
#include <set>

#include "compiler/onnx/operator_table.h"
#include "tests/compiler/onnx/helpers.h"

namespace systola::onnx_import {
namespace {

std::vector<double> result(const std::string& op, const std::vector<std::string>& inputs) {
  TestModel model;
  model.constant("one", floats({2}, {1, 1})).constant("skip", floats({2}, {1, 4}));
  model.constant("two", floats({2}, {2, 2})).node("com.microsoft." + op, inputs, {"y"});
  return numbers(run(model, floats({1, 2}, {1, -1})));
}

TEST(FusedOperators, Gelus) {
  EXPECT_THAT(result("Gelu", {"x"}), Near({0.841345, -0.158655}));
  EXPECT_THAT(result("BiasGelu", {"x", "one"}), Near({1.954500, 0}));
  EXPECT_THAT(result("FastGelu", {"x"}), Near({0.841192, -0.158808}));
  EXPECT_THAT(result("QuickGelu", {"x"}), Near({0.845796, -0.154204}));
}

TEST(FusedOperators, SkipNorms) {
  EXPECT_THAT(result("SkipLayerNormalization", {"x", "skip", "two", "one"}), Near({-1, 3}));
  const double root = std::sqrt(12.5);
  EXPECT_THAT(result("SkipSimplifiedLayerNormalization", {"x", "skip", "two", "one"}),
              Near({6 / root, 8 / root}));
}

TEST(FusedOperators, AttentionRefusesScoresWhoseMeaningChanged) {
  TestModel model(23);
  model.input("x", DType::f32, {1, 1, 2, 2}).output("scores");
  model.node("Attention", {"x", "x", "x"}, {"y", "", "", "scores"},
             {{"is_causal", 1}, {"qk_matmul_output_mode", 1}});
  EXPECT_THAT(refusal(model), HasSubstr("qk_matmul_output_mode 1"));
}

TEST(OperatorTable, NoOperatorHasTwoRows) {
  std::set<std::string_view> names;
  for (const Family& family : operator_families()) {
    for (const Operator& op : family.operators)
      EXPECT_TRUE(names.insert(op.name).second) << op.name;
  }
}

}  // namespace
}  // namespace systola::onnx_import
