// How 8-bit codes stand for real values.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/tensor.h"

namespace systola::quantize {

// Of finite values. They always hold zero, so that padding is exact.
struct Bounds {
  float low = 0;
  float high = 0;

  void include(const Bounds& other);
  void include(const Tensor& values);
  float magnitude() const;
};

// What calibration saw of a tensor.
struct Range : Bounds {
  std::optional<Bounds> clipped;  // without the rare values that cost more to keep than to clip
  std::vector<Bounds> channels;   // along the last axis, if known

  Bounds to_encode() const { return clipped.value_or(*this); }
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

  static Encoding covering(const Bounds& range, int chosen_for);
  // With a zero point that is the same whatever the range.
  static Encoding centred(const Bounds& range, int chosen_for);
  // The nearest code.
  double encode(double value) const;
  bool operator==(const Encoding&) const = default;
};

}  // namespace systola::quantize
