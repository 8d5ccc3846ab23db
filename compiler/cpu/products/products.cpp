// Chooses each product's method, and brings it to the form that the method takes.
#include <algorithm>

#include "compiler/cpu/products/depthwise.h"
#include "compiler/cpu/products/gemm.h"
#include "compiler/cpu/products/matrix_tiles.h"
#include "compiler/cpu/products/nibbles.h"
#include "compiler/cpu/products/winograd.h"
#include "compiler/loops/lower/movement.h"
#include "compiler/loops/lower/reduction.h"
#include "compiler/passes/views.h"
#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

using namespace loops;

// The steps of the depth that one instruction may take, the quickest first.
Dims depth_groups(const Target& target, const Product& product) {
  if (!product.is_quantized()) return {1};
  Dims groups{target.multiplies_pairs ? 2 : 1};
  if (target.dots_unsigned || target.dots_signed) groups.insert(groups.begin(), kByteGroup);
  if (suits_tiles(target, product)) groups.insert(groups.begin(), TileStep::kMostDepth);
  return groups;
}

// `data` within `shape`, `before` from its start. On the way, 8-bit data becomes what the
// instruction takes.
Value prepared(Schedules& schedules, Gemm& gemm, const Value& data, const Dims& before,
               Dims shape) {
  const graph::Node& node = gemm.product.node;
  const Target& target = schedules.target();
  shape.back() = round_up(shape.back(), gemm.group);
  const bool stays = shape == data.shape() && before == Dims(before.size());
  const int32_t zero_point = gemm.data_zero_point = node.product()->data_zero_point;
  const Expr given = Expr::input(0, data.dtype);
  Expr expr = given;
  if (gemm.group < kByteGroup) {
    if (gemm.product.is_quantized())
      expr = given.cast(DType::i16) - Expr::integer(zero_point, DType::i16);
  } else if (const bool is_unsigned = data.dtype == DType::u8;
             !(is_unsigned ? target.dots_unsigned : target.dots_signed)) {
    expr = (given.cast(DType::u8) + Expr::integer(128, DType::u8))
               .cast(is_unsigned ? DType::i8 : DType::u8);
    gemm.data_zero_point += is_unsigned ? -128 : 128;
  }
  const bool is_same = expr.type() == data.dtype;
  if (stays && is_same && (gemm.group == 1 || data.layout.strides.back() == 1)) return data;
  const std::string form = fmt::format("{} within {} from {} less {}", name_of(expr.type()),
                                       shape_text(shape), shape_text(before), zero_point);
  return schedules.planner.derived(data, form, [&] {
    Value result = schedules.planner.temporary({expr.type(), shape});
    if (stays) {
      add_elementwise(schedules, node, expr.type() == DType::i16 ? "widen" : "copy",
                      {{expr}, {data}, result});
    } else {
      add_pad(schedules, node, data, {before, static_cast<double>(zero_point), expr}, result);
    }
    return result;
  });
}

// Repeats a vector to fill a shape.
Layout along_last_axis(const Layout& vector, const Dims& shape) {
  Dims strides(shape.size());
  strides.back() = vector.strides.back();
  return {shape, strides, vector.offset};
}

Gemm matmul_as_gemm(Schedules& schedules, const Product& given, int group) {
  const Dims& result = given.node.type.shape;
  const int batch_axes = static_cast<int>(result.size()) - 2;
  Gemm gemm{given, "matmul", batch_axes, 1, group};
  Product& product = gemm.product;
  // A constant matrix times a few vectors is computed transposed, so that the matrix is packed.
  if (product.sum_type() == DType::f32 &&
      result.back() < std::min(schedules.width(), result[batch_axes]) &&
      schedules.planner.constant_of(product.data)) {
    std::swap(product.data, product.weights);
    std::vector<Layout*> layouts = product.epilogue.layouts();
    layouts.insert(layouts.end(), {&product.data.layout, &product.weights.layout});
    if (product.bias)
      layouts.push_back(&(product.bias->layout = along_last_axis(product.bias->layout, result)));
    for (Layout* layout : layouts) *layout = swap_last_axes(*layout);
  }
  product.data = prepared(schedules, gemm, product.data, Dims(result.size()), product.data.shape());
  product.data = in_batches(product.data, result);
  product.weights = in_batches(product.weights, result);
  return gemm;
}

// One row reads each weight once, so packing those that vary, as a cache does, would cost more than
// the product.
bool reads_in_place(const Schedules& schedules, const Product& product) {
  const Layout& weights = product.weights.layout;
  return product.sum_type() == DType::f32 && product.data.shape().end()[-2] == 1 &&
         !schedules.planner.constant_of(product.weights) &&
         !schedules.planner.constant_of(product.data) &&
         (weights.strides.back() == 1 || weights.strides.end()[-2] == 1);
}

