// Constant weights and biases as the array takes them. Everything here is lazy.
#pragma once

#include <optional>
#include <string>

#include "compiler/quantize/constants.h"

namespace systola::quantize {

// How far a code can be from its zero point.
constexpr double kLargestCode = 255;

// Output channels are the last axis.
struct Weights {
  LazyTensor codes;
  LazyTensor scales;  // float32, per output channel
};

// What a product adds up in its int32 accumulator.
struct Accumulation {
  int64_t depth = 1;  // terms in each sum
  float data_scale = 1;
  std::optional<LazyTensor> bias;
  std::string where;  // for a refusal
};

// Symmetric int8, per output channel. A channel's scale is widened where its bias, or the sum of
// its products, could otherwise overflow the accumulator.
Weights quantize_weights(const LazyTensor& weights, const Accumulation& sum);

// The model's own codes and scales, but for a channel that could overflow, which is widened
// likewise. The array subtracts `array_zero_point` from every code.
Weights keep_weights(const CodedConstant& coded, int32_t array_zero_point, const Accumulation& sum);

// What one unit of the accumulator is worth in each channel.
LazyTensor accumulator_scales(const LazyTensor& weight_scales, float data_scale);

// The bias in units of the accumulator. If the model has codes for it, they are converted exactly.
// It is refused, naming `where`, if the scales underflow.
LazyTensor quantize_bias(const LazyTensor& bias, const std::optional<CodedConstant>& coded,
                         const LazyTensor& accumulator_scales, const std::string& where);

}  // namespace systola::quantize
