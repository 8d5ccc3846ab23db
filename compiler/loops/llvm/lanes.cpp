// The lanes flush and make NaN canonical after each operation. Here a NaN keeps any bits until it
// is stored, and a value is flushed only if it can be subnormal and that can reach the result.
#include "compiler/loops/llvm/lanes.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "compiler/loops/llvm/convert.h"
#include "compiler/loops/llvm/operators.h"
#include "compiler/loops/llvm/rom_functions.h"
#include "core/scalar/lanes.h"

namespace systola::loops {
namespace {

using enum ScalarOp;

constexpr double kLeastNormal = 0x1p-126;

// What is known of a value before it is flushed.
struct Range {
  double least = kLeastNormal;  // a power of two that no magnitude but 0 is below
  double largest = kInfinity;
  bool may_be_nan = true;
};

double flushed(double constant) {
  return std::fabs(constant) < kLeastNormal ? std::copysign(0.0, constant) : constant;
}

// Covers the rounding of a result, and its overflow.
double rounded_up(double bound) {
  return bound < 0x1p127 ? bound * (1 + 0x1p-22) : kInfinity;
}

Range input_range(DType type, int32_t zero_point) {
  if (type == DType::f32) return {.least = 0x1p-149};
  if (type == DType::f16) return {.least = 0x1p-24};
  return {1, type == DType::i32 ? 0x1p31 : rounded_up(255 + std::fabs(zero_point)), false};
}

Range constant_range(double value) {
  if (!std::isfinite(value)) return {};
  return {value == 0 ? 0x1p127 : std::ldexp(1.0, std::ilogb(value)), std::fabs(value), false};
}

// Of an operation on `a` and `b`, which are flushed.
Range result_range(ScalarOp op, const Range& a, const Range& b) {
  const double least = std::min(a.least, b.least);
  const double largest = std::max(a.largest, b.largest);
  const bool has_nan = a.may_be_nan || b.may_be_nan;
  switch (op) {
    case neg:
    case abs:
    case min:
    case max:
    case select: return {least, largest, has_nan};
    case floor:
    case ceil:
    case round: return {1, largest + 1, has_nan};
    case add:
    case sub:
      // Terms that cancel are near each other, so both are multiples of this.
      return {std::min(least, std::max(a.least, b.least) * 0x1p-25),
              rounded_up(a.largest + b.largest), has_nan || std::isinf(largest)};
    case mul:
      return {std::min(a.least * b.least, 0x1p127), rounded_up(a.largest * b.largest),
              has_nan || std::isinf(largest)};
    case less:
    case less_equal:
    case equal: return {1, 1, false};
    case erf:
    case tanh: return {kLeastNormal, 1, has_nan};
    default: return {};
  }
}

// A value has a tolerance t if any magnitude up to t may stand for any other in it, and the result
// of the whole expression is the same. At 0 even the sign of a zero counts. This gives an operand's
// from that of the operation's result.
double operand_tolerance(ScalarOp op, int operand, double tolerance, const Range& other) {
  switch (op) {
    case neg:
    case abs:
    case min:
    case max: return tolerance;
    case select: return operand == 0 ? 0 : tolerance;
    case add:
    case sub: return tolerance * 0x1p-28;  // either the other term absorbs it, or both are small
    case mul: return tolerance / (2 * std::max(other.largest, 1.0));
    default: return 0;
  }
}

struct Facts {
  Range range;
  double tolerance = kInfinity;

