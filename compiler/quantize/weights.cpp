#include "compiler/quantize/weights.h"

#include <algorithm>
#include <cmath>

namespace systola::quantize {
namespace {

// Less what rounding the bias and the scales can add.
constexpr double kAccumulatorLimit = 0x1p31 - 0x1p12;
// Half of int32 for the bias, and half for the products.
constexpr double kAccumulatorShare = 0x1p30 - 0x1p20;
constexpr double kSmallestScale = 0x1p-50;

// Of the weights less a centre for each channel.
struct Magnitudes {
  std::vector<float> largest;
  std::vector<float> total;  // over one sum; the largest, if the weights have batch axes
};

Magnitudes magnitudes(const Tensor& weights, std::span<const float> centres, int64_t depth) {
  const int64_t channels = std::ssize(centres);
  Magnitudes found{std::vector<float>(channels), std::vector<float>(channels)};
  const Tensor floats = weights.cast(DType::f32);
  const float* row = floats.values<float>().data();
  for (int64_t done = 0; done < weights.count(); done += depth * channels) {
    std::vector<float> total(channels);
    for (int64_t k = 0; k < depth; ++k, row += channels) {
      for (int64_t c = 0; c < channels; ++c) {
        found.largest[c] = std::max(found.largest[c], std::fabs(row[c] - centres[c]));
        total[c] += std::fabs(row[c] - centres[c]);
      }
    }
    for (int64_t c = 0; c < channels; ++c) {
      if (std::isnan(total[c]) || total[c] > found.total[c]) found.total[c] = total[c];
    }
  }
  return found;
}

// In steps of the data.
double bias_magnitude(const Accumulation& sum, int64_t channel) {
  return sum.bias ? std::fabs(sum.bias->get().number(channel)) / sum.data_scale : 0;
}

// The smallest scale at which a channel is sure to fit, if its weights' magnitudes add up to
// `total`.
double safe_scale(const Accumulation& sum, int64_t channel, double total) {
  // Rounding can at most double a weight.
  const double for_products = 2 * total * kLargestCode / kAccumulatorShare;
  const double for_bias = bias_magnitude(sum, channel) / kAccumulatorShare;
  if (!std::isfinite(static_cast<float>(for_products + for_bias))) {
    refuse("{}: a weight or bias of output channel {} is too large or not a number", sum.where,
           channel);
  }
  return std::max({for_products, for_bias, kSmallestScale});
}

Tensor weight_scales(const Tensor& weights, const Accumulation& sum) {
  const int64_t channels = weights.shape().back();
  const auto [largest, total] = magnitudes(weights, std::vector<float>(channels), sum.depth);
  Tensor scales(DType::f32, {channels});
  for (int64_t c = 0; c < channels; ++c) {
    scales.values<float>()[c] =
        static_cast<float>(std::max(largest[c] / 127.0, safe_scale(sum, c, total[c])));
  }
  return scales;
}

Tensor kept_scales(const CodedConstant& coded, int32_t array_zero_point, const Accumulation& sum) {
  const Tensor& codes = coded.codes.get();
  const int64_t channels = codes.shape().back();
  const std::vector<float> centres(channels, static_cast<float>(array_zero_point));
  const std::vector<float> in_array = magnitudes(codes, centres, sum.depth).total;
  std::vector<float> own;
  Tensor scales(DType::f32, {channels});
  for (int64_t c = 0; c < channels; ++c) {
    float& scale = scales.values<float>()[c];
    scale = coded.scales.get().values<float>()[c];
    const double step = std::fabs(scale);
    const double worst = bias_magnitude(sum, c) + in_array[c] * kLargestCode * step;
    if (worst < kAccumulatorLimit * step) continue;
    if (own.empty()) {
      const Tensor zero_points = coded.zero_points.get().cast(DType::f32);
      own = magnitudes(codes, zero_points.values<float>(), sum.depth).total;
    }
    const double wider = std::max(step, safe_scale(sum, c, own[c] * step));
    scale = std::copysign(static_cast<float>(wider), scale);
  }
  return scales;
}

Tensor kept_codes(const CodedConstant& coded, const Tensor& scales) {
  const Tensor& old_scales = coded.scales.get();
  if (scales == old_scales) return coded.codes.get();
  Tensor codes = coded.codes.get().cast(DType::f64);
  for (int64_t c = 0; c < scales.count(); ++c) {
    const double zero_point = coded.zero_points.get().number(c);
    const double ratio = old_scales.number(c) / scales.number(c);
    for (int64_t i = c; i < codes.count(); i += scales.count()) {
      double& code = codes.values<double>()[i];
      code = zero_point + std::rint((code - zero_point) * ratio);
    }
  }
  return codes.cast(coded.codes.type().dtype);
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

Weights quantize_weights(const LazyTensor& weights, const Accumulation& sum) {
  const LazyTensor floats = lazy_cast(weights, DType::f32);
  const Dims& shape = weights.type().shape;
  const LazyTensor scales({DType::f32, {shape.back()}},
                          [=] { return weight_scales(floats.get(), sum); });
  const LazyTensor codes({DType::i8, shape},
                         [=] { return weight_codes(floats.get(), scales.get().values<float>()); });
  return {codes, scales};
}

Weights keep_weights(const CodedConstant& coded, int32_t array_zero_point,
                     const Accumulation& sum) {
  const LazyTensor scales(coded.scales.type(),
                          [=] { return kept_scales(coded, array_zero_point, sum); });
  return {{coded.codes.type(), [=] { return kept_codes(coded, scales.get()); }}, scales};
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
                refuse("{}: the scales of output channel {} are too small to hold its bias, {}",
                       where, c, real);
              }
              codes.values<int32_t>()[c] = static_cast<int32_t>(code);
            }
            return codes;
          }};
}

}  // namespace systola::quantize
