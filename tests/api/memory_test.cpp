// A session that has outlived its model holds one copy of the weights.
#include <gtest/gtest.h>

#include "tests/support/api_models.h"
#include "tests/support/resident_memory.h"

namespace systola::testing {
namespace {

constexpr int64_t kWidth = 512;

Model chain(int layers) {
  ModelBuilder builder(21);
  builder.input("t0", ElementType::float32, {1, kWidth});
  for (int i = 0; i < layers; ++i) {
    const std::string number = std::to_string(i);
    builder.constant("w" + number, small_numbers({kWidth, kWidth}, i))
        .node({"Gemm", {"t" + number, "w" + number}, {"s" + number}, {{"transB", 1}}})
        .node({"Tanh", {"s" + number}, {"t" + std::to_string(i + 1)}});
  }
  return builder.output("t" + std::to_string(layers)).build();
}

struct Holding {
  const char* device;
  int bytes_per_weight;
};

class Memory : public ::testing::TestWithParam<Holding> {};

TEST_P(Memory, DroppingTheModelLeavesOneCopyOfTheWeights) {
  constexpr int kLayers = 32;
  constexpr double kWeights = kLayers * kWidth * kWidth;
  const Inputs inputs{{"t0", small_numbers({1, kWidth}, 0)}};
  SessionOptions options{.device = GetParam().device};
  if (GetParam().bytes_per_weight == 1) options.calibration = {inputs};
  // What the first session of a process sets up is no part of the weights.
  Session(chain(1), options).run(inputs);

  const double before = resident_bytes();
  std::optional<Model> model = chain(kLayers);
  const Session session(*model, options);
  const std::vector<float> expected = floats(session.run(inputs).outputs.at(0));
  EXPECT_GT(resident_bytes() - before, 0.9 * kWeights * 4);
  model.reset();
  const double copies = (resident_bytes() - before) / (kWeights * GetParam().bytes_per_weight);
  EXPECT_GT(copies, 0.8);
  EXPECT_LT(copies, 1.4);
  EXPECT_EQ(floats(session.run(inputs).outputs.at(0)), expected);
}

INSTANTIATE_TEST_SUITE_P(Devices, Memory,
                         ::testing::Values(Holding{"cpu", 4}, Holding{"reference", 4},
                                           Holding{"functional", 1}),
                         [](const auto& test) { return test.param.device; });

}  // namespace
}  // namespace systola::testing