  bool needs_flush() const { return range.least < kLeastNormal && tolerance < kLeastNormal; }
};

std::vector<Facts> analyse(std::span<const ExprStep> steps, const graph::LaneConversion& conversion,
                           std::span<const Number> inputs, DType result_type) {
  std::vector<Facts> facts(steps.size());
  const auto operand_range = [&](const ExprStep& step, int operand) {
    Range range = facts[step.args[operand]].range;
    range.least = std::max(range.least, kLeastNormal);
    return range;
  };
  for (size_t s = 0; s < steps.size(); ++s) {
    const Expr& part = steps[s].expr;
    const int last = arity(part.op()) - 1;
    if (part.op() == input) {
      const int i = part.input_index();
      facts[s].range = input_range(inputs[i].type(), conversion.input_zero_points[i]);
    } else if (part.is_constant()) {
      facts[s].range = constant_range(flushed(part.value()));
    } else {
      facts[s].range = result_range(part.op(), operand_range(steps[s], std::max(last - 1, 0)),
                                    operand_range(steps[s], last));
    }
  }
  facts.back().tolerance = is_float(result_type) ? 0 : 0.25;
  for (size_t s = steps.size(); s-- > 0;) {
    const ScalarOp op = steps[s].expr.op();
    for (int i = 0; i < arity(op); ++i) {
      const Range other = operand_range(steps[s], arity(op) - 1 - i);
      double& tolerance = facts[steps[s].args[i]].tolerance;
      tolerance = std::min(tolerance, operand_tolerance(op, i, facts[s].tolerance, other));
    }
  }
  return facts;
}

Number flush(const Number& x) {
  const Number bits = x.as(DType::i32);
  const Number magnitude = bits & 0x7fffffff;
  return (bits ^ choose(magnitude < 0x00800000, magnitude, 0)).as(DType::f32);
}

Number to_lane(const Number& x, int32_t zero_point) {
  return convert(is_byte(x.type()) ? x.to(DType::i32) - zero_point : x, DType::f32);
}

// The two orders of the operands disagree only on zeros, whose signs then combine, and on NaN.
Number ordered_extreme(ScalarOp op, const Number& a, const Number& b) {
  if (a.site().target.has_maximum) return intrinsic(op == max ? "maximum" : "minimum", {a, b});
  if (op == max) return -ordered_extreme(min, -a, -b);
  return (choose(a < b, a, b).as(DType::i32) | choose(b < a, b, a).as(DType::i32)).as(DType::f32);
}

Term apply_lane_operator(const Expr& part, std::span<const Term> operands, const Facts& facts) {
  const ScalarOp op = part.op();
  SYSTOLA_ASSERT(is_lane_op(op));
  if (op >= exp && op <= tanh) return {rom_function(op, operands[0].number)};
  const auto may_be_zero = [](const Term& term) { return term.constant.value_or(0) == 0; };
  if ((op == min || op == max) && facts.tolerance == 0 &&
      std::ranges::all_of(operands, may_be_zero)) {
    return {ordered_extreme(op, operands[0].number, operands[1].number)};
  }
  return apply_operator(part, operands);
}

// A last ReLU or Clip only narrows the bounds of the saturation.
Number to_code(std::span<const ExprStep> steps, std::span<const Term> terms, bool may_be_nan,
               DType type, int32_t zero_point) {
  double low = (type == DType::i8 ? -128.0 : 0.0) - zero_point;
  double high = low + 255;
  const double for_nan = std::clamp(0.0, low, high);
  size_t s = steps.size() - 1;
  while (steps[s].expr.op() == min || steps[s].expr.op() == max) {
    const int side = terms[steps[s].args[0]].constant ? 0 : 1;
    const double bound = terms[steps[s].args[side]].constant.value_or(kNan);
    if (std::isnan(bound)) break;
    (steps[s].expr.op() == max ? low : high) = std::clamp(bound, low, high);
    s = steps[s].args[1 - side];
  }
  const Number& x = terms[s].number;
  Number bounded = clamp_number(x, low, high);
  if (may_be_nan && low != for_nan) bounded = choose(is_nan(x), for_nan, bounded);
  return nearest_code(bounded, type, zero_point);
}

Number from_lane(std::span<const ExprStep> steps, std::span<const Term> terms, bool may_be_nan,
                 DType type, int32_t zero_point) {
  if (is_byte(type)) return to_code(steps, terms, may_be_nan, type, zero_point);
  const Number& x = terms.back().number;
  if (type == DType::i32) return convert(intrinsic("rint", {x}), DType::i32);
  const Number result = convert(x, type);
  if (!may_be_nan) return result;
  // Among integers, since LLVM may take one NaN for another.
  const bool is_single = type == DType::f32;
  return choose(is_nan(x), is_single ? kLaneNanBits : 0x7e00,
                result.as(is_single ? DType::u32 : DType::u16))
      .as(type);
}

std::optional<Number> stop_mask(const Stops& asked, const Number& x, const Range& range,
                                DType type) {
  const auto [low, high, is_float] = capacity_of(type);
  std::optional<Number> mask;
  if (asked.on_overflow && std::isfinite(high) && range.largest >= high) {
    const Number size = intrinsic("fabs", {x});
    mask = low == -high ? size >= double{high} : (x <= double{low}) | (x >= double{high});
    if (is_float) mask = *mask & (size < kInfinity);
  }
  if (asked.on_nan && !is_float && range.may_be_nan) mask = mask ? *mask | is_nan(x) : is_nan(x);
  return mask;
}

}  // namespace

LaneResult emit_lanes(const Site& site, const Expr& expr, const graph::LaneConversion& conversion,
                      std::span<const Number> inputs, DType result_type) {
  const std::vector<ExprStep> steps = flatten(expr);
  const std::vector<Facts> facts = analyse(steps, conversion, inputs, result_type);
  std::vector<Term> terms;
  for (size_t s = 0; s < steps.size(); ++s) {
    const Expr& part = steps[s].expr;
    if (part.op() == input) {
      const int i = part.input_index();
      terms.push_back({to_lane(inputs[i], conversion.input_zero_points[i])});
    } else if (part.is_constant()) {
      terms.push_back(constant_term(site, Expr::constant(flushed(part.value()))));
    } else {
      terms.push_back(apply_lane_operator(part, operands_of(steps[s], terms), facts[s]));
    }
    if (facts[s].needs_flush()) terms[s].number = flush(terms[s].number);
  }

  const Range& range = facts.back().range;
  return {from_lane(steps, terms, range.may_be_nan, result_type, conversion.output_zero_point),
          stop_mask(conversion.stops, terms.back().number, range, result_type)};
}

}  // namespace systola::loops
