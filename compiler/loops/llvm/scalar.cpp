#include "compiler/loops/llvm/scalar.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "compiler/loops/llvm/convert.h"
#include "compiler/loops/llvm/lanes.h"
#include "compiler/loops/llvm/operators.h"
#include "core/scalar/lanes.h"

namespace systola::loops {
namespace {

llvm::Value* stored(const Number& x, DType type) {
  return convert(x, type).to(storage_type(type)).value();
}

// `byte(round(x) + zero_point)`, in half the instructions that its steps would take.
std::optional<Number> quantization(std::span<const ExprStep> steps, const ExprStep& cast,
                                   std::span<const Term> terms) {
  const DType type = cast.expr.type();
  if (cast.expr.op() != ScalarOp::cast || !is_byte(type)) return std::nullopt;
  const ExprStep* rounded = &steps[cast.args[0]];
  double zero_point = 0;
  if (rounded->expr.op() == ScalarOp::add) {
    zero_point = terms[rounded->args[1]].constant.value_or(0.5);
    rounded = &steps[rounded->args[0]];
  }
  if (rounded->expr.op() != ScalarOp::round || rounded->expr.type() != DType::f32 ||
      zero_point != std::floor(zero_point) || std::fabs(zero_point) > UINT8_MAX)
    return std::nullopt;
  const Number& x = terms[rounded->args[0]].number;
  const double low = (type == DType::i8 ? INT8_MIN : 0) - zero_point;
  Number bounded = clamp_number(x, low, low + UINT8_MAX);
  if (type == DType::i8) bounded = choose(is_nan(x), -zero_point, bounded);
  return nearest_code(bounded, type, static_cast<int32_t>(zero_point));
}

Number emit_plain(const Site& site, const Expr& expr, std::span<const Number> inputs) {
  std::vector<Term> terms;
  const std::vector<ExprStep> steps = flatten(expr);
  for (const ExprStep& step : steps) {
    const Expr& part = step.expr;
    if (part.op() == ScalarOp::input) {
      terms.push_back({convert(inputs[part.input_index()], part.type())});
    } else if (part.is_constant()) {
      terms.push_back(constant_term(site, part));
    } else if (const std::optional<Number> code = quantization(steps, step, terms)) {
      terms.push_back({*code});
    } else {
      terms.push_back(apply_operator(part, operands_of(step, terms)));
    }
  }
  return terms.back().number;
}

}  // namespace

bool is_self_contained(const Expr& expr) {
  return std::ranges::none_of(flatten(expr), [](const ExprStep& step) {
    return needs_libm(step.expr.op(), step.expr.type());
  });
}

llvm::Value* emit_expr(llvm::IRBuilderBase& builder, const ScalarTarget& target, const Expr& expr,
                       const std::optional<graph::LaneConversion>& lanes,
                       const ExprOperands& operands, llvm::Value** stops) {
  const Site site{&builder, target, operands.width};
  std::vector<Number> inputs;
  for (size_t i = 0; i < operands.inputs.size(); ++i) {
    inputs.emplace_back(site, operands.inputs[i], storage_type(operands.input_types[i]));
  }
  if (!lanes) return stored(emit_plain(site, expr, inputs), operands.result_type);
  const LaneResult result =
      emit_lanes(site, expr, *lanes, inputs, storage_type(operands.result_type));
  if (result.stops && stops != nullptr) *stops = result.stops->value();
  return result.stored.value();
}

llvm::Value* emit_cast(llvm::IRBuilderBase& builder, const ScalarTarget& target, llvm::Value* value,
                       DType from, DType to) {
  if (from == to) return value;
  const Site site{&builder, target, width_of(value)};
  return stored(Number(site, value, storage_type(from)), to);
}

}  // namespace systola::loops
