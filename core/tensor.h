// Dense row-major tensors, and tensors whose values are computed only if someone asks.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/shape.h"

namespace systola {

struct TensorType {
  DType dtype = DType::f32;
  Dims shape;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return element_count(shape); }
  int64_t size_bytes() const;
  // "float32[1x3x224x224]"
  std::string text() const;
  bool operator==(const TensorType&) const = default;
};

// Copies share their elements, so write only to a tensor that you have just made.
class Tensor {
 public:
  Tensor() = default;
  // Filled with zeros.
  Tensor(DType dtype, Dims shape);
  static Tensor uninitialized(DType dtype, Dims shape);
  // Over memory that another has allocated, and that `data` gives back.
  static Tensor over(TensorType type, std::shared_ptr<std::byte> data) {
    Tensor tensor;
    tensor.count_ = type.count();
    tensor.type_ = std::move(type);
    tensor.data_ = std::move(data);
    return tensor;
  }
  static Tensor filled(DType dtype, Dims shape, double value);
  template <class T>
  static Tensor of(Dims shape, const std::vector<T>& values) {
    Tensor tensor(dtype_of<T>(), std::move(shape));
    SYSTOLA_ASSERT(tensor.count() == static_cast<int64_t>(values.size()));
    for (size_t i = 0; i < values.size(); ++i) tensor.values<T>()[i] = values[i];
    return tensor;
  }

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Dims& shape() const { return type_.shape; }
  int rank() const { return type_.rank(); }
  int64_t count() const { return count_; }
  int64_t size_bytes() const { return count_ * systola::size_bytes(dtype()); }

  std::byte* data() { return data_.get(); }
  const std::byte* data() const { return data_.get(); }
  template <class T>
  std::span<T> values() {
    SYSTOLA_ASSERT(dtype() == dtype_of<T>());
    return {reinterpret_cast<T*>(data()), static_cast<size_t>(count_)};
  }
  template <class T>
  std::span<const T> values() const {
    SYSTOLA_ASSERT(dtype() == dtype_of<T>());
    return {reinterpret_cast<const T*>(data()), static_cast<size_t>(count_)};
  }
  // One element of any type, by flat index. Slow.
  double number(int64_t index) const;
  // All elements of any type.
  Dims integers() const;

  Tensor reshaped(Dims shape) const;
  // As `cast_elements`.
  Tensor cast(DType to) const;
  // The elements that `layout` picks, as a dense tensor.
  Tensor view(const Layout& layout) const;
  // The same type and bits.
  bool operator==(const Tensor& other) const;

 private:
  TensorType type_;
  int64_t count_ = 0;
  std::shared_ptr<std::byte> data_;
};

// By name. A program's *settings* are the inputs whose values were compiled into it.
using InputValues = std::map<std::string, Tensor>;

// Weights are lazy all through the compiler, so that a timing-only run never reads, folds or
// packs one. Copies share the value. Safe from any thread.
class LazyTensor {
 public:
  LazyTensor() = default;
  LazyTensor(Tensor value);
  // `compute` runs at most once with success and is then dropped, with all that it holds. It may
  // throw, as when a weight file is absent.
  LazyTensor(TensorType type, std::function<Tensor()> compute);

  const TensorType& type() const;
  const Tensor& get() const;
  // True if it was made from a value. `get` does not change this, so no decision that rests on
  // it can differ between a timing-only run and a full one.
  bool is_ready() const;
  // Equal for copies of one another.
  const void* identity() const { return state_.get(); }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace systola
