// ONNX Runtime's operators whose weights are blocks of 2, 4 or 8 bits.
#include "compiler/onnx/operators/shared.h"
#include "core/arithmetic.h"

namespace systola::onnx_import {
namespace {

int64_t bits_of(const Context& c) {
  const int64_t bits = c.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("bits {} is not supported", bits);
  return bits;
}

// The first `count` codes along the last axis of bytes, which have their first in the low bits.
NodeId unpacked(Context& c, NodeId bytes, int64_t bits, int64_t count) {
  if (c.dtype(bytes) != DType::u8) refuse("its codes are {}, not uint8", name_of(c.dtype(bytes)));
  const int last = c.rank(bytes) - 1;
  Dims shape = c.shape(bytes);
  shape.back() *= 8 / bits;
  if (count > shape.back()) refuse("{} bytes cannot hold {} codes", c.dim(bytes, last), count);
  Nodes parts;
  for (int64_t shift = 0; shift < 8; shift += bits) {
    const auto part = [&](const Expr& byte) {
      const Expr shifted =
          Expr::apply(ScalarOp::shift_right, {byte, Expr::integer(shift, DType::u8)});
      return Expr::apply(ScalarOp::bit_and, {shifted, Expr::integer((1 << bits) - 1, DType::u8)});
    };
    parts.push_back(insert_axis(c, c.apply(part, bytes), last + 1));
  }
  return c.slice(c.reshape(c.concat(parts, last + 1), shape), last, 0, count);
}

NodeId matmul_n_bits(Context& c) {
  if (c.has_arg(4)) unsupported("its groups in another order (g_idx) are not supported");
  const int64_t bits = bits_of(c);
  const int64_t depth = c.positive("K");
  const int64_t channels = c.positive("N");
  const int64_t block = c.positive("block_size");
  const int64_t blocks = ceil_div(depth, block);
  const Dims groups{channels, blocks, 1};
  check_shape({channels, blocks, block});
  const NodeId codes =
      unpacked(c, c.reshape(c.arg(1), {channels, blocks, ceil_div(block * bits, 8)}), bits, block);
  const NodeId scales = c.reshape(c.arg(2), groups);

  NodeId weights = 0;
  if (c.has_arg(3) && is_float(c.dtype(c.arg(3)))) {
    const auto formula = [](const Expr& code, const Expr& zero, const Expr& scale) {
      return (code.cast(scale.type()) - zero) * scale;
    };
    weights = c.apply(formula, codes, c.reshape(c.arg(3), groups), scales);
  } else {
    NodeId zeros = c.scalar(1 << (bits - 1), DType::u8);
    if (c.has_arg(3)) {
      const NodeId bytes = c.reshape(c.arg(3), {channels, ceil_div(blocks * bits, 8)});
      zeros = c.reshape(unpacked(c, bytes, bits, blocks), groups);
    }
    weights = c.dequantize(codes, scales, zeros, bits <= 4);
  }
  weights = c.slice(c.reshape(weights, {channels, blocks * block}), 1, 0, depth);
  const NodeId y = matrix_product(c, c.arg(0), move_axis(c, weights, 0, 1));
  return c.has_arg(5) ? c.binary(ScalarOp::add, y, c.arg_of_shape(5, {channels})) : y;
}

// The table is dequantised once, and so is stored as any other embedding.
NodeId gather_block_quantized(Context& c) {
  NodeId codes = c.arg_of_rank(0, 2);
  const int rank = c.rank(codes);
  const NodeId scales = c.arg_of_rank(2, rank, rank);
  const int axis = normal_axis(c.integer("quantize_axis", 1), rank);
  const int64_t block = c.positive("block_size", 128);
  const int64_t bits = bits_of(c);
  std::optional<NodeId> zeros = c.optional_arg(3);
  int64_t middle = 0;
  if (!c.has_nibbles(codes)) {
    if (bits < 8 && axis != rank - 1) refuse("its packed codes must be quantised on the last axis");
    codes = unpacked(c, codes, bits, c.dim(codes, rank - 1) * 8 / bits);
    if (zeros) zeros = unpacked(c, c.arg_of_rank(3, rank, rank), bits, c.dim(scales, rank - 1));
    middle = 1 << (bits - 1);
  }
  Dims blocks = c.shape(codes);
  blocks[axis] = ceil_div(blocks[axis], block);
  const auto spread = [&](NodeId parameter) {
    if (c.shape(parameter) != blocks) {
      refuse("it has parameters of {} for {} blocks", shape_text(c.shape(parameter)),
             shape_text(blocks));
    }
    return c.slice(repeat_each(c, parameter, axis, block), axis, 0, c.dim(codes, axis));
  };
  const auto formula = [](const Expr& code, const Expr& zero, const Expr& scale) {
    return (code.cast(scale.type()) - zero.cast(scale.type())) * scale;
  };
  const NodeId table = c.apply(
      formula, codes, zeros ? spread(*zeros) : c.scalar(static_cast<double>(middle), DType::u8),
      spread(scales));
  c.require_integer(c.arg(1));
  return c.gather(table, c.arg(1), normal_axis(c.integer("gather_axis", 0), rank));
}

}  // namespace

Operators few_bit_operators() {
  return {
      {"com.microsoft.GatherBlockQuantized", gather_block_quantized, 4,
       "bits block_size gather_axis quantize_axis"},
      {"com.microsoft.MatMulNBits", matmul_n_bits, 6, "K N accuracy_level bits block_size"},
  };
}

}  // namespace systola::onnx_import
