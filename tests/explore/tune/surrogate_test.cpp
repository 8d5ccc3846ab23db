// The surrogate and the search, on functions whose values are known.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "explore/tune/search.h"

namespace systola::explore {
namespace {

TEST(Forest, LearnsTheInputsThatMatter) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  const auto draw = [&] {
    Example example{std::vector<float>(8)};
    std::ranges::generate(example.inputs, [&] { return uniform(random); });
    example.target = (example.inputs[2] > 0.3 ? 1 : 0) + std::pow(example.inputs[5], 2);
    return example;
  };
  std::vector<Example> examples(1000);
  std::ranges::generate(examples, draw);
  const Forest forest(examples, 1);
  double error = 0;
  for (int i = 0; i < 200; ++i) {
    const Example unseen = draw();
    error += std::abs(forest.predict(unseen.inputs) - unseen.target) / 200;
  }
  EXPECT_LT(error, 0.06);
}

TEST(Forest, PredictsTheMeanOfExamplesThatItCannotTellApart) {
  EXPECT_EQ(Forest().predict(std::vector{1.0F}), 0);
  EXPECT_EQ(Forest(std::vector<Example>(20, {{1}, 3}), 1).predict(std::vector{5.0F}), 3);
}

// Against the textbook's formulas, with the 2 x 2 covariance inverted by hand.
TEST(GaussianProcess, EqualsTheClosedForm) {
  const std::vector<double> at{-1, -1, 1, 1, 0};
  const double spread = std::sqrt(0.8);
  const auto k = [&](size_t i, size_t j) {
    const double r = std::sqrt(3.0) * std::abs(at[i] - at[j]) / spread;
    return (1 + r) * std::exp(-r);
  };
  GaussianProcess process({{-1, 7}, {-1, 7}, {1, 7}, {1, 7}, {0, 7}}, 0.1);
  process.observe(0);
  process.observe(4);
  const std::vector<double> y{2, -1};
  const auto form = [&](double u0, double u1, double v0, double v1) {
    const double c = k(0, 4);
    return (u0 * (1.1 * v0 - c * v1) + u1 * (1.1 * v1 - c * v0)) / (1.21 - c * c);
  };
  const double variance = (2 * 0.25 + form(y[0], y[1], y[0], y[1])) / 4;
  const std::vector<Belief> beliefs = process.beliefs(y, 0.5);
  for (size_t i = 0; i < at.size(); ++i) {
    EXPECT_NEAR(beliefs[i].mean, form(k(i, 0), k(i, 4), y[0], y[1]), 1e-6);
    EXPECT_NEAR(std::pow(beliefs[i].deviation, 2),
                variance * (1 - form(k(i, 0), k(i, 4), k(i, 0), k(i, 4))), 1e-6);
  }
}

TEST(GaussianProcess, ExpectedImprovementIsItsIntegral) {
  double sum = 0;
  for (int step = 0; step < 20000; ++step) {
    const double gain = step * 1e-3;
    const double z = (0.5 - gain - 1) / 2;
    sum += gain * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi) / 2 * 1e-3;
  }
  EXPECT_NEAR(expected_improvement({1, 2}, 0.5), sum, 1e-5);
  EXPECT_EQ(expected_improvement({1, 0}, 3), 2);
}

// Each kernel is a bowl on a grid of 25 x 25, of which the estimate knows nothing.
class Bowls : public Tunable {
 public:
  Bowls(const std::string& name, const std::vector<double>& costs) {
    for (const double cost : costs) {
      tuning::Space space{name + std::to_string(all.size()), "bowl.1"};
      for (int64_t a = 0; a < 25; ++a) {
        for (int64_t b = 0; b < 25; ++b) {
          space.candidates.push_back(
              {{{"a", a}, {"b", b}}, 1, {static_cast<float>(a), static_cast<float>(b)}});
        }
      }
      std::swap(space.candidates[0], space.candidates[12 * 25 + 12]);
      all.push_back({space, 1, cost});
    }
  }

  std::string hardware() const override { return "grid"; }
  std::string unit() const override { return "cycles"; }
  double noise() const override { return 0; }
  const std::vector<TunableKernel>& kernels() const override { return all; }
  std::optional<double> measure(size_t kernel, size_t candidate) override {
    EXPECT_NE(candidate, 0);
    EXPECT_TRUE(measured.emplace(kernel, candidate).second);
    const std::vector<float>& at = all[kernel].space.candidates[candidate].features;
    if (at[0] == 0) return std::nullopt;
    return height(at[0], at[1]) / height(12, 12);
  }
  Confirmed confirm(const std::vector<Finalist>& /*finalists*/, const tuning::Choices& /*earlier*/,
                    const std::function<bool()>& /*keep_going*/) override {
    return {};
  }

  static double height(double a, double b) { return 1 + std::hypot(a - 18, b - 5) / 50; }

  std::vector<TunableKernel> all;
  std::set<std::pair<size_t, size_t>> measured;
};

ScheduleSearch searched(Bowls& bowls, int trials, Strategy strategy, uint64_t seed = 1,
                        const runtime::TuningFile& earlier = {}) {
  ScheduleSearch search(bowls, earlier, strategy, seed);
  for (int i = 0; i < trials && search.make_trial();) ++i;
  return search;
}

// How far above the bowl's bottom the search ends, on average.
double regret(int trials, Strategy strategy, const runtime::TuningFile& earlier = {}) {
  double sum = 0;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    Bowls bowls("new", {1});
    const std::vector<Finalist> best = searched(bowls, trials, strategy, seed, earlier).finalists();
    sum += (best.empty() ? 1 : best[0].ratio) * Bowls::height(12, 12) - 1;
  }
  return sum / 8;
}

TEST(Search, TheSurrogateBeatsRandomSearch) {
  EXPECT_LT(regret(25, Strategy::surrogate), regret(25, Strategy::random) / 3);
}

TEST(Search, TrialsOfOtherKernelsShortenIt) {
  Bowls others("old", {1, 1});
  runtime::TuningFile file;
  searched(others, 300, Strategy::random).record(file);
  EXPECT_LT(regret(3, Strategy::surrogate, file), regret(3, Strategy::surrogate) / 3);
}

TEST(Search, TrialsGoWhereThereIsMostToGain) {
  Bowls bowls("new", {1, 1000, 1000});
  bowls.all[2].least_ratio = 1;
  const ScheduleSearch search = searched(bowls, 20, Strategy::surrogate);
  EXPECT_GE(search.trials(1), 18);
  EXPECT_EQ(search.trials(2), 0);
}

TEST(Search, GoesOnWhereTheFileEnds) {
  for (const Strategy strategy : {Strategy::surrogate, Strategy::estimate, Strategy::random}) {
    Bowls bowls("new", {1});
    runtime::TuningFile file;
    searched(bowls, 5, strategy).record(file);
    searched(bowls, 5, strategy, 1, file).record(file);
    EXPECT_EQ(file.records["grid"]["new0"].trials.size(), 10);
  }
}

TEST(Search, EndsWhenAllHasBeenTried) {
  Bowls bowls("new", {1});
  bowls.all[0].space.candidates.resize(4);
  EXPECT_EQ(searched(bowls, 10, Strategy::random).trials(0), 3);
}

}  // namespace
}  // namespace systola::explore
