// Constant weights and biases as the array takes them. Everything here is lazy.
#pragma once

#include <optional>

#include "compiler/quantize/constants.h"

namespace systola::quantize {

// Output channels are the last axis.
struct Weights {
  LazyTensor codes;
  LazyTensor scales;  // float32, per output channel
};

// Symmetric int8, per output channel. A channel's scale is widened where its bias, or the sum of
// its products, could otherwise overflow the accumulator.
Weights quantize_weights(const LazyTensor& weights, const std::optional<LazyTensor>& bias,
                         float data_scale);

// What one unit of the accumulator is worth in each channel.
LazyTensor accumulator_scales(const LazyTensor& weight_scales, float data_scale);

// The bias in units of the accumulator. If the model has codes for it, they are converted exactly.
// One that does not fit is refused, naming `where`.
LazyTensor quantize_bias(const LazyTensor& bias, const std::optional<CodedConstant>& coded,
                         const LazyTensor& accumulator_scales, const std::string& where);

}  // namespace systola::quantize
