// Element types, and the C++ type that stores each.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "core/error.h"

namespace systola {

enum class DType : uint8_t { f32, f16, f64, i8, u8, i16, u16, i32, u32, i64, u64, boolean };

int64_t size_bytes(DType type);
bool is_float(DType type);
bool is_byte(DType type);  // int8 or uint8
// NumPy's names: "float32", "uint8", "bool".
std::string_view name_of(DType type);
std::optional<DType> dtype_named(std::string_view name);

// IEEE binary16, for storage. Conversion from float rounds to nearest even.
struct Half {
  uint16_t bits = 0;

  Half() = default;
  explicit Half(float value);
  explicit operator float() const;
};

// Calls `f(T{})` with the C++ type that stores `type`.
template <class F>
decltype(auto) dispatch(DType type, F&& f) {
  switch (type) {
    case DType::f32: return f(float{});
    case DType::f16: return f(Half{});
    case DType::f64: return f(double{});
    case DType::i8: return f(int8_t{});
    case DType::u8: return f(uint8_t{});
    case DType::i16: return f(int16_t{});
    case DType::u16: return f(uint16_t{});
    case DType::i32: return f(int32_t{});
    case DType::u32: return f(uint32_t{});
    case DType::i64: return f(int64_t{});
    case DType::u64: return f(uint64_t{});
    case DType::boolean: return f(bool{});
  }
  fail_assertion("a known element type", __FILE__, __LINE__);
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::f32;
  if constexpr (std::is_same_v<T, Half>) return DType::f16;
  if constexpr (std::is_same_v<T, double>) return DType::f64;
  if constexpr (std::is_same_v<T, int8_t>) return DType::i8;
  if constexpr (std::is_same_v<T, uint8_t>) return DType::u8;
  if constexpr (std::is_same_v<T, int16_t>) return DType::i16;
  if constexpr (std::is_same_v<T, uint16_t>) return DType::u16;
  if constexpr (std::is_same_v<T, int32_t>) return DType::i32;
  if constexpr (std::is_same_v<T, uint32_t>) return DType::u32;
  if constexpr (std::is_same_v<T, int64_t>) return DType::i64;
  if constexpr (std::is_same_v<T, uint64_t>) return DType::u64;
  return DType::boolean;
}

// Converts `count` elements. Floats truncate towards zero and saturate on their way to an integer
// (NaN gives 0), integers wrap, and anything but zero is true.
void cast_elements(DType from, const void* source, DType to, void* target, int64_t count);

}  // namespace systola
