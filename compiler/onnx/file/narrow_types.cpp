#include "compiler/onnx/file/narrow_types.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"

namespace systola::onnx_import {
namespace {

using enum NarrowType::Special;

constexpr auto kNarrowTypes = std::to_array<NarrowType>({
    {16, 16, DType::f32, 7, 127, ieee},
    {17, 8, DType::f32, 3, 7, nan_at_top},
    {18, 8, DType::f32, 3, 8, nan_for_minus_zero},
    {19, 8, DType::f32, 2, 15, ieee},
    {20, 8, DType::f32, 2, 16, nan_for_minus_zero},
    {21, 4, DType::u8},
    {22, 4, DType::i8},
    {23, 4, DType::f32, 1, 1},
    {24, 8, DType::f32, 0, 127, nan_at_top},  // powers of two, without a sign or a zero
    {25, 2, DType::u8},
    {26, 2, DType::i8},
});

}  // namespace

const NarrowType* narrow_type(int64_t onnx_type) {
  const auto* found = std::ranges::find(kNarrowTypes, onnx_type, &NarrowType::onnx_type);
  return found == kNarrowTypes.end() ? nullptr : found;
}

TensorType NarrowType::stored(const Dims& shape) const {
  if (bits >= 8) return {bits == 8 ? DType::u8 : DType::u16, shape};
  return {DType::u8, {ceil_div(element_count(shape), 8 / bits)}};
}

double NarrowType::value_of(uint32_t code) const {
  const int sign = 1 << (bits - 1);
  const auto number = static_cast<int>(code);
  if (held != DType::f32) return held == DType::u8 ? number : (number ^ sign) - sign;
  if (mantissa_bits == 0) return number == 2 * sign - 1 ? NAN : std::ldexp(1, number - bias);
  const int size = number % sign;
  const int one = 1 << mantissa_bits;
  double value = std::ldexp(size < one ? size : one + size % one,
                            std::max(size / one, 1) - bias - mantissa_bits);
  if (special == ieee && size >= sign - one) value = size == sign - one ? INFINITY : NAN;
  if ((special == nan_at_top && size == sign - 1) ||
      (special == nan_for_minus_zero && number == sign))
    return NAN;
  return number >= sign ? -value : value;
}

double NarrowType::largest() const {
  const bool is_unsigned = held == DType::u8 || (held == DType::f32 && mantissa_bits == 0);
  uint32_t code = (1U << (is_unsigned ? bits : bits - 1)) - 1;
  while (!std::isfinite(value_of(code))) --code;
  return value_of(code);
}

double NarrowType::lowest() const {
  if (held == DType::i8) return -largest() - 1;
  return held == DType::u8 || mantissa_bits == 0 ? value_of(0) : -largest();
}

Tensor NarrowType::decoded(const Tensor& data, const Dims& shape) const {
  Tensor elements = Tensor::uninitialized(held, shape);
  if (bits == 16) {
    std::ranges::transform(data.values<uint16_t>(), elements.values<float>().begin(),
                           [](uint32_t code) { return std::bit_cast<float>(code << 16U); });
    return elements;
  }
  dispatch(held, [&]<class T>(T) {
    std::vector<T> table;
    for (uint32_t code = 0; code < 1U << bits; ++code)
      table.push_back(static_cast<T>(static_cast<float>(value_of(code))));
    const std::span<const uint8_t> bytes = data.values<uint8_t>();
    for (int64_t bit = 0; T & element : elements.values<T>()) {
      element = table[bytes[bit / 8] >> bit % 8 & (table.size() - 1)];
      bit += bits;
    }
  });
  return elements;
}

}  // namespace systola::onnx_import
