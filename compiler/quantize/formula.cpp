#include "compiler/quantize/formula.h"

#include <algorithm>
#include <unordered_map>

namespace systola::quantize {
namespace {

LazyTensor divided_constant(const LazyTensor& tensor, double divisor) {
  return {tensor.type(), [=] {
            Tensor result(DType::f32, tensor.type().shape);
            std::ranges::transform(tensor.get().values<float>(), result.values<float>().begin(),
                                   [=](float x) { return static_cast<float>(x / divisor); });
            return result;
          }};
}

class Divider {
 public:
  Divider(Formula& formula, double divisor) : formula_(formula), divisor_(divisor) {
    for (const ExprStep& step : flatten(formula.expr)) uses_[step.expr.identity()] = step.uses;
  }

  // Whether `x` can take the divisor without a further operation.
  bool absorbs(const Expr& x) const {
    using enum ScalarOp;
    if (x.is_constant()) return true;
    if (uses_.at(x.identity()) > 1) return false;
    switch (x.op()) {
      case input: {
        const auto& constant = formula_.sources[x.input_index()].constant;
        return constant && constant->type().dtype == DType::f32;
      }
      case mul: return absorbs(x.arg(1)) || absorbs(x.arg(0));
      case add:
      case sub:
      case min:
      case max: return absorbs(x.arg(0)) && absorbs(x.arg(1));
      default: return false;
    }
  }

  Expr absorb(const Expr& x) {
    if (x.is_constant()) return Expr::constant(x.value() / divisor_);
    if (x.op() == ScalarOp::input) {
      LazyTensor& constant = *formula_.sources[x.input_index()].constant;
      constant = divided_constant(constant, divisor_);
      return x;
    }
    if (x.op() != ScalarOp::mul) return x.with_args({absorb(x.arg(0)), absorb(x.arg(1))});
    return absorbs(x.arg(1)) ? x.arg(0) * absorb(x.arg(1)) : absorb(x.arg(0)) * x.arg(1);
  }

 private:
  Formula& formula_;
  double divisor_;
  std::unordered_map<const void*, int> uses_;
};

}  // namespace

Formula Formula::of_node(graph::NodeId node, int32_t zero_point) {
  return {Expr::input(0), {{node, zero_point}}};
}

Formula Formula::of_constant(LazyTensor value) {
  return {Expr::input(0), {{.constant = std::move(value)}}};
}

Formula combine(const Expr& expr, std::span<const Formula> inputs) {
  Formula result;
  std::vector<Expr> parts;
  for (const Formula& input : inputs) {
    std::vector<Expr> renumbered;
    for (const Formula::Source& source : input.sources) {
      renumbered.push_back(Expr::input(static_cast<int>(result.sources.size())));
      result.sources.push_back(source);
    }
    parts.push_back(substitute(input.expr, renumbered));
  }
  result.expr = substitute(expr, parts);
  return result;
}

Formula divided(Formula formula, double divisor) {
  Divider divider(formula, divisor);
  formula.expr = divider.absorbs(formula.expr) ? divider.absorb(formula.expr)
                                               : formula.expr * Expr::constant(1 / divisor);
  return formula;
}

}  // namespace systola::quantize
