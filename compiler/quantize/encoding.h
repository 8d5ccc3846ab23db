// How 8-bit codes stand for real values.
#pragma once

#include <cstdint>
#include <limits>

#include "core/tensor.h"

namespace systola::quantize {

// Of finite values. It always holds zero, so that padding is exact.
struct Range {
  float low = 0;
  float high = 0;

  void include(const Range& other);
  void include(const Tensor& values);
  float magnitude() const;
};

// value = (code - zero_point) * scale
struct Encoding {
  static constexpr int kFromModel = -1;

  DType dtype = DType::u8;
  float scale = 1;
  int32_t zero_point = 0;
  // Calibrated encodings are equal only if they were chosen as one. Were equal numbers enough, a
  // program's shape, and so its cycles, would depend on the calibration data.
  int chosen_for = kFromModel;

  static Encoding covering(const Range& range, int chosen_for);
  // The nearest code.
  double encode(double value) const;
  bool operator==(const Encoding&) const = default;
};

}  // namespace systola::quantize
