// Random operators. Each is a constant that its seed decides, or else its name, so all devices and
// all runs draw the same numbers.
#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "compiler/onnx/operators/shared.h"
#include "core/text.h"

namespace systola::onnx_import {
namespace {

template <bool Normal>
NodeId random_tensor(Context& c) {
  const bool is_like = c.arg_count() > 0;
  const DType type = c.has("dtype") ? computed_type(element_type(c.integer("dtype")))
                     : is_like      ? c.dtype(c.arg(0))
                                    : DType::f32;
  const Dims shape = is_like ? c.shape(c.arg(0)) : c.integers("shape");
  check_shape(shape);
  if (!is_float(type)) refuse("it draws floats, not {}", name_of(type));
  const double offset = c.real(Normal ? "mean" : "low", 0);
  const double scale = Normal ? c.real("scale", 1) : c.real("high", 1) - offset;
  const uint64_t seed = fingerprint(fmt::format(
      "{} {}", c.has("seed") ? fmt::format("{}", c.real("seed")) : c.node().name, c.next_draw()));
  // The standard library's distributions differ between its makers; these do not.
  const NodeId drawn = c.constant({{type, shape}, [=] {
                                     std::mt19937_64 engine(seed);
                                     const auto uniform = [&] {
                                       return static_cast<double>(engine() >> 40U) * 0x1p-24;
                                     };
                                     Tensor values = Tensor::uninitialized(DType::f64, shape);
                                     for (double& value : values.values<double>()) {
                                       value = uniform();
                                       if (Normal)
                                         value = std::sqrt(-2 * std::log(1 - value)) *
                                                 std::cos(2 * std::numbers::pi * uniform());
                                       value = offset + scale * value;
                                     }
                                     return values.cast(type);
                                   }});
  const std::optional<Extent> extent = is_like ? c.extent(c.arg(0)) : std::nullopt;
  return extent ? c.with_extent(drawn, *extent) : drawn;
}

}  // namespace

Operators random_operators() {
  return {
      {"RandomNormal", random_tensor<true>, 0, "dtype mean scale seed shape"},
      {"RandomNormalLike", random_tensor<true>, 1, "dtype mean scale seed"},
      {"RandomUniform", random_tensor<false>, 0, "dtype high low seed shape"},
      {"RandomUniformLike", random_tensor<false>, 1, "dtype high low seed"},
  };
}

}  // namespace systola::onnx_import
