// Each transformation's loop IR, and its generated code against plain loops.
#include "compiler/loops/transforms.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "compiler/cpu/codegen.h"
#include "compiler/loops/printer.h"
#include "compiler/loops/verifier.h"
#include "runtime/cpu/jit.h"
#include "tests/support/fenced_memory.h"
#include "tests/support/seeds.h"

namespace systola::loops {
namespace {

using enum DType;
using enum Tail;

struct Sizes {
  int64_t rows = 7;
  int64_t columns = 10;
  int64_t depth = 11;
};

// c[i, j] += 3 * the sum over k of a[i, k - 1] * b[k, j], from k = 1. Since it adds to c, a point
// that is finished twice shows.
struct Example {
  explicit Example(Sizes given = {}) : sizes(given) {
    const auto [rows, columns, depth] = sizes;
    const BufferId a = function.add_buffer({"a", i32, rows * depth});
    const BufferId b = function.add_buffer({"b", i32, depth * columns});
    const BufferId c = function.add_buffer({"c", i32, rows * columns});
    i = nest.add_loop("i", rows);
    j = nest.add_loop("j", columns);
    k = nest.add_loop("k", depth, true);
    const Expr x = Expr::input(0, i32);
    const Expr y = Expr::input(1, i32);
    const Access sum = nest.add_accumulator(i32, 0, x + y);
    const Access tripled = nest.add_temporary(i32);
    const Access result{c, Index(i) * columns + j};
    nest.term_conditions = {k - Index(1)};
    nest.update = {MultiplyAdd{sum, {a, Index(i) * depth + k - 1}, {b, Index(k) * columns + j}}};
    nest.finish = {Assign{tripled, x * Expr::integer(3, i32), {Read{sum}}},
                   Assign{result, x + y, {Read{result}, Read{tripled}}}};
  }

  void finish() {
    function.body = lower(nest);
    verify(function);
  }

  void check() {
    if (function.body.empty()) finish();
    const std::array objects{cpu::generate_object(std::array{&std::as_const(function)}, target())};
    const runtime::Jit jit(objects);
    for (const test::Fence fence : {test::Fence::before, test::Fence::after})
      check(jit.find(function.name), fence);
  }

  Sizes sizes;
  Function function{"example"};
  Nest nest{function};
  Var i;
  Var j;
  Var k;

 private:
  static const cpu::Target& target() {
    static const cpu::Target host = cpu::find_target();
    return host;
  }

  struct Numbers {
    Numbers(int64_t count, test::Fence fence)
        : memory(count * 4, fence), values(reinterpret_cast<int32_t*>(memory.data()), count) {
      std::minstd_rand random(count);
      for (int32_t& value : values) value = static_cast<int32_t>(random() % 1000) + 1;
    }
    test::FencedMemory memory;
    std::span<int32_t> values;
  };

