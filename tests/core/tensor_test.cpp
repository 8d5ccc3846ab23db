#include "core/tensor.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <numeric>
#include <utility>

#include "core/text.h"

namespace systola {
namespace {

// Any reshape, transposition, slice and reversal of `count` dense elements.
Layout any_view(int64_t count) {
  Dims shape;
  for (int64_t left = count; left > 1;) {
    const int64_t size = *rc::gen::inRange<int64_t>(1, left + 1);
    shape.push_back(std::gcd(size, left));
    left /= shape.back();
    if (shape.size() == 3) shape.push_back(std::exchange(left, 1));
  }
  Dims order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t d = 1; d < order.size(); ++d)
    std::swap(order[d], order[*rc::gen::inRange<size_t>(0, d + 1)]);
  Layout layout = Layout::dense(shape).permuted(order);
  for (size_t d = 0; d < shape.size(); ++d) {
    const int change = *rc::gen::inRange(0, 5);
    const int64_t skipped = change == 3   ? layout.shape[d] / 3
                            : change == 4 ? layout.shape[d] - 1
                                          : 0;
    layout.offset += skipped * layout.strides[d];
    if (change == 3) layout.shape[d] -= skipped;
    if (change == 4) layout.strides[d] *= -1;
  }
  return layout;
}

Dims positions(const Layout& layout) {
  Dims all;
  Dims index(layout.shape.size(), 0);
  do {
    all.push_back(layout.position(index));
  } while (advance(index, layout.shape));
  return all;
}

RC_GTEST_PROP(Layout, ViewCopiesTheElementsThatItNames, ()) {
  Dims numbers(720);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Layout layout = any_view(720);
  RC_ASSERT(Tensor::of<int64_t>({720}, numbers).cast(DType::i16).view(layout).integers() ==
            positions(layout));
}

RC_GTEST_PROP(Layout, ComposingReadsWhatTwoViewsInTurnWould, ()) {
  const Layout inner = any_view(144);
  const Layout outer = any_view(element_count(inner.shape));
  const std::optional<Layout> both = compose(outer, inner);
  if (inner.is_dense()) RC_ASSERT(both.has_value());
  const Dims through = positions(inner);
  Dims expected = positions(outer);
  for (int64_t& position : expected) position = through[position];
  if (both) RC_ASSERT(positions(*both) == expected);
}

TEST(Layout, AFlattenedTranspositionIsNoLayout) {
  EXPECT_FALSE(compose(Layout::dense({6}), Layout::dense({2, 3}).permuted({1, 0})));
}

TEST(Shape, OverflowIsRefused) {
  EXPECT_THROW(element_count({int64_t{1} << 32, int64_t{1} << 32}), InputError);
}

Half half_of_bits(int bits) {
  Half half;
  half.bits = static_cast<uint16_t>(bits);
  return half;
}

TEST(Half, EveryValueConvertsExactlyAndTiesGoToEven) {
  for (int bits = 0; bits < 0x7c00; ++bits) {
    const int exponent = bits >> 10;
    const float value = std::ldexp(static_cast<float>((bits & 1023) + (exponent > 0 ? 1024 : 0)),
                                   std::max(exponent, 1) - 25);
    const float half_step = std::ldexp(1.0F, std::max(exponent, 1) - 26);
    ASSERT_EQ(static_cast<float>(half_of_bits(bits)), value);
    ASSERT_EQ(Half(-value).bits, bits | 0x8000);
    ASSERT_EQ(Half(value + half_step).bits, bits + (bits & 1));
    ASSERT_EQ(Half(std::nextafter(value + half_step, 0.0F)).bits, bits);
  }
  EXPECT_TRUE(std::isnan(static_cast<float>(Half(NAN))));
  EXPECT_EQ(static_cast<float>(Half(1e9F)), INFINITY);
}

TEST(Tensor, FloatsTruncateAndSaturateOnTheirWayToIntegers) {
  const Tensor floats = Tensor::of<float>({5}, {-1.9F, 1.9F, 300, -1e30F, NAN});
  EXPECT_THAT(floats.cast(DType::i8).integers(), ::testing::ElementsAre(-1, 1, 127, -128, 0));
}

TEST(LazyTensor, ComputesOnceAndOnlyWhenAsked) {
  int calls = 0;
  const LazyTensor lazy({DType::f32, {2}},
                        [&] { return Tensor::filled(DType::f32, {2}, ++calls); });
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(lazy.get().number(1), 1);
  EXPECT_EQ(LazyTensor(lazy).get().number(1), 1);
  EXPECT_FALSE(lazy.is_ready());
}

TEST(Text, SuggestsNearWordsAndGroupsDigits) {
  const std::vector<std::string> known{"array.rows", "array.cols"};
  EXPECT_EQ(suggestion("array.rwos", known), "; did you mean 'array.rows'?");
  EXPECT_EQ(suggestion("clock", known), "");
  EXPECT_EQ(with_commas(-1234567), "-1,234,567");
  EXPECT_EQ(with_commas(-123), "-123");
}

}  // namespace
}  // namespace systola
