#include "compiler/quantize/weights.h"

#include <algorithm>
#include <cmath>

namespace systola::quantize {
namespace {

// Half of int32 for the bias, and half for the products.
constexpr double kAccumulatorShare = 0x1p30 - 0x1p20;
constexpr double kSmallestScale = 0x1p-50;

Tensor weight_scales(const Tensor& weights, const std::optional<LazyTensor>& bias,
                     float data_scale) {
  const int64_t channels = weights.shape().back();
  std::vector<float> largest(channels);
  std::vector<float> total(channels);
  const float* row = weights.values<float>().data();
  for (int64_t done = 0; done < weights.count(); done += channels, row += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      largest[c] = std::max(largest[c], std::fabs(row[c]));
      total[c] += std::fabs(row[c]);
    }
  }
  Tensor scales(DType::f32, {channels});
  for (int64_t c = 0; c < channels; ++c) {
    // Rounding can at most double a weight, and a data code is at most 255 from its zero point.
    const double for_products = 2.0 * total[c] * 255 / kAccumulatorShare;
    const double for_bias =
        bias ? std::fabs(bias->get().number(c)) / data_scale / kAccumulatorShare : 0;
    if (!std::isfinite(for_products + for_bias)) {
      refuse("a weight or bias of output channel {} is infinite or not a number", c);
    }
    scales.values<float>()[c] =
        static_cast<float>(std::max({largest[c] / 127.0, for_products, for_bias, kSmallestScale}));
  }
  return scales;
}

Tensor weight_codes(const Tensor& weights, std::span<const float> scales) {
  // Adding this and taking it away again rounds to even, in a loop that vectorises.
  constexpr float kRounder = 0x1.8p23F;
  Tensor codes = Tensor::uninitialized(DType::i8, weights.shape());
  const float* source = weights.values<float>().data();
  int8_t* target = codes.values<int8_t>().data();
  const int64_t channels = std::ssize(scales);
  for (int64_t done = 0; done < weights.count(); done += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      target[done + c] = static_cast<int8_t>((source[done + c] / scales[c] + kRounder) - kRounder);
    }
  }
  return codes;
}

}  // namespace

Weights quantize_weights(const LazyTensor& weights, const std::optional<LazyTensor>& bias,
                         float data_scale) {
  const LazyTensor floats = lazy_cast(weights, DType::f32);
  const Dims& shape = weights.type().shape;
  const LazyTensor scales({DType::f32, {shape.back()}},
                          [=] { return weight_scales(floats.get(), bias, data_scale); });
  const LazyTensor codes({DType::i8, shape},
                         [=] { return weight_codes(floats.get(), scales.get().values<float>()); });
  return {codes, scales};
}

LazyTensor accumulator_scales(const LazyTensor& weight_scales, float data_scale) {
  return {weight_scales.type(), [=] {
            Tensor scales(DType::f32, weight_scales.type().shape);
            std::ranges::transform(weight_scales.get().values<float>(),
                                   scales.values<float>().begin(),
                                   [=](float scale) { return scale * data_scale; });
            return scales;
          }};
}

LazyTensor quantize_bias(const LazyTensor& bias, const std::optional<CodedConstant>& coded,
                         const LazyTensor& accumulator_scales, const std::string& where) {
  const auto value = [=](int64_t c) {
    if (!coded) return bias.get().number(c);
    return (coded->codes.get().number(c) - coded->zero_points.get().number(c)) *
           coded->scales.get().number(c);
  };
  const TensorType type{DType::i32, bias.type().shape};
  return {type, [=] {
            Tensor codes(type.dtype, type.shape);
            for (int64_t c = 0; c < codes.count(); ++c) {
              const double real = value(c);
              const double code =
                  real == 0 ? 0 : std::rint(real / accumulator_scales.get().number(c));
              if (!(std::fabs(code) < 0x1p31)) {
                refuse("{}: at the model's own scales, the bias {} of channel {} overflows int32",
                       where, real, c);
              }
              codes.values<int32_t>()[c] = static_cast<int32_t>(code);
            }
            return codes;
          }};
}

}  // namespace systola::quantize
