// Generators, on a decoder of one layer that is built here.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/api_models.h"

namespace systola::testing {
namespace {

constexpr int64_t kWords = 12;
constexpr int64_t kHeadSize = 8;

// Its attention weighs all earlier tokens alike and is scaled away, so the scores after token t are
// row t of the table, whose largest entry is at t + 1.
Model counting_decoder() {
  std::vector<float> table(kWords * kWords);
  for (int64_t t = 0; t < kWords; ++t) table[t * kWords + (t + 1) % kWords] = 4;
  return ModelBuilder(23)
      .input("ids", ElementType::int64, {1, -1})
      .input("old_keys", ElementType::float32, {1, 1, -1, kHeadSize})
      .input("old_values", ElementType::float32, {1, 1, -1, kHeadSize})
      .constant("table", Tensor({kWords, kWords}, table))
      .constant("in", small_numbers({kWords, kHeadSize}, 1))
      .constant("out", Tensor({kHeadSize, kWords}, std::vector<float>(kHeadSize * kWords, 0.01F)))
      .node({"Gather", {"table", "ids"}, {"rows"}})
      .node({"MatMul", {"rows", "in"}, {"x"}})
      .node(
          {"Attention",
           {"x", "x", "x", "", "old_keys", "old_values"},
           {"mixed", "keys", "values"},
           {{"is_causal", int64_t{1}}, {"q_num_heads", int64_t{1}}, {"kv_num_heads", int64_t{1}}}})
      .node({"MatMul", {"mixed", "out"}, {"shift"}})
      .node({"Add", {"rows", "shift"}, {"scores"}})
      .output("scores")
      .output("keys")
      .output("values")
      .build();
}

TEST(Generator, StreamsAndStopsOnEveryDevice) {
  for (const char* device : {"cpu", "reference", "systemc", "ptx-sim"}) {
    Tokens streamed;
    const Generator generator(counting_decoder(), {.device = device, .on_warning = [](auto&) {}});
    const Generation made = generator.generate(
        {9, 3},
        {.tokens = 8, .stop_tokens = {7}, .on_token = [&](int64_t t) { streamed.push_back(t); }});
    EXPECT_EQ(made.tokens, (Tokens{4, 5, 6, 7})) << device;
    EXPECT_EQ(streamed, made.tokens);
    EXPECT_EQ(made.token_cycles.size(), device == std::string("systemc") ? 3 : 0);
  }
}

TEST(Generator, RunsItsProgramAndRefusesWhatDoesNotFit) {
  const SessionOptions options{.context = 10,
                               .calibration_tokens = {{0, 1, 2, 3, 4, 5}, {6, 7, 8, 9, 10, 11}}};
  const Generator stored(Model::from_bytes(compile_program(counting_decoder(), options)));
  const Generation made = stored.generate({1, 2, 3}, {.tokens = 4});
  EXPECT_EQ(made.tokens, (Tokens{4, 5, 6, 7}));
  EXPECT_EQ(made.token_cycles,
            Generator(counting_decoder(), options).generate({1, 2, 3}, {.tokens = 4}).token_cycles);
  EXPECT_NEAR(stored.score({{1, 2, 3, 4}}).perplexity.value(), 1 + 11 * std::exp(-4), 0.01);
  EXPECT_THROW(stored.generate({1, 2, 3}, {.tokens = 9}), InputError);
  EXPECT_THROW(stored.generate({kWords}, {.tokens = 1}), InputError);
  EXPECT_THROW(
      stored.generate({1}, {.tokens = 2, .on_token = [&](int64_t) { stored.score({{1, 2}}); }}),
      InputError);
  EXPECT_THROW(Session(counting_decoder(), options), InputError);
}

}  // namespace
}  // namespace systola::testing
