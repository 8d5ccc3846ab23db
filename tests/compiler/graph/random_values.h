// Seeded choices and tensors for tests of the graph and its passes.
#pragma once

#include <algorithm>
#include <numeric>
#include <random>

#include "core/tensor.h"

namespace systola::test {

class Random {
 public:
  explicit Random(unsigned seed = 1) : engine_(seed) {}

  // Both ends included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  bool one_in(int n) { return between(1, n) == 1; }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }

  Dims shape(int64_t rank, int64_t low, int64_t high) {
    Dims dims(rank);
    for (int64_t& size : dims) size = between(low, high);
    return dims;
  }

  Dims permutation(int rank) {
    Dims order(rank);
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < rank; ++i) std::swap(order[i], order[between(0, i)]);
    return order;
  }

  // Whole multiples of `unit`, on which float arithmetic is exact for a while.
  Tensor tensor(DType dtype, const Dims& shape, int64_t low, int64_t high, double unit = 1) {
    Tensor values(DType::f64, shape);
    for (double& value : values.values<double>()) {
      value = static_cast<double>(between(low, high)) * unit;
    }
    return values.cast(dtype);
  }

  Tensor floats(const Dims& shape) { return tensor(DType::f32, shape, -16, 16, 1.0 / 8); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace systola::test