  void check(cpu::Kernel kernel, test::Fence fence) const {
    const auto [rows, columns, depth] = sizes;
    const Numbers a(rows * depth, fence);
    const Numbers b(depth * columns, fence);
    const Numbers c(rows * columns, fence);
    const Numbers scratch(lay_out_scratch(function).size_bytes / 4, fence);
    std::vector<int32_t> expected(c.values.begin(), c.values.end());
    for (int64_t point = 0; point < rows * columns; ++point) {
      for (int64_t term = 1; term < depth; ++term) {
        expected[point] += 3 * a.values[point / columns * depth + term - 1] *
                           b.values[term * columns + point % columns];
      }
    }
    const std::array<void*, 3> arguments{a.values.data(), b.values.data(), c.values.data()};
    for (int64_t task = function.tasks(); task > 0; --task)
      ASSERT_EQ(kernel(arguments.data(), task - 1, task, scratch.values.data()), 0);
    EXPECT_TRUE(std::ranges::equal(c.values, expected)) << to_text(function);
  }
};

// The statements of y[10i + j] = 0 for 3 rows of 10, after a transformation.
std::string text_after(const std::function<void(Nest&, Var, Var)>& change) {
  Function function{"f"};
  Nest nest{function};
  const Var i = nest.add_loop("i", 3);
  const Var j = nest.add_loop("j", 10);
  nest.finish = {Assign{
      {function.add_buffer({"y", i64, 30}), Index(i) * 10 + j}, Expr::input(0, i64), {Index(0)}}};
  change(nest, i, j);
  function.body = lower(nest);
  verify(function);
  const std::string text = to_text(function);
  return text.substr(text.find("[30]") + 4);
}

std::string text_of_split(int64_t factor, Tail tail) {
  return text_after([&](Nest& nest, Var, Var j) { split(nest, j, factor, tail); });
}

TEST(Split, NeedsNoTailIfTheFactorDivides) {
  for (const Tail tail : {shorten, guard, peel, balance}) {
    EXPECT_EQ(text_of_split(5, tail), R"(
  for i0 < 3
    for jo2 < 2
      for ji3 < 5
        y0[10*i0 + 5*jo2 + ji3] = 0
)");
  }
}

TEST(Split, ShortensTheLastIteration) {
  EXPECT_EQ(text_of_split(4, shorten), R"(
  for i0 < 3
    for jo2 < 3
      for ji3 < min(4, -4*jo2 + 10)
        y0[10*i0 + 4*jo2 + ji3] = 0
)");
}

TEST(Split, GuardsTheExtraPoints) {
  EXPECT_EQ(text_of_split(4, guard), R"(
  for i0 < 3
    for jo2 < 3
      for ji3 < 4
        if -4*jo2 - ji3 + 9 >= 0
          y0[10*i0 + 4*jo2 + ji3] = 0
)");
}

TEST(Split, PeelsTheLastIteration) {
  EXPECT_EQ(text_of_split(4, peel), R"(
  for i0 < 3
    for jo2 < 3
      if -jo2 + 1 >= 0
        for ji3 < 4
          y0[10*i0 + 4*jo2 + ji3] = 0
      else
        for ji3 < 2
          y0[10*i0 + ji3 + 8] = 0
)");
}

TEST(Split, BalancesTheIterations) {
  EXPECT_EQ(text_of_split(4, balance), R"(
  for i0 < 3
    for jo2 < 3
      if -jo2 >= 0
        for ji3 < 4
          y0[10*i0 + 4*jo2 + ji3] = 0
      else
        for ji3 < 3
          y0[10*i0 + 3*jo2 + ji3 + 1] = 0
)");
}

TEST(Split, KeepsTheMeaning) {
  for (const Tail tail : {shorten, guard, peel, balance}) {
    for (const int64_t factor : {1, 4, 16}) {
      Example e;
      for (const Var var : {e.i, e.j, e.k}) split(e.nest, var, factor, tail);
      e.check();
    }
  }
}

TEST(Reorder, MovesTheLoops) {
  EXPECT_EQ(text_after([](Nest& nest, Var i, Var j) { reorder(nest, {j, i}); }), R"(
  for j1 < 10
    for i0 < 3
      y0[10*i0 + j1] = 0
)");
}

TEST(Reorder, KeepsTheMeaningAndSpillsOnlyWhatMustWait) {
  std::vector<Var> order{{0}, {1}, {2}};
  do {
    Example e;
    reorder(e.nest, order);
    e.check();
    EXPECT_EQ(lay_out_scratch(e.function).size_bytes > kAlignmentBytes, order.back() != e.k);
  } while (std::ranges::next_permutation(order).found);
}

TEST(Fuse, LeavesNoDivisionOverADenseArray) {
  EXPECT_EQ(text_after([](Nest& nest, Var i, Var j) { fuse(nest, {i, j}); }), R"(
  for f2 < 30
    y0[f2] = 0
)");
  Example e;
  fuse(e.nest, {e.i, e.j});
  e.check();
}

TEST(Unroll, MarksTheLoop) {
  EXPECT_EQ(text_after([](Nest& nest, Var i, Var) { unroll(nest, i); }), R"(
  unrolled i0 < 3
    for j1 < 10
      y0[10*i0 + j1] = 0
)");
  for (const Var var : {Var{0}, Var{1}, Var{2}}) {
    Example e;
    unroll(e.nest, var);
    e.check();
  }
}

TEST(Spread, GivesEachIterationAnAccumulator) {
  Example e;
  spread(e.nest, split(e.nest, e.k, 3, peel).inner);
  e.check();
  EXPECT_NE(to_text(e.function).find("registers sum3: int32[3]"), std::string::npos);
  EXPECT_NE(to_text(e.function).find("sum3[ki4] += "), std::string::npos);
}

TEST(Vectorize, TakesPointsOrTerms) {
  EXPECT_EQ(text_after([](Nest& nest, Var, Var j) { vectorize(nest, j); }), R"(
  for i0 < 3
    vector j1 < 10
      y0[10*i0 + j1] = 0
)");
  for (const Var var : {Var{0}, Var{1}, Var{2}}) {
    Example e;
    const Var lane = split(e.nest, var, 4, guard).inner;
    std::ranges::stable_partition(e.nest.loops, [&](const auto& loop) { return loop.var != lane; });
    vectorize(e.nest, lane);
    e.check();
  }
}

TEST(Parallelize, MakesTasks) {
  EXPECT_EQ(text_after([](Nest& nest, Var i, Var) { parallelize(nest, i); }), R"(
  parallel i0 < 3
    for j1 < 10
      y0[10*i0 + j1] = 0
)");
  Example e;
  parallelize(e.nest, e.i);
  e.check();
  EXPECT_EQ(e.function.tasks(), e.sizes.rows);
}

TEST(Transforms, ThrowIfIllegal) {
  const std::vector<void (*)(Example&)> changes{
      [](Example& e) { split(e.nest, e.i, 0, peel); },
      [](Example& e) { split(e.nest, Var{99}, 2, peel); },
      [](Example& e) { unroll(e.nest, e.i), split(e.nest, e.i, 2, peel); },
      [](Example& e) { split(e.nest, split(e.nest, e.j, 4, shorten).inner, 3, peel); },
      [](Example& e) { split(e.nest, split(e.nest, e.j, 4, shorten).outer, 2, guard); },
      [](Example& e) { unroll(e.nest, split(e.nest, e.j, 4, shorten).inner); },
      [](Example& e) { reorder(e.nest, {e.i, e.i}); },
      [](Example& e) {
        const auto [outer, inner] = split(e.nest, e.j, 4, shorten);
        reorder(e.nest, {inner, outer});
      },
      [](Example& e) { fuse(e.nest, {e.j, e.i}); },
      [](Example& e) { fuse(e.nest, {e.j, e.k}); },
      [](Example& e) { fuse(e.nest, {e.k, e.i}); },
      [](Example& e) { spread(e.nest, e.j); },
      [](Example& e) { vectorize(e.nest, e.j); },
      [](Example& e) { unroll(e.nest, e.k), vectorize(e.nest, e.k); },
      [](Example& e) { parallelize(e.nest, e.j); },
      [](Example& e) { reorder(e.nest, {e.k, e.i}), parallelize(e.nest, e.k); },
  };
  for (size_t i = 0; i < changes.size(); ++i) {
    Example e;
    EXPECT_THROW((changes[i](e), e.finish()), InternalError) << i;
  }
}

using Change = std::function<void(Nest&)>;

// It may well be illegal. Loops take their kinds late, since that ends their splitting.
Change random_change(std::mt19937_64& random, const Nest& nest, bool is_late) {
  const size_t place = random() % nest.loops.size();
  const Var var = nest.loops[place].var;
  const Var next = nest.loops[(place + 1) % nest.loops.size()].var;
  const Var other = nest.loops[random() % nest.loops.size()].var;
  const Var inner = nest.loops[std::max(place, nest.loops.size() - 1 - random() % 2)].var;
  const auto factor = static_cast<int64_t>(random() % 5 + 1);
  const auto tail = static_cast<Tail>(random() % 4);
  switch (is_late ? 7 + random() % 6 : random() % 7) {
    case 0:
    case 1:
    case 2: return [=](Nest& n) { split(n, var, factor, tail); };
    case 3: return [=](Nest& n) { fuse(n, {var, next}); };
    case 4:
    case 5:
    case 6: return [=](Nest& n) { reorder(n, {other, var}); };
    case 7: return [=](Nest& n) { unroll(n, var); };
    case 8: return [=](Nest& n) { unroll(n, inner); };
    case 9: return [=](Nest& n) { spread(n, inner); };
    case 10:
    case 11: return [](Nest& n) { vectorize(n, n.loops.back().var); };
    default: return [](Nest& n) { parallelize(n, n.loops.front().var); };
  }
}

TEST(Transforms, AnyLegalSequenceKeepsTheMeaning) {
  constexpr size_t kTries = 14;
  size_t taken = 0;
  const uint64_t seeds = test::seed_count(80);
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937_64 random(seed);
    const auto size = [&] { return static_cast<int64_t>(random() % 11 + 1); };
    const Sizes sizes{size(), size(), size()};
    std::vector<Change> changes{[&](Nest& nest) { nest.roll_finish = seed % 3 == 0; }};
    const auto replay = [&] {
      auto e = std::make_unique<Example>(sizes);
      for (const Change& change : changes) change(e->nest);
      e->finish();
      return e;
    };
    std::unique_ptr<Example> last = replay();
    for (size_t i = 0; i < kTries; ++i) {
      changes.push_back(random_change(random, last->nest, i + 5 >= kTries));
      try {
        last = replay();
        ++taken;
      } catch (const InternalError&) {
        changes.pop_back();
      }
    }
    last->check();
  }
  EXPECT_GT(taken, seeds * kTries / 2);
}

}  // namespace
}  // namespace systola::loops
