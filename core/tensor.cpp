#include "core/tensor.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <mutex>

#include "core/arithmetic.h"

namespace systola {
namespace {

// Vector code wants whole cache lines. Huge pages save a large tensor most of its page faults and
// TLB misses.
void* allocate(int64_t bytes) {
  constexpr int64_t kLineBytes = 64;
  constexpr int64_t kHugePageBytes = 2 << 20;
  const bool huge = bytes >= 2 * kHugePageBytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePageBytes : kLineBytes, std::max<int64_t>(bytes, 1)) != 0)
    return nullptr;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace

int64_t TensorType::size_bytes() const {
  return checked_mul(count(), systola::size_bytes(dtype));
}

std::string TensorType::text() const {
  return fmt::format("{}[{}]", name_of(dtype), shape.empty() ? "" : shape_text(shape));
}

Tensor::Tensor(DType dtype, Dims shape) : Tensor(uninitialized(dtype, std::move(shape))) {
  std::memset(data(), 0, size_bytes());
}

Tensor Tensor::uninitialized(DType dtype, Dims shape) {
  Tensor tensor;
  tensor.type_ = {dtype, std::move(shape)};
  tensor.count_ = tensor.type_.count();
  SYSTOLA_ASSERT(tensor.count_ >= 0);
  void* memory = allocate(tensor.type_.size_bytes());
  if (memory == nullptr)
    refuse("there is not enough memory for a tensor of {}", tensor.type_.text());
  tensor.data_ = {static_cast<std::byte*>(memory), [](std::byte* data) { std::free(data); }};
  return tensor;
}

Tensor Tensor::filled(DType dtype, Dims shape, double value) {
  const size_t rank = shape.size();
  return of<double>({}, {value}).cast(dtype).view({std::move(shape), Dims(rank, 0), 0});
}

double Tensor::number(int64_t index) const {
  SYSTOLA_ASSERT(index >= 0 && index < count_);
  double value = 0;
  cast_elements(dtype(), data() + index * systola::size_bytes(dtype()), DType::f64, &value, 1);
  return value;
}

Dims Tensor::integers() const {
  Dims values(count_);
  cast_elements(dtype(), data(), DType::i64, values.data(), count_);
  return values;
}

Tensor Tensor::reshaped(Dims shape) const {
  SYSTOLA_ASSERT(element_count(shape) == count_);
  Tensor result = *this;
  result.type_.shape = std::move(shape);
  return result;
}

Tensor Tensor::cast(DType to) const {
  if (to == dtype()) return *this;
  Tensor result = uninitialized(to, shape());
  cast_elements(dtype(), data(), to, result.data(), count_);
  return result;
}

Tensor Tensor::view(const Layout& layout) const {
  if (layout.is_dense() && element_count(layout.shape) == count_) return reshaped(layout.shape);
  Tensor result = uninitialized(dtype(), layout.shape);
  copy_elements(data(), layout, result.data(), Layout::dense(layout.shape),
                systola::size_bytes(dtype()));
  return result;
}

bool Tensor::operator==(const Tensor& other) const {
  return type_ == other.type_ && count_ == other.count_ &&
         (count_ == 0 || std::memcmp(data(), other.data(), size_bytes()) == 0);
}

struct LazyTensor::State {
  TensorType type;
  bool ready = false;
  std::mutex mutex;
  std::function<Tensor()> compute;
  Tensor value;
};

LazyTensor::LazyTensor(Tensor value) : state_(std::make_shared<State>()) {
  state_->type = value.type();
  state_->ready = true;
  state_->value = std::move(value);
}

LazyTensor::LazyTensor(TensorType type, std::function<Tensor()> compute)
    : state_(std::make_shared<State>()) {
  state_->type = std::move(type);
  state_->compute = std::move(compute);
}

const TensorType& LazyTensor::type() const {
  return state_->type;
}

bool LazyTensor::is_ready() const {
  return state_->ready;
}

const Tensor& LazyTensor::get() const {
  const std::lock_guard lock(state_->mutex);
  if (state_->compute) {
    state_->value = state_->compute();
    SYSTOLA_ASSERT(state_->value.type() == state_->type);
    state_->compute = nullptr;
  }
  return state_->value;
}

}  // namespace systola
