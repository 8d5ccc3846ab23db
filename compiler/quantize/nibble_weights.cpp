#include "compiler/quantize/nibble_weights.h"

#include <cmath>

#include "compiler/graph/interpreter.h"
#include "isa/semantics/nibbles.h"

namespace systola::quantize {
namespace {

using namespace graph;

constexpr double kUnitFactor = 1 << isa::kFactorFractionBits;
// A code that is 8 from its zero point then gives 127, and the factor fits in 12 bits.
constexpr double kLargestFactor = 127 * kUnitFactor / 8;

// int4 as uint4, which moves codes and zero points alike.
Tensor unsigned_nibbles(const Tensor& codes) {
  if (codes.dtype() == DType::u8) return codes;
  Tensor moved = Tensor::uninitialized(DType::u8, codes.shape());
  std::ranges::transform(codes.values<int8_t>(), moved.values<uint8_t>().begin(),
                         [](int8_t code) { return code + 8; });
  return moved;
}

// Nothing is rounded where one group spans the depth.
Tensor channel_units(const NibbleConstant& nibbles, const std::string& where) {
  const Tensor codes = unsigned_nibbles(nibbles.codes.get());
  const Tensor zeros = unsigned_nibbles(nibbles.zero_points.get());
  const std::span<const float> scales = nibbles.scales.get().values<float>();
  const int64_t depth = codes.shape()[0];
  const int64_t channels = codes.shape()[1];
  std::vector<float> units(channels);
  std::vector<uint8_t> reach(channels);
  for (int64_t first = 0; first < depth; first += nibbles.group) {
    const int64_t at = first / nibbles.group * channels;
    const uint8_t* zero = zeros.values<uint8_t>().data() + at;
    std::ranges::fill(reach, 8);
    for (int64_t k = first; k < std::min(first + nibbles.group, depth); ++k) {
      const uint8_t* row = codes.values<uint8_t>().data() + k * channels;
      for (int64_t n = 0; n < channels; ++n) {
        reach[n] = std::max(reach[n], static_cast<uint8_t>(std::abs(row[n] - zero[n])));
      }
    }
    for (int64_t n = 0; n < channels; ++n) {
      const float size = std::fabs(scales[at + n]);
      if (!std::isfinite(size * 15)) {
        refuse("{}: a scale of output channel {} is too large or not a number", where, n);
      }
      const float wanted =
          nibbles.is_per_channel ? size : size * static_cast<float>(reach[n]) / 127;
      units[n] = std::max({units[n], wanted, 0x1p-50F});
    }
  }
  return Tensor::of<float>({channels}, units);
}

Tensor grouped_bytes(const NibbleConstant& nibbles, const Tensor& units, const Dims& shape) {
  const Tensor codes = unsigned_nibbles(nibbles.codes.get());
  const Tensor zeros = unsigned_nibbles(nibbles.zero_points.get());
  const int64_t channels = shape[2];
  Tensor bytes(DType::u8, shape);
  for (int64_t g = 0; g < shape[0]; ++g) {
    uint8_t* to = bytes.values<uint8_t>().data() + g * shape[1] * channels;
    for (int64_t n = 0; n < channels; ++n) {
      const double exact = nibbles.scales.get().values<float>()[g * channels + n] /
                           double{units.values<float>()[n]} * kUnitFactor;
      const auto factor = std::lrint(std::clamp(exact, -kLargestFactor, kLargestFactor));
      const auto word =
          factor * (1 << isa::kZeroPointBits) + zeros.values<uint8_t>()[g * channels + n];
      to[n] = static_cast<uint8_t>(word);
      to[channels + n] = static_cast<uint8_t>(word >> 8);
    }
    const int64_t rows = std::min(nibbles.group, codes.shape()[0] - g * nibbles.group);
    std::copy_n(codes.values<uint8_t>().data() + g * nibbles.group * channels, rows * channels,
                to + 2 * channels);
  }
  return bytes;
}

// Of a code, and the low and the high byte of its group's word. Every step is exact in float32.
Expr expansion() {
  const auto floor = [](const Expr& x) { return Expr::apply(ScalarOp::floor, {x}); };
  const auto byte = [](int i) { return Expr::input(i, DType::u8).cast(DType::f32); };
  const Expr sixteen = Expr::constant(1 << isa::kZeroPointBits);
  const Expr low = floor(byte(1) / sixteen);
  const Expr factor = Expr::input(2, DType::u8).cast(DType::i8).cast(DType::f32) * sixteen + low;
  const Expr centred = byte(0) - (byte(1) - low * sixteen);
  return floor(centred * factor * Expr::constant(1 / kUnitFactor) + Expr::constant(0.5))
      .cast(DType::i8);
}

}  // namespace

NibbleWeights add_nibble_weights(Builder& builder, const NibbleConstant& nibbles, const Dims& shape,
                                 const std::string& where) {
  const int64_t groups = nibbles.scales.type().shape[0];
  const int64_t channels = shape.back();
  const LazyTensor units({DType::f32, {channels}}, [=] { return channel_units(nibbles, where); });
  const Dims grouped{groups, 2 + nibbles.group, channels};
  const LazyTensor bytes({DType::u8, grouped},
                         [=] { return grouped_bytes(nibbles, units.get(), grouped); });

  const NodeId source = builder.constant(bytes);
  const NodeId map = builder.map(expansion(),
                                 {builder.slice(source, 1, 2, nibbles.group),
                                  builder.slice(source, 1, 0, 1), builder.slice(source, 1, 1, 1)},
                                 MapRole::expand);
  std::vector<Layout> parts;
  for (const NodeId input : builder[map].inputs) parts.push_back(builder[input].as<View>()->layout);
  const LazyTensor values({DType::i8, shape}, [=, node = builder[map]] {
    std::vector<Tensor> operands;
    for (const Layout& part : parts) operands.push_back(bytes.get().view(part));
    return evaluate(node, operands).view(Layout::dense(shape));
  });
  return {builder.view(map, Layout::dense(shape)), {{{values}}, units}};
}

}  // namespace systola::quantize
