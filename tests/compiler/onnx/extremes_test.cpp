// Models that are legal, or nearly so, at the edges of sizes, attributes and integer types.
#include <random>

#include "tests/compiler/onnx/helpers.h"

namespace systola::onnx_import {
namespace {

std::string numbered(const char* stem, int i) {
  return stem + std::to_string(i);
}

TEST(Range, OfIntegersIsExactWhereADoubleIsNot) {
  const auto range = [](int64_t start, int64_t limit, int64_t delta) {
    TestModel model;
    model.constant("a", int64s({start})).constant("b", int64s({limit}));
    model.constant("c", int64s({delta})).node("Range", {"a", "b", "c"}, {"y"});
    return run(import(model.output("y", DType::i64)), {}).integers();
  };
  constexpr int64_t kFar = int64_t{1} << 62;
  EXPECT_THAT(range(kFar, kFar + 3, 1), ElementsAre(kFar, kFar + 1, kFar + 2));
  EXPECT_THAT(range(0, kFar + 1, kFar), ElementsAre(0, kFar));
  EXPECT_THAT(range(INT64_MAX, INT64_MIN, INT64_MIN), ElementsAre(INT64_MAX, -1));
  EXPECT_THAT(range(3, 3, -1), ElementsAre());
  EXPECT_THAT(refusal([&] { range(0, 1, 0); }), HasSubstr("delta cannot be 0"));
}

TEST(Pad, DoesNotRoundAnIntegerValue) {
  const auto padded = [](int64_t value) {
    TestModel model;
    model.constant("pads", int64s({1, 0})).constant("value", int64s({value}));
    model.node("Pad", {"x", "pads", "value"}, {"y"});
    return run(model, int64s({5}), DType::i64).integers();
  };
  EXPECT_THAT(padded(INT64_MAX), ElementsAre(INT64_MAX, 5));
  EXPECT_THAT(refusal([&] { padded(INT64_MAX - 1); }), HasSubstr("constant_value"));
}

TEST(Hardmax, OfNothingIsNothing) {
  TestModel model;
  EXPECT_EQ(run(model.node("Hardmax", {"x"}, {"y"}), counting({2, 0})), counting({2, 0}));
}

TEST(Pools, DropOnlyTheTapsThatNeverMeetTheInput) {
  std::mt19937 random(1);
  const auto from = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  };
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t input = from(1, 4), size = from(1, 9), stride = from(1, 4), dilation = from(1, 3);
    const int64_t extent = (size - 1) * dilation + 1;
    const int64_t before = from(0, extent + 2);
    const int64_t after = std::max<int64_t>(extent - input - before, 0) + from(0, 2);
    TestModel model;
    model.node("LpPool", {"x"}, {"y"},
               {{"p", 1},
                {"kernel_shape", Dims{size}},
                {"strides", Dims{stride}},
                {"dilations", Dims{dilation}},
                {"pads", Dims{before, after}}});
    std::vector<double> sums;
    for (int64_t start = -before; start + extent <= input + after; start += stride) {
      double& sum = sums.emplace_back();
      for (int64_t at = start; at < start + extent; at += dilation) {
        if (at >= 0 && at < input) sum += static_cast<double>(at + 1);
      }
    }
    EXPECT_THAT(numbers(run(model, counting({1, 1, input}))), Near(sums)) << trial;
  }
}

TEST(Pools, AVastWindowCostsNoMoreThanItsInput) {
  TestModel model;
  model.input("x", DType::f32, {1, 1, 4}).output("y");
  model.node("MaxPool", {"x"}, {"y"},
             {{"kernel_shape", Dims{INT32_MAX}}, {"auto_pad", "SAME_UPPER"}});
  const graph::Graph graph = import(model);
  EXPECT_EQ(graph[graph.outputs[0].node].as<graph::Reduce>()->window.back().size, 7);
  EXPECT_THAT(numbers(run(graph, {counting({1, 1, 4})})), Each(4));
}

TEST(Limits, NameTheirPlaceAndSize) {
  TestModel input;
  input.input("x", DType::f32, {INT32_MAX, INT32_MAX}).output("x");
  EXPECT_THAT(refusal(input), AllOf(HasSubstr("input 'x'"), HasSubstr("2^40")));
  TestModel axes;
  axes.input("x", DType::f32, {2}).constant("shape", int64s(Dims(1000, 1))).output("y");
  EXPECT_THAT(refusal(axes.node("Reshape", {"x", "shape"}, {"y"})), HasSubstr("1000 axes"));
}

TEST(Limits, ShapeArithmeticCannotFillTheMemory) {
  TestModel model;
  model.input("x", DType::f32, {1}).constant("size", int64s({1 << 22})).output("y");
  model.node("ConstantOfShape", {"size"}, {"t0"});
  constexpr int kLength = 100;
  for (int i = 0; i < kLength; ++i) {
    model.node("Reshape", {numbered("t", i), "size"}, {numbered("t", i + 1)});
  }
  model.node("ReduceMax", {numbered("t", kLength)}, {"low"}).node("Clip", {"x", "low"}, {"y"});
  EXPECT_THAT(refusal(model), AllOf(HasSubstr("y_node"), HasSubstr("elements in all")));
}

TEST(Opset, IsNotGuessedWhereItDecidesAMeaning) {
  TestModel model;
  model.proto().mutable_opset_import(0)->set_domain("ai.onnx.ml");
  model.input("x", DType::f32, {1, 2, 2}).node("Softmax", {"x"}, {"y"}).output("y");
  EXPECT_THAT(refusal(model), AllOf(HasSubstr("y_node"), HasSubstr("opset")));
}

}  // namespace
}  // namespace systola::onnx_import
