#include "compiler/onnx/scalar_math.h"

#include <cmath>

namespace systola::onnx_import {
namespace {

void check_operand(ScalarOp op, DType type) {
  const bool needs_float = op >= ScalarOp::floor && op <= ScalarOp::atanh;
  const bool needs_integer = op >= ScalarOp::bit_and && op <= ScalarOp::shift_right;
  if (is_float(type) ? needs_integer : needs_float) {
    refuse("{} is not defined on {}", name_of(op), name_of(type));
  }
}

}  // namespace

Expr like(const Expr& x, double value) {
  if (!is_float(x.type()) && (value != std::trunc(value) || std::isinf(value))) {
    refuse("it needs floating-point operands, not {}", name_of(x.type()));
  }
  return Expr::constant(value, x.type());
}

Expr call(ScalarOp op, const Expr& x) {
  check_operand(op, x.type());
  return Expr::apply(op, {x});
}

Expr call(ScalarOp op, const Expr& a, const Expr& b) {
  check_operand(op, a.type());
  return Expr::apply(op, {a, b});
}

}  // namespace systola::onnx_import
