// A nest's accumulators are combined one by one, so each bin has its own, and the two that count
// are picked at the end.
#include "compiler/loops/lower/lane_sum.h"

#include <cmath>
#include <functional>

#include "compiler/loops/lower/reduction.h"
#include "core/scalar/lane_sum.h"

namespace systola::loops {
namespace {

using graph::ReduceOp;

constexpr int kBins = 9;  // reach past the largest float32
// A float64 adds so many slices exactly, and sooner than an int64.
constexpr int64_t kMostFloatTerms = int64_t{1} << 21;

Expr real(double value) {
  return Expr::constant(value, DType::f64);
}

Expr whole(int64_t value) {
  return Expr::integer(value, DType::i64);
}

Expr is_less(const Expr& a, const Expr& b) {
  return Expr::apply(ScalarOp::less, {a, b});
}

double unit_of(int bin) {
  return std::ldexp(1.0, bin * LaneSum::kBinBits - LaneSum::kFinestShift);
}

Access add_total(Nest& nest, DType type) {
  return nest.add_accumulator(type, 0, combination(ReduceOp::sum, type));
}

// `high` * 2^32 + `low`, rounded once to float32's precision.
Expr joined(const Expr& high, const Expr& low) {
  const Expr bin = whole(int64_t{1} << LaneSum::kBinBits);
  const Expr part = whole(1 << 20);
  const Expr carry = low / bin;
  const Expr top = (high + carry) / part;
  const Expr upper = top.cast(DType::f64) * real(0x1p52);
  const Expr lower = ((high + carry - top * part) * bin + (low - carry * bin)).cast(DType::f64);
  const Expr sum = upper + lower;
  const Expr lost = lower - (sum - upper);
  // What the float64 lost matters only if it lies midway between two float32.
  const Expr near = sum.cast(DType::f32).cast(DType::f64);
  const Expr other = sum + (sum - near);
  const Expr is_midway =
      Expr::apply(ScalarOp::equal, {other.cast(DType::f32).cast(DType::f64), other});
  return select(is_midway * is_less(real(0), lost * (sum - near)), other, near);
}

Access sum_of_codes(Nest& nest, const Access& term, int32_t zero_point, DType type) {
  const Access total = add_total(nest, DType::i64);
  const Access value = nest.add_temporary(DType::f32);
  const Expr sum = Expr::input(0, DType::i64);
  const Expr centred = Expr::input(1, type).cast(DType::i64) - whole(zero_point);
  nest.update = {Assign{total, sum + centred, {Read{total}, Read{term}}}};
  nest.finish = {Assign{value, sum.cast(DType::f32), {Read{total}}}};
  return value;
}

// The value for the lower of the two bins that count.
Expr of_lower_bin(const Expr& largest, const std::function<Expr(int bin)>& value) {
  Expr chosen = value(0);
  for (int bin = 2; bin < kBins; ++bin)
    chosen = select(is_less(largest, Expr::constant(unit_of(bin))), chosen, value(bin - 1));
  return chosen;
}

Expr unit_for(const Expr& largest) {
  return of_lower_bin(largest, [](int bin) { return real(unit_of(bin)); });
}

}  // namespace

void largest_in_lanes(Nest& nest, const Access& term, const Access& largest) {
  const Access most = nest.add_accumulator(DType::f32, 0, combination(ReduceOp::max, DType::f32));
  const Expr size = Expr::apply(
      ScalarOp::abs, {Expr::input(1, nest.function.buffers[term.buffer].dtype).cast(DType::f32)});
  // A NaN decides the sum whatever the bins.
  nest.update = {Assign{
      most, select(is_less(Expr::input(0), size), size, Expr::input(0)), {Read{most}, Read{term}}}};
  nest.finish = {copy(largest, DType::f32, {most}, DType::f32)};
}

Access sum_in_lanes(Nest& nest, const Access& term, int32_t zero_point, int64_t terms,
                    const std::optional<Access>& known) {
  const DType term_type = nest.function.buffers[term.buffer].dtype;
  if (is_byte(term_type)) return sum_of_codes(nest, term, zero_point, term_type);

  const Access largest =
      known ? *known : nest.add_accumulator(DType::f32, 0, combination(ReduceOp::max, DType::f32));
  // What is not finite is summed apart, where infinities of both signs make a NaN.
  const Access wild = add_total(nest, DType::f32);
  const Access value = nest.add_temporary(DType::f32);
  const Access rest = nest.add_temporary(DType::f64);
  const Access slice = nest.add_temporary(DType::f64);
  const Expr size = Expr::apply(ScalarOp::abs, {Expr::input(1)});
  const Expr is_finite = is_less(size, Expr::constant(INFINITY));
  const Expr zero = Expr::constant(0);
  const auto of_value = [&](const Access& target, const Expr& expr) {
    return Assign{target, expr, {Read{target}, Read{value}}};
  };
  nest.update = {Assign{value, Expr::input(0), {Read{term}}, graph::LaneConversion{{zero_point}}},
                 of_value(wild, Expr::input(0) + select(is_finite, zero, Expr::input(1)))};
  // With the bins known, the lower of the two stands in the place of the first.
  Expr magnitude = select(is_finite, size, zero).cast(DType::f64);
  if (known) {
    magnitude = magnitude * of_lower_bin(Expr::input(0),
                                         [](int bin) { return real(unit_of(0) / unit_of(bin)); });
  } else {
    nest.update.emplace_back(of_value(largest, max(Expr::input(0), size)));
  }
  nest.update.emplace_back(Assign{rest, magnitude, {Read{largest}, Read{value}}});

  const DType type = terms <= kMostFloatTerms ? DType::f64 : DType::i64;
  const Expr a = Expr::input(0, DType::f64);
  const Expr b = Expr::input(1, DType::f64);
  const Expr is_negative = is_less(Expr::input(2), zero);
  const Expr added =
      Expr::input(0, type) + select(is_negative, Expr::apply(ScalarOp::neg, {b}), b).cast(type);
  const int bins = known ? 2 : kBins;
  std::vector<Operand> totals(bins);
  for (int bin = bins; bin-- > 0;) {
    const Access total = add_total(nest, type);
    append(nest.update,
           {Assign{slice, Expr::apply(ScalarOp::floor, {a * real(1 / unit_of(bin))}), {Read{rest}}},
            Assign{rest, a - b * real(unit_of(bin)), {Read{rest}, Read{slice}}},
            Assign{total, added, {Read{total}, Read{slice}, Read{value}}}});
    totals[bin] = Read{total};
  }

  totals.insert(totals.end(), {Read{largest}, Read{wild}});
  const auto total_of = [&](int above) {
    const auto input = [&](int bin) { return Expr::input(bin + above, type); };
    return (known ? input(0) : of_lower_bin(Expr::input(bins), input)).cast(DType::i64);
  };
  const Expr sum = joined(total_of(1), total_of(0)) * unit_for(Expr::input(bins));
  const Expr is_subnormal = is_less(Expr::apply(ScalarOp::abs, {sum}), real(0x1p-126));
  const Expr flushed = select(is_subnormal, sum * real(0), sum).cast(DType::f32);
  const Expr not_finite = Expr::input(bins + 1);
  nest.finish = {Assign{value, select(not_finite, not_finite, flushed), std::move(totals)}};
  return value;
}

}  // namespace systola::loops
