// Small models and their results by plain loops, for the tests that see only the public API.
#pragma once

#include <systola/systola.h>

#include <algorithm>
#include <random>

namespace systola::testing {

inline std::vector<float> floats(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

// Whole numbers from -2 to 2, whose sums are exact in any order.
inline Tensor small_numbers(const Shape& shape, unsigned seed) {
  std::minstd_rand random(seed + 1);
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 5) - 2;
  return {shape, values};
}

inline std::vector<float> product(const std::vector<float>& x, const Tensor& weights) {
  const int64_t depth = weights.shape()[0];
  const int64_t columns = weights.shape()[1];
  const std::span<const float> w = weights.values<float>();
  std::vector<float> y(x.size() / depth * columns);
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    for (int64_t k = 0; k < depth; ++k) {
      y[i] += x[i / columns * depth + k] * w[k * columns + i % columns];
    }
  }
  return y;
}

// x [rows, 24] -> "first" -> Relu -> hidden [rows, 32] -> "second" -> y [rows, 8]
struct TwoLayers {
  Tensor first = small_numbers({24, 32}, 100);
  Tensor second = small_numbers({32, 8}, 101);

  Model model(int64_t rows) const {
    return ModelBuilder(21)
        .input("x", ElementType::float32, {rows, 24})
        .constant("w1", first)
        .constant("w2", second)
        .node({.op = "MatMul", .inputs = {"x", "w1"}, .outputs = {"sums"}, .name = "first"})
        .node({"Relu", {"sums"}, {"hidden"}})
        .node({.op = "MatMul", .inputs = {"hidden", "w2"}, .outputs = {"y"}, .name = "second"})
        .output("y")
        .build();
  }
  static Tensor input(int64_t rows, unsigned seed = 0) { return small_numbers({rows, 24}, seed); }
  std::vector<float> hidden(const Tensor& x) const {
    std::vector<float> values = product(floats(x), first);
    for (float& value : values) value = std::max(value, 0.0F);
    return values;
  }
  std::vector<float> output(const Tensor& x) const { return product(hidden(x), second); }
};

}  // namespace systola::testing
