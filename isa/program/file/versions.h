// What follows the header of a program file, in each version of the format.
#pragma once

#include <algorithm>
#include <string_view>

#include "core/io/byte_stream.h"
#include "isa/program/program.h"
#include "isa/spec/literals.h"

namespace systola::isa {

Program read_version_1(std::string_view sections);
Program read_version_2(std::string_view contents);
void write_version_2(ByteWriter& out, const Program& program);

inline DType stored_dtype(std::string_view name) {
  const auto dtype = dtype_named(name);
  if (!dtype) refuse("unknown element type {}", excerpt(name));
  return *dtype;
}

inline Dims stored_shape(Dims shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    refuse("a shape has a negative size");
  }
  return shape;
}

}  // namespace systola::isa
