#include "runtime/driver.h"

#include <array>
#include <cmath>

#include "core/lanes.h"

namespace systola::runtime {
namespace {

Tensor quantized(const isa::Binding& binding, const Tensor& value) {
  Tensor lanes = Tensor::uninitialized(DType::f32, value.shape());
  float* data = lanes.values<float>().data();
  to_lanes(DType::f32, narrowed(value, DType::f32, binding.name).data(), 0, data, lanes.count());
  LaneEvaluator(Expr::input(0) * Expr::constant(*binding.factor))
      .run(std::array<const float*, 1>{data}, data, lanes.count());
  Tensor codes = Tensor::uninitialized(binding.stored_type, value.shape());
  from_lanes(data, codes.dtype(), binding.zero_point, codes.data(), codes.count());
  return codes;
}

Layout layout_of(const isa::Binding& binding) {
  return {binding.type.shape, binding.strides, 0};
}

}  // namespace

Tensor narrowed(const Tensor& value, DType stored_type, const std::string& input_name) {
  Tensor stored = value.cast(stored_type);
  if (value.dtype() == stored_type || (is_float(value.dtype()) && value.dtype() != DType::f64))
    return stored;
  for (int64_t i = 0; i < value.count(); ++i) {
    const bool lost = is_float(value.dtype())
                          ? std::isinf(stored.number(i)) && !std::isinf(value.number(i))
                          : stored.number(i) != value.number(i);
    if (lost) {
      refuse("input '{}' holds {}, which does not fit the NPU's {}", input_name, value.number(i),
             name_of(stored_type));
    }
  }
  return stored;
}

void write_input(const isa::Binding& binding, const Tensor& value, std::span<std::byte> dram) {
  SYSTOLA_ASSERT(value.type() == binding.type);
  const Tensor stored = binding.factor ? quantized(binding, value)
                                       : narrowed(value, binding.stored_type, binding.name);
  copy_elements(stored.data(), Layout::dense(stored.shape()), dram.data() + binding.address,
                layout_of(binding), size_bytes(stored.dtype()));
}

Tensor read_output(const isa::Binding& binding, std::span<const std::byte> dram) {
  // Any byte may stand in DRAM, but only 0 and 1 in a bool.
  const DType type = binding.stored_type == DType::boolean ? DType::u8 : binding.stored_type;
  Tensor stored = Tensor::uninitialized(type, binding.type.shape);
  copy_elements(dram.data() + binding.address, layout_of(binding), stored.data(),
                Layout::dense(stored.shape()), size_bytes(type));
  return stored.cast(binding.type.dtype);
}

}  // namespace systola::runtime
