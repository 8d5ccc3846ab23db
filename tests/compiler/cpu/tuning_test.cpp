// No schedule that a tuner or a file can choose changes a bit.
#include <gmock/gmock.h>

#include "compiler/cpu/survey.h"
#include "compiler/loops/printer.h"
#include "runtime/cpu/executor.h"
#include "tests/compiler/cpu/support.h"
#include "tests/support/random_graphs.h"
#include "tests/support/seeds.h"

namespace systola::cpu {
namespace {

using runtime::CpuExecutor;
using namespace test;
using enum DType;

// The families' own numbers have sums that are exact in any order.
void roughen(std::vector<Tensor>& inputs, GraphMaker& random) {
  for (Tensor& input : inputs) {
    if (input.dtype() != f32) continue;
    for (float& value : input.values<float>()) value += random.between(1, 9999) / 70001.0F;
  }
}

std::map<std::string, LoneProduct> products_of(const graph::Graph& graph,
                                               const CompileOptions& options) {
  std::map<std::string, LoneProduct> products;
  find_products(graph, options, products);
  return products;
}

// Gives what came of the choice.
tuning::Outcome check_bits(const GraphCase& c, CompileOptions options, const std::string& key,
                           const tuning::Knobs& knobs, const std::vector<Tensor>& expected) {
  SCOPED_TRACE(key + " with " + testing::PrintToString(knobs));
  tuning::Outcome outcome = tuning::Outcome::untuned;
  options.guide = {{{key, knobs}}, [&](const tuning::Use& use) { outcome = use.outcome; }};
  const Program program = compile(c.graph, options);
  EXPECT_TRUE(CpuExecutor(program, {.threads = 3}).run(c.inputs) == expected);
  EXPECT_TRUE(run_fenced(c, options, program, Fence::after) == expected);
  EXPECT_EQ(launch_keys(c.graph, options).size(), program.plan.launches.size());
  return outcome;
}

// A schedule as a person might write it, which no search would offer.
tuning::Knobs edited(const GraphCase& c, CompileOptions options, const tuning::Space& space,
                     GraphMaker& random) {
  tuning::Knobs knobs = space.candidates.front().knobs;
  for (auto& [name, value] : knobs) {
    const int64_t before = std::exchange(value, random.between(0, random.pick({1, 5, 13, 90})));
    options.guide = {{{space.key, knobs}}, [&](const tuning::Use& use) {
                       if (use.outcome == tuning::Outcome::unfit) knobs[name] = before;
                     }};
    launch_keys(c.graph, options);
  }
  return knobs;
}

class RandomSchedules : public testing::TestWithParam<GraphFamily> {};

TEST_P(RandomSchedules, ChangeNoBit) {
  int products = 0;
  for (uint64_t seed = 0; seed < seed_count(6); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    GraphMaker random(seed);
    GraphCase c = GetParam()(seed);
    roughen(c.inputs, random);
    const CompileOptions options = options_for(seed);
    const std::vector<Tensor> expected = CpuExecutor(compile(c.graph, options)).run(c.inputs);
    for (const auto& [key, product] : products_of(c.graph, options)) {
      const std::vector<tuning::Candidate>& candidates = product.space.candidates;
      tuning::Knobs offered = candidates[random.between(0, std::ssize(candidates) - 1)].knobs;
      offered.erase("winograd");
      if (candidates.back().knobs.contains("dot"))
        check_bits(c, options, key, candidates.back().knobs, expected);
      for (const tuning::Knobs& knobs : {offered, edited(c, options, product.space, random)})
        EXPECT_EQ(check_bits(c, options, key, knobs, expected), tuning::Outcome::tuned);
      ++products;
    }
  }
  EXPECT_GT(products, 0);
}

TEST_P(RandomSchedules, BeginWithTheDefaultAndSuitTheLoneProduct) {
  for (uint64_t seed = 0; seed < seed_count(12); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const GraphCase c = GetParam()(seed);
    const auto loop_ir = [&](tuning::Choices choices) {
      CompileOptions options = options_for(seed);
      options.guide.choices = std::move(choices);
      Schedules schedules(options);
      return loops::to_text(loops::lower_graph(c.graph, schedules).functions);
    };
    for (const auto& [key, product] : products_of(c.graph, options_for(seed))) {
      const std::vector<tuning::Candidate>& candidates = product.space.candidates;
      EXPECT_EQ(loop_ir({{key, candidates.front().knobs}}), loop_ir({}));
      for (const tuning::Candidate& candidate : candidates) {
        ASSERT_GT(candidate.estimate, 0);
        ASSERT_EQ(candidate.features.size(), candidates.front().features.size());
        ASSERT_TRUE(
            std::ranges::all_of(candidate.features, [](float x) { return std::isfinite(x); }));
      }
      graph::verify(product.graph);
      EXPECT_THAT(products_of(product.graph, options_for(seed)),
                  testing::ElementsAre(testing::Key(key)));
    }
  }
}

// The first four families are the products.
INSTANTIATE_TEST_SUITE_P(Cpu, RandomSchedules,
                         testing::ValuesIn(kGraphFamilies.begin(), kGraphFamilies.begin() + 4),
                         testing::PrintToStringParamName());

TEST(CpuTuning, ADepthwiseTileOfManyChannelsHasTwoPixels) {
  GraphMaker m(1);
  const graph::NodeId x = m.given(m.numbers(f32, {1, 4, 5, 500}));
  const graph::NodeId w = m.constant(m.numbers(f32, {3, 3, 1, 500}));
  const graph::WindowAxis window{3, 1, 1, 1};
  const GraphCase c = m.done({m.conv(x, w, {}, {{}, {window, window}, 500}, {4, 5})});
  const CompileOptions options{find_target()};
  EXPECT_EQ(products_of(c.graph, options).begin()->second.space.candidates[0].knobs.at("pixels"),
            2);
  EXPECT_TRUE(
      agrees_with_reference(c, run_fenced(c, options, compile(c.graph, options), Fence::after)));
}

GraphCase two_layers(int64_t columns) {
  GraphMaker m(1);
  const graph::NodeId x = m.given(m.numbers(f32, {20, 48}));
  const graph::NodeId y = m.matmul(x, m.constant(m.numbers(f32, {48, 48})));
  return m.done({m.matmul(y, m.constant(m.numbers(f32, {48, columns})))});
}

TEST(CpuTuning, EqualProductsShareAKey) {
  const auto equal = products_of(two_layers(48).graph, {find_target()});
  ASSERT_EQ(equal.size(), 1);
  EXPECT_EQ(equal.begin()->second.count, 2);
  EXPECT_EQ(products_of(two_layers(47).graph, {find_target()}).size(), 2);
  EXPECT_FALSE(
      products_of(two_layers(48).graph, {find_target(), true}).contains(equal.begin()->first));
}

TEST(CpuTuning, AScheduleThatDoesNotFitGivesWayToTheDefault) {
  const GraphCase c = two_layers(48);
  CompileOptions options{find_target()};
  const tuning::Space space = products_of(c.graph, options).begin()->second.space;
  const Program usual = compile(c.graph, options);
  const auto with = [&](const char* name, int64_t value) {
    tuning::Knobs knobs = space.candidates.front().knobs;
    knobs[name] = value;
    return knobs;
  };
  for (const tuning::Knobs& knobs :
       {with("winograd", 3), with("rows", 0), with("vectors", -1), with("block_depth", INT64_MAX),
        with("prefetch", 2), with("colour", 1)}) {
    options.guide = {{{space.key, knobs}}, [](const tuning::Use& use) {
                       EXPECT_EQ(use.outcome, tuning::Outcome::unfit);
                     }};
    EXPECT_EQ(compile(c.graph, options).objects, usual.objects);
  }
  options.guide = {{{space.key, with("rows", 2)}}};
  EXPECT_NE(compile(c.graph, options).objects, usual.objects);
}

}  // namespace
}  // namespace systola::cpu
