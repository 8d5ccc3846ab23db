// ONNX's element types that the graph holds in a wider one: bfloat16, and those of 8 bits or fewer.
#pragma once

#include "core/tensor.h"

namespace systola::onnx_import {

struct NarrowType {
  // What a float does with its highest codes.
  enum class Special : uint8_t { none, ieee, nan_at_top, nan_for_minus_zero };

  int64_t onnx_type = 0;
  int bits = 0;
  DType held = DType::f32;  // which has all its values
  int mantissa_bits = 0;    // these three of a float
  int bias = 0;
  Special special = Special::none;

  // Of the bytes that a file has for such a tensor. Several elements share one from its low bits
  // up.
  TensorType stored(const Dims& shape) const;
  Tensor decoded(const Tensor& data, const Dims& shape) const;
  double value_of(uint32_t code) const;
  // Its finite extremes.
  double lowest() const;
  double largest() const;
};

// Null for any other type.
const NarrowType* narrow_type(int64_t onnx_type);

}  // namespace systola::onnx_import
