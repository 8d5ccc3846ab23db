#include "core/dtype.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace systola {
namespace {

constexpr std::array<std::string_view, 12> kNames = {"float32", "float16", "float64", "int8",
                                                     "uint8",   "int16",   "uint16",  "int32",
                                                     "uint32",  "int64",   "uint64",  "bool"};

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, To>) {
    return value;
  } else if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(value);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
  }
}

}  // namespace

int64_t size_bytes(DType type) {
  return dispatch(type, [](auto element) { return static_cast<int64_t>(sizeof(element)); });
}

bool is_float(DType type) {
  return type == DType::f32 || type == DType::f16 || type == DType::f64;
}

bool is_byte(DType type) {
  return type == DType::i8 || type == DType::u8;
}

std::string_view name_of(DType type) {
  return kNames.at(static_cast<size_t>(type));
}

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

Half::Half(float value) {
  const auto single = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = single & 0x7fffffff;
  uint32_t half = 0;
  if (magnitude > 0x7f800000) {
    half = 0x7e00;
  } else if (magnitude >= 0x477ff000) {  // 65520 and up round to infinity
    half = 0x7c00;
  } else if (magnitude < 0x38800000) {  // below 2^-14 the step is 2^-24, as it is just above 0.5
    half = std::bit_cast<uint32_t>(std::fabs(value) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  } else {
    const uint32_t rebiased = magnitude - (112U << 23);
    half = (rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13;
  }
  bits = static_cast<uint16_t>(half | ((single >> 16) & 0x8000));
}

Half::operator float() const {
  const uint32_t magnitude = bits & 0x7fffU;
  uint32_t single = (magnitude << 13) + (112U << 23);
  if (magnitude >= 0x7c00) single |= 0x7f800000;
  if (magnitude < 0x400) single = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(single | ((bits & 0x8000U) << 16));
}

void cast_elements(DType from, const void* source, DType to, void* target, int64_t count) {
  dispatch(from, [&]<class From>(From) {
    dispatch(to, [&]<class To>(To) {
      const auto* in = static_cast<const From*>(source);
      auto* out = static_cast<To*>(target);
      for (int64_t i = 0; i < count; ++i) out[i] = convert<To>(in[i]);
    });
  });
}

}  // namespace systola