void add_in_place(Schedules& schedules, const Product& product) {
  KernelBuilder kernel(product.node, "matmul");
  Nest nest{kernel.function};
  product_in(kernel, nest, product);
  const bool along_depth = product.weights.layout.strides.back() != 1;
  schedules.launch(kernel, nest, nest.vars(along_depth).back());
}

// Cuts the last axis into groups, and puts those first.
Layout groups_first(const Layout& layout, int64_t groups) {
  const int rank = static_cast<int>(layout.shape.size());
  Dims order = passes::identity_order(rank + 1);
  std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return split_axis(layout, rank - 1, layout.shape.back() / groups).permuted(order);
}

int64_t padded_size(const graph::WindowAxis& window, int64_t size, int64_t windows) {
  return std::max(reach_of(window, windows), size + std::max<int64_t>(window.pad_before, 0));
}

// Whether a padded copy would dwarf both the data and what the windows read of it, as it does under
// a dilation or a stride that is far longer than the data.
bool is_mostly_padding(const Product& product) {
  constexpr double kMostGrowth = 16;
  constexpr double kHarmlessElements = 1 << 20;
  const std::vector<graph::WindowAxis>& window = product.node.as<graph::Conv>()->window;
  const Dims& data = product.data.shape();
  auto padded = static_cast<double>(data.front() * data.back());
  double read = padded;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const int64_t windows = product.node.type.shape[axis + 1];
    padded *= static_cast<double>(padded_size(window[axis], data[axis + 1], windows));
    read *= static_cast<double>(windows) * static_cast<double>(window[axis].size);
  }
  return padded > kHarmlessElements &&
         padded > kMostGrowth * std::max(read, static_cast<double>(element_count(data)));
}

// Once the data is padded, its windows are only strides.
Gemm conv_as_gemm(Schedules& schedules, const Product& given, int group) {
  const graph::Conv& conv = *given.node.as<graph::Conv>();
  const Dims& result = given.node.type.shape;
  const int spatial = static_cast<int>(conv.window.size());
  Gemm gemm{given, "conv", 1, spatial + 1, group};
  Product& product = gemm.product;
  const Value grouped = product.data.with(groups_first(product.data.layout, conv.groups));
  Dims before(grouped.rank());
  Dims shape = grouped.shape();
  for (int axis = 0; axis < spatial; ++axis) {
    const graph::WindowAxis& window = conv.window[axis];
    before[axis + 2] = window.pad_before;
    shape[axis + 2] = padded_size(window, shape[axis + 2], result[axis + 1]);
  }
  const Value padded = prepared(schedules, gemm, grouped, before, shape);
  const Layout& from = padded.layout;
  Layout windows{{from.shape[0], from.shape[1]}, {from.strides[0], from.strides[1]}, from.offset};
  const auto add_axis = [&](int64_t size, int64_t stride) {
    windows.shape.push_back(size);
    windows.strides.push_back(stride);
  };
  for (int axis = 0; axis < spatial; ++axis)
    add_axis(result[axis + 1], checked_mul(from.strides[axis + 2], conv.window[axis].stride));
  for (int axis = 0; axis < spatial; ++axis)
    add_axis(conv.window[axis].size,
             checked_mul(from.strides[axis + 2], conv.window[axis].dilation));
  add_axis(from.shape.back(), from.strides.back());
  product.data = padded.with(windows);

  product.weights.layout = groups_first(product.weights.layout, conv.groups);
  if (product.bias)
    product.bias->layout = groups_first(along_last_axis(product.bias->layout, result), conv.groups);
  for (Layout* layout : product.epilogue.layouts()) *layout = groups_first(*layout, conv.groups);
  return gemm;
}

}  // namespace

void Schedules::add_product(const Product& product) {
  const graph::Conv* conv = product.node.as<graph::Conv>();
  if (product.is_empty()) {
    add_plain_product(*this, product, "map");
  } else if (suits_nibbles(product)) {
    add_nibble_product(*this, product);
  } else if (conv == nullptr && reads_in_place(*this, product)) {
    add_in_place(*this, product);
  } else if (conv != nullptr && is_mostly_padding(product)) {
    Product stored = product;
    stored.weights = stored_weights(*this, product.node, product.weights);
    add_plain_product(*this, stored, "conv");
  } else if (conv != nullptr && is_depthwise(*this, product)) {
    add_depthwise(*this, product);
  } else {
    Chooser chooser(*this, product);
    const int64_t tile = chooser.method("winograd", winograd_tiles(*this, product));
    if (tile > 0) return add_winograd(*this, product, static_cast<int>(tile), chooser);
    const auto group = static_cast<int>(chooser.method("dot", depth_groups(target(), product)));
    Gemm gemm = (conv != nullptr ? conv_as_gemm : matmul_as_gemm)(*this, product,
                                                                  std::min(group, kByteGroup));
    if (group > kByteGroup) return add_tiled_product(*this, std::move(gemm), chooser);
    add_gemm(*this, std::move(gemm), chooser);
  }
}

}  // namespace systola::cpu
