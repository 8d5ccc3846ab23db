#include "compiler/onnx/file/random_weights.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace systola::onnx_import {
namespace {

// A uniform distribution.
struct Spread {
  double centre = 0;
  double radius = 0;
};

using Use = RandomWeights::Use;

bool transposes_weights(const OnnxNode& gemm) {
  const auto found = gemm.attributes.find("transB");
  const auto* flag =
      found == gemm.attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
  return flag != nullptr && *flag != 0;
}

// How many weights meet in one output element.
int64_t fan_in(const Use& use, const Dims& shape) {
  if (use.by("MatMul") || (use.by("Gemm") && !transposes_weights(*use.node))) {
    return shape[shape.size() - 2];
  }
  return element_count(shape) / std::max<int64_t>(shape[use.by("ConvTranspose") ? 1 : 0], 1);
}

// A rectifier after a convolution halves the variance. A residual branch is kept small, or the
// variance would double with every block.
double variance_gain(const Use& use, const Use& next) {
  if (!use.by_any_with("Conv")) return 1;
  return next.by("Add") ? 0.25 : 2;
}

Spread float_spread(const Use& use, const Use& next, const Dims& shape) {
  if (use.by_any_with("Linear")) return {0.002, 0.001};  // a quantisation scale
  if (use.by("MatMulNBits") || use.by("GatherBlockQuantized")) return {0.01, 0.005};
  const bool is_factor = (use.by_any_with("Normalization") && (use.input == 1 || use.input == 4)) ||
                         use.by("Mul") || use.by("Div") || use.by("Sqrt");
  if (is_factor) return {1, 0.1};
  if (use.by("Gather")) return {0, 1};
  if (shape.size() < 2 || use.by("Add") || use.by("Concat")) return {0, 0.03};
  const auto terms = static_cast<double>(std::max<int64_t>(fan_in(use, shape), 1));
  return {0, std::sqrt(3 * variance_gain(use, next) / terms)};
}

// `next` reads the result of `use`.
Spread spread_for(const Use& use, const Use& next, const TensorType& type) {
  if (is_float(type.dtype)) return float_spread(use, next, type.shape);
  if (type.dtype == DType::boolean) return {1, 0};
  // Zero is a valid index and a harmless bias. A vector of codes is likely to be a zero point.
  if (!is_byte(type.dtype)) return {0, 0};
  return {type.dtype == DType::u8 ? 128.0 : 0.0, type.rank() < 2 ? 0.0 : 127.0};
}

}  // namespace

RandomWeights::RandomWeights(const OnnxModel::File& file) {
  for (const OnnxNode& node : file.nodes) {
    for (int64_t i = 0; i < std::ssize(node.inputs); ++i) {
      first_uses_.try_emplace(node.inputs[i], Use{&node, i});
    }
  }
}

Use RandomWeights::first_use(std::string_view name) const {
  const auto found = first_uses_.find(name);
  return found == first_uses_.end() ? Use{} : found->second;
}

LazyTensor RandomWeights::value(const std::string& name, const TensorType& type,
                                bool has_nibbles) const {
  const Use use = first_use(name);
  const bool has_result = use.node != nullptr && !use.node->outputs.empty();
  Spread spread = spread_for(use, has_result ? first_use(use.node->outputs[0]) : Use{}, type);
  if (has_nibbles) spread = {spread.centre / 16, spread.radius / 16};
  return {type, [name, type, spread] {
            // The standard fixes this generator's sequence, but not its distributions'.
            std::seed_seq seed(name.begin(), name.end());
            std::mt19937 random(seed);
            Tensor values = Tensor::uninitialized(DType::f32, type.shape);
            for (float& value : values.values<float>()) {
              const double unit = static_cast<uint32_t>(random()) * 0x1p-31 - 1;
              value = static_cast<float>(spread.centre + spread.radius * unit);
            }
            return type.dtype == DType::f32 ? values : values.cast(type.dtype);
          }};
}

}  // namespace systola::onnx_import
