#include "compiler/passes/autodiff/derivative.h"

#include <numbers>

namespace systola::passes {
namespace {

using enum ScalarOp;

Expr number(double value) {
  return Expr::constant(value);
}

Expr call(ScalarOp op, const Expr& x) {
  return Expr::apply(op, {x});
}

Expr is_less(const Expr& a, const Expr& b) {
  return Expr::apply(less, {a, b});
}

// Of an operation by one of its operands.
Expr partial(const Expr& x, int operand, bool through_roundings) {
  Expr one = number(1);
  Expr y = x.cast(DType::f32);
  const Expr a = x.arg(0).cast(DType::f32);
  const Expr b = x.args().back().cast(DType::f32);
  const bool is_first = operand == 0;
  switch (x.op()) {
    case cast:
      return is_float(x.type()) || (through_roundings && x.type() != DType::boolean) ? one : Expr();
    case floor:
    case ceil:
    case round: return through_roundings ? one : Expr();
    case add: return one;
    case neg: return number(-1);
    case abs: return is_less(number(0), a) - is_less(a, number(0));
    case exp: return y;
    case log: return one / a;
    case sqrt: return number(0.5) / y;
    case rsqrt: return number(-0.5) * y / a;
    case recip: return call(neg, y * y);
    case erf: return number(2 * std::numbers::inv_sqrtpi) * call(exp, call(neg, a * a));
    case tanh: return one - y * y;
    case sin: return call(cos, a);
    case cos: return call(neg, call(sin, a));
    case tan: return one + y * y;
    case asin: return call(rsqrt, one - a * a);
    case acos: return call(neg, call(rsqrt, one - a * a));
    case atan: return one / (one + a * a);
    case sinh: return call(cosh, a);
    case cosh: return call(sinh, a);
    case asinh: return call(rsqrt, a * a + one);
    case acosh: return call(rsqrt, a * a - one);
    case atanh: return one / (one - a * a);
    case sub: return number(is_first ? 1 : -1);
    case mul: return is_first ? b : a;
    case div: return is_first ? one / b : call(neg, y / b);
    case mod:
    case fmod: return is_first ? one : (y - a) / b;
    case pow: return is_first ? b * Expr::apply(pow, {a, b - one}) : y * call(log, a);
    case min: return is_first ? is_less(a, b) : is_less(b, a);
    case max: return is_first ? is_less(b, a) : is_less(a, b);
    default: return {};
  }
}

}  // namespace

Expr derivative(const Expr& expr, int input, bool through_roundings) {
  std::vector<Expr> slopes;
  for (const auto& [x, args, uses] : flatten(expr)) {
    Expr slope;
    if (x.op() == ScalarOp::input && x.input_index() == input) {
      slope = number(1);
    } else if (x.op() == ScalarOp::select && (slopes[args[1]] || slopes[args[2]])) {
      // Not a product with the condition: the branch that is not taken may have no finite slope.
      const auto branch = [&](int step) { return slopes[step] ? slopes[step] : number(0); };
      slope = systola::select(x.arg(0), branch(args[1]), branch(args[2]));
    }
    for (int i = 0; i < arity(x.op()); ++i) {
      const Expr factor = slopes[args[i]] ? partial(x, i, through_roundings) : Expr();
      if (factor) slope = slope ? slope + factor * slopes[args[i]] : factor * slopes[args[i]];
    }
    slopes.push_back(slope);
  }
  return slopes.back();
}

}  // namespace systola::passes
