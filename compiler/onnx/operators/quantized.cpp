// Quantised operators. A QLinear operator becomes its QDQ form, so that later stages know only
// that.
#include <algorithm>
#include <functional>

#include "compiler/onnx/operators/shared.h"
#include "core/arithmetic.h"

namespace systola::onnx_import {
namespace {

// Shapes a scale or a zero point to broadcast against `x`. A vector runs along `axis`.
NodeId parameter(Context& c, NodeId given, NodeId x, int64_t axis) {
  if (c.count(given) == 1) return c.rank(given) == 0 ? given : c.reshape(given, {});
  const int64_t block = c.integer("block_size", 0);
  if (block != 0) {
    const int along = normal_axis(axis, c.rank(x));
    Dims blocks = c.shape(x);
    blocks[along] = ceil_div(blocks[along], c.positive("block_size"));
    if (c.shape(given) != blocks) {
      refuse("it has parameters of {} for {} blocks", shape_text(c.shape(given)),
             shape_text(blocks));
    }
    return c.slice(repeat_each(c, given, along, block), along, 0, c.dim(x, along));
  }
  if (c.rank(given) == 1) given = c.along(given, normal_axis(axis, c.rank(x)), c.rank(x));
  c.require_broadcast(given, c.shape(x));
  return given;
}

NodeId zero_point(Context& c, int i, NodeId x, int64_t axis, DType fallback) {
  return c.has_arg(i) ? parameter(c, c.arg(i), x, axis) : c.scalar(0, fallback);
}

// Input `i`, by the scale and zero point that follow it.
NodeId dequantized(Context& c, int i, int64_t axis = 1) {
  const NodeId x = c.arg(i);
  const NodeId scale = parameter(c, c.arg(i + 1), x, axis);
  return c.dequantize(x, scale, zero_point(c, i + 2, x, axis, c.dtype(x)));
}

// `y`, by the scale at input `i` and the zero point that follows it.
NodeId quantized(Context& c, NodeId y, int i, DType fallback, int64_t axis = 1) {
  const NodeId scale = parameter(c, c.arg(i), y, axis);
  return c.quantize(y, scale, zero_point(c, i + 1, y, axis, fallback));
}

NodeId requantized(Context& c, NodeId y, int i) {
  return quantized(c, y, i, c.dtype(c.arg(0)));
}

// The int32 bias at input `i`, whose scale is the product of those at inputs 1 and 4.
std::optional<NodeId> dequantized_bias(Context& c, int i) {
  if (!c.has_arg(i)) return std::nullopt;
  const NodeId bias = c.arg(i);
  const NodeId data_scale = c.reshape(c.arg(1), {});
  NodeId scale = c.binary(ScalarOp::mul, data_scale, c.arg(4));
  if (c.has("alpha") && c.real("alpha") != 1) {
    scale = c.apply([&](const Expr& s) { return s * c.real("alpha"); }, scale);
  }
  return c.dequantize(bias, scale, c.scalar(0, c.dtype(bias)));
}

void check_float_attribute(const Context& c, const char* name) {
  const int64_t type = c.integer(name, 0);
  if (type != 0 && computed_type(element_type(type)) != DType::f32) {
    unsupported("{} {} is not supported", name, onnx_type_name(type));
  }
}

NodeId quantize_linear(Context& c) {
  check_float_attribute(c, "precision");
  const int64_t wanted = c.integer("output_dtype", 0);
  const DType type = wanted == 0 ? DType::u8 : element_type(wanted);
  if (wanted != 0 && c.has_arg(2) && c.dtype(c.arg(2)) != type) {
    refuse("output_dtype is {}, but the zero point is {}", name_of(type),
           name_of(c.dtype(c.arg(2))));
  }
  const int64_t axis = c.integer("axis", 1);
  const NarrowType* narrow = c.has_arg(2) ? c.narrow(c.arg(2)) : narrow_type(wanted);
  if (narrow != nullptr && is_float(narrow->held)) {
    const auto formula = [&](const Expr& x, const Expr& scale, const Expr& zero) {
      return rounded_to(*narrow, x.cast(DType::f32) / scale.cast(DType::f32) + zero,
                        c.flag("saturate", true));
    };
    return c.apply(formula, c.arg(0), parameter(c, c.arg(1), c.arg(0), axis),
                   zero_point(c, 2, c.arg(0), axis, DType::f32));
  }
  const NodeId codes = quantized(c, c.arg(0), 1, type, axis);
  if (narrow == nullptr) return codes;
  return c.apply([&](const Expr& code) { return clamp(code, narrow->lowest(), narrow->largest()); },
                 codes);
}

// Each block gets an axis of its own, along which its scale is broadcast, so that the quantiser
// sees the groups.
NodeId dequantize_nibbles(Context& c) {
  const NodeId x = c.arg(0);
  const int64_t axis = c.integer("axis", 1);
  NodeId scale = parameter(c, c.arg(1), x, axis);
  NodeId zero = zero_point(c, 2, x, axis, c.dtype(x));
  if (c.integer("block_size", 0) == 0 || c.count(c.arg(1)) == 1) {
    return c.dequantize(x, scale, zero, true);
  }
  const int along = normal_axis(axis, c.rank(x));
  const int64_t block = std::min(c.positive("block_size"), c.dim(x, along));
  Dims padded = c.shape(x);
  padded[along] = round_up(padded[along], block);
  Dims blocks = c.shape(c.arg(1));
  blocks.insert(blocks.begin() + along + 1, block);
  const NodeId codes = c.reshape(pad_axis(c, x, along, 0, padded[along] - c.dim(x, along)), blocks);
  scale = insert_axis(c, c.arg(1), along + 1);
  if (c.rank(zero) > 0) zero = insert_axis(c, c.arg(2), along + 1);
  return c.slice(c.reshape(c.dequantize(codes, scale, zero, true), padded), along, 0,
                 c.dim(x, along));
}

NodeId dequantize_linear(Context& c) {
  check_float_attribute(c, "output_dtype");
  if (c.has_nibbles(c.arg(0))) return dequantize_nibbles(c);
  const int64_t axis = c.integer("axis", 1);
  const NodeId x = c.arg(0);
  if (!is_float(c.dtype(x))) return dequantized(c, 0, axis);
  const auto formula = [](const Expr& code, const Expr& scale, const Expr& zero) {
    return (code - zero) * scale;
  };
  return c.apply(formula, x, parameter(c, c.arg(1), x, axis),
                 zero_point(c, 2, x, axis, c.dtype(x)));
}

Nodes dynamic_quantize_linear(Context& c) {
  const NodeId x = c.arg(0);
  // Each row's extremes come first, since one pass over the rows finds both.
  const Dims last = axis_range(std::max(c.rank(x) - 1, 0), c.rank(x));
  const NodeId lows = c.reduce(x, ReduceOp::min, last);
  const NodeId highs = c.reduce(x, ReduceOp::max, last);
  const auto extreme = [&](NodeId rows, ReduceOp op) {
    return c.reshape(c.reduce(c.reshape(rows, {c.count(rows)}), op, {0}), {});
  };
  const auto scale_formula = [](const Expr& low, const Expr& high) {
    const Expr range = max(high, 0) - min(low, 0);
    return select(equal(range, 0), like(range, 1), range / 255);
  };
  const auto zero_formula = [](const Expr& low, const Expr& scale) {
    return round(-min(low, 0) / scale).cast(DType::u8);
  };
  const NodeId low = extreme(lows, ReduceOp::min);
  const NodeId scale = c.apply(scale_formula, low, extreme(highs, ReduceOp::max));
  const NodeId zero = c.apply(zero_formula, low, scale);
  return {c.quantize(x, scale, zero), scale, zero};
}

NodeId qlinear_conv(Context& c) {
  const NodeId x = dequantized(c, 0);
  const NodeId weights = dequantized(c, 3, 0);
  return requantized(c, convolve(c, x, weights, dequantized_bias(c, 8)), 6);
}

NodeId qlinear_matmul(Context& c) {
  const NodeId a = dequantized(c, 0, -2);
  return quantized(c, matrix_product(c, a, dequantized(c, 3, -1)), 6, c.dtype(c.arg(0)), -2);
}

NodeId qgemm(Context& c) {
  const NodeId a = dequantized(c, 0);
  const NodeId b = dequantized(c, 3, c.flag("transB") ? 0 : 1);
  const NodeId y = general_product(c, a, b, dequantized_bias(c, 6));
  return c.has_arg(7) ? requantized(c, y, 7) : y;
}

// The zero point at input `i`, if one number known now serves the whole operand.
std::optional<int32_t> uniform_zero_point(Context& c, int i) {
  if (!c.has_arg(i)) return 0;
  if (!c.is_at_hand(c.arg(i))) return std::nullopt;
  const Dims values = c.integer_values(c.arg(i));
  if (values.empty() || std::ranges::count(values, values[0]) != std::ssize(values)) {
    return std::nullopt;
  }
  return static_cast<int32_t>(values[0]);
}

// An operand of an integer product. The array subtracts `centre`, and `rest` is what remains of a
// zero point that varies, or is known only at run time.
struct IntegerOperand {
  NodeId codes = 0;
  int32_t centre = 0;
  std::optional<NodeId> rest;
};

// Input `i`, whose zero point is input `i + 2` and may run along `axis`.
IntegerOperand integer_operand(Context& c, int i, int64_t axis) {
  const NodeId codes = c.arg(i);
  const DType type = c.dtype(codes);
  if (!is_byte(type) || (c.has_arg(i + 2) && c.dtype(c.arg(i + 2)) != type)) {
    refuse("input {} and its zero point must both be int8 or both be uint8", i);
  }
  if (const std::optional<int32_t> zero = uniform_zero_point(c, i + 2)) return {codes, *zero};
  const auto widen = [](const Expr& zero) { return zero.cast(DType::i32); };
  return {codes, 0, c.apply(widen, parameter(c, c.arg(i + 2), codes, axis))};
}

// In the operands' own layout. The product's MACs are counted unless it gives them.
using Multiply = std::function<NodeId(NodeId data, NodeId weights, const graph::Product&)>;

// (x - a)(w - b) = xw - a(1w - b 11) - b(x1), so that all products stay 8-bit. `a` and `b`
// broadcast against the result, and so do the products of operands of these shapes that hold only
// ones.
NodeId integer_product(Context& c, const IntegerOperand& x, const IntegerOperand& w,
                       const Dims& data_shape, const Dims& weight_shape, const Multiply& multiply) {
  const auto ones = [&](const Dims& shape) {
    return c.constant(
        LazyTensor({DType::u8, shape}, [=] { return Tensor::filled(DType::u8, shape, 1); }));
  };
  const auto less = [&](NodeId total, NodeId zero, NodeId sums) {
    return c.apply([](const Expr& t, const Expr& z, const Expr& s) { return t - z * s; }, total,
                   zero, sums);
  };
  const auto correction = [&](NodeId data, NodeId weights, const graph::Product& product) {
    const NodeId first = c.graph().size();
    const NodeId sums = multiply(data, weights, product);
    c.discount_products(first);
    return sums;
  };
  std::optional<NodeId> of_weights;
  if (x.rest) {
    of_weights = correction(ones(data_shape), w.codes, {0, w.centre});
    if (w.rest) {
      of_weights = less(*of_weights, *w.rest, correction(ones(data_shape), ones(weight_shape), {}));
    }
  }
  std::optional<NodeId> of_data;
  if (w.rest) of_data = correction(x.codes, ones(weight_shape), {x.centre, 0});
  NodeId y = multiply(x.codes, w.codes, {x.centre, w.centre});
  if (of_weights) y = less(y, *x.rest, *of_weights);
  return of_data ? less(y, *w.rest, *of_data) : y;
}

// For zero points that differ within one sum, which no correction can follow.
NodeId widened(Context& c, const IntegerOperand& x) {
  const auto formula = [](const Expr& code, const Expr& zero) {
    return code.cast(DType::i32) - zero;
  };
  return c.apply(formula, x.codes, x.rest ? *x.rest : c.scalar(x.centre, DType::i32));
}

bool varies_along(Context& c, const IntegerOperand& x, int from_last) {
  return x.rest && c.rank(*x.rest) >= from_last && c.shape(*x.rest).end()[-from_last] != 1;
}

NodeId matmul_integer(Context& c) {
  const IntegerOperand x = integer_operand(c, 0, -2);
  const IntegerOperand w = integer_operand(c, 1, -1);
  const bool has_vector = c.rank(x.codes) < 2 || c.rank(w.codes) < 2;
  if (!x.rest && !w.rest) return matrix_product(c, x.codes, w.codes, {x.centre, w.centre});
  const auto is_uniform = [&](const IntegerOperand& y) { return !y.rest || c.rank(*y.rest) == 0; };
  if (varies_along(c, x, 1) || varies_along(c, w, 2) ||
      (has_vector && !(is_uniform(x) && is_uniform(w)))) {
    return matrix_product(c, widened(c, x), widened(c, w));
  }
  const int64_t depth = c.shape(x.codes).back();
  return integer_product(c, x, w, has_vector ? c.shape(x.codes) : Dims{1, depth},
                         has_vector ? c.shape(w.codes) : Dims{depth, 1},
                         std::bind_front(matrix_product, std::ref(c)));
}

NodeId conv_integer(Context& c) {
  const IntegerOperand x = integer_operand(c, 0, 1);
  IntegerOperand w = integer_operand(c, 1, 0);
  const Multiply multiply = [&](NodeId data, NodeId weights, const graph::Product& product) {
    return convolve(c, data, weights, std::nullopt, product);
  };
  const int rank = c.rank(c.arg_of_rank(0, 3));
  const bool by_filter = w.rest && c.rank(*w.rest) > 0;
  if ((x.rest && c.rank(*x.rest) > 0) ||
      (by_filter && (c.count(*w.rest) != c.dim(w.codes, 0) || !varies_along(c, w, rank)))) {
    return multiply(widened(c, x), widened(c, w), {});
  }
  if (by_filter) w.rest = c.along(c.reshape(*w.rest, {c.count(*w.rest)}), 1, rank);
  Dims image = c.shape(x.codes);
  image[0] = 1;
  Dims filters = c.shape(c.arg_of_rank(1, 3));
  if (c.positive("group", 1) == 1) filters[0] = 1;
  return integer_product(c, x, w, image, filters, multiply);
}

template <ScalarOp Op>
NodeId qlinear_binary(Context& c) {
  const NodeId a = dequantized(c, 0);
  return requantized(c, c.binary(Op, a, dequantized(c, 3)), 6);
}

NodeId qlinear_sigmoid(Context& c) {
  return requantized(c, c.apply(sigmoid, dequantized(c, 0)), 3);
}

NodeId qlinear_leaky_relu(Context& c) {
  const auto formula = [&](const Expr& x) { return leaky_relu(x, c.real("alpha", 0.01f)); };
  return requantized(c, c.apply(formula, dequantized(c, 0)), 3);
}

NodeId qlinear_softmax(Context& c) {
  const NodeId x = dequantized(c, 0);
  const int axis = c.axis(x, -1);
  const Dims axes = axis_range(axis, c.integer("opset") < 13 ? c.rank(x) : axis + 1);
  return requantized(c, softmax_over(c, x, axes), 3);
}

NodeId qlinear_concat(Context& c) {
  Nodes parts{dequantized(c, 2)};
  for (int i = 5; i < c.arg_count(); i += 3) parts.push_back(dequantized(c, i));
  return quantized(c, c.concat(parts, c.axis(parts[0])), 0, c.dtype(c.arg(2)));
}

template <bool Global>
NodeId qlinear_average_pool(Context& c) {
  const int last = c.rank(c.arg_of_rank(0, 3)) - 1;
  NodeId x = dequantized(c, 0);
  if (c.flag("channels_last")) x = move_axis(c, x, last, 1);
  x = Global ? mean_over(c, x, axis_range(2, last + 1)) : average_pool(c, x);
  return requantized(c, c.flag("channels_last") ? move_axis(c, x, 1, last) : x, 3);
}

}  // namespace

Operators quantized_operators() {
  constexpr std::string_view kConv = "auto_pad dilations group kernel_shape pads strides";
  return {
      {"ConvInteger", conv_integer, 4, kConv},
      {"DequantizeLinear", dequantize_linear, 3, "axis block_size output_dtype"},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"MatMulInteger", matmul_integer, 4},
      {"QLinearConv", qlinear_conv, 9, kConv},
      {"QLinearMatMul", qlinear_matmul, 8},
      {"QuantizeLinear", quantize_linear, 3, "axis block_size output_dtype precision saturate"},
      {"com.microsoft.DequantizeLinear", dequantize_linear, 3, "axis"},
      {"com.microsoft.QGemm", qgemm, 9, "alpha transA transB"},
      {"com.microsoft.QLinearAdd", qlinear_binary<ScalarOp::add>, 8},
      {"com.microsoft.QLinearAveragePool", qlinear_average_pool<false>, 5,
       "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
      {"com.microsoft.QLinearConcat", qlinear_concat, kVariadic, "axis"},
      {"com.microsoft.QLinearGlobalAveragePool", qlinear_average_pool<true>, 5, "channels_last"},
      {"com.microsoft.QLinearLeakyRelu", qlinear_leaky_relu, 5, "alpha"},
      {"com.microsoft.QLinearMul", qlinear_binary<ScalarOp::mul>, 8},
      {"com.microsoft.QLinearSigmoid", qlinear_sigmoid, 5},
      {"com.microsoft.QLinearSoftmax", qlinear_softmax, 5, "axis opset"},
      {"com.microsoft.QuantizeLinear", quantize_linear, 3, "axis"},
  };
}

}  // namespace systola::onnx_import
