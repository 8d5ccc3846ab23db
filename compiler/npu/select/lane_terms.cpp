#include "compiler/npu/select/lane_terms.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/scalar/lanes.h"

namespace systola::npu {
namespace {

using enum ScalarOp;

// A long chain of minima has a spelling for each of its members; no instruction needs them all.
constexpr size_t kMostSpellings = 24;
// How many factors down a product is searched for one that takes a minus sign for nothing.
constexpr int kSignDepth = 3;

bool is_comparison(ScalarOp op) {
  return op == less || op == less_equal || op == equal;
}

std::array<std::pair<TermId, TermId>, 2> both_orders(const Term& term) {
  return {{{term.args[0], term.args[1]}, {term.args[1], term.args[0]}}};
}

int64_t family_of(const Term& constant) {
  return constant.scale > 0 ? -constant.scale : int64_t{constant.leaf & INT32_MAX};
}

}  // namespace

float Term::value() const {
  return std::bit_cast<float>(leaf);
}

bool reveals_sign_of_zero(const Expr& expr) {
  return std::ranges::any_of(flatten(expr), [](const ExprStep& step) {
    return step.expr.op() == recip || step.expr.op() == rsqrt;
  });
}

size_t Terms::Hash::operator()(const Term& term) const {
  size_t hash = term.leaf + static_cast<size_t>(term.op);
  for (const TermId arg : term.args) hash = hash * 1'000'003 + static_cast<size_t>(arg);
  return hash;
}

bool Terms::has_constant(float value) const {
  return ids_.contains({.leaf = std::bit_cast<uint32_t>(value)});
}

TermId Terms::intern(const Term& term) {
  const auto [found, is_new] = ids_.try_emplace(term, size());
  if (is_new) {
    terms_.push_back(term);
    spellings_.emplace_back();
  }
  return found->second;
}

TermId Terms::constant(float value, int scale) {
  float flushed = 0;
  to_lanes(DType::f32, &value, 0, &flushed, 1);
  return intern({.leaf = std::bit_cast<uint32_t>(flushed), .scale = scale});
}

// A tensor that is read twice brings its scale twice, and the two are one.
TermId Terms::add_scale(const Expr& scale, Term reader) {
  const auto [found, is_new] = scales_.try_emplace(scale.identity());
  if (is_new) {
    const auto value = static_cast<float>(scale.value());
    reader.leaf = std::bit_cast<uint32_t>(value);
    found->second = constant(value, scale_number(reader));
    sources_.try_emplace(family_of(terms_[found->second]), scale.identity());
  }
  return found->second;
}

int Terms::scale_number(const Term& term) {
  return scale_numbers_.try_emplace(term, std::ssize(scale_numbers_) + 1).first->second;
}

TermId Terms::apply(ScalarOp op, TermId a, TermId b, TermId c) {
  if (is_commutative(op) && a > b) std::swap(a, b);
  const Term term{op, {a, b, c}};
  if (op == ScalarOp::select && terms_[a].is_constant()) return terms_[a].value() != 0 ? b : c;
  std::vector<Expr> constants;
  bool is_scaled = false;
  for (int i = 0; i < arity(op); ++i) {
    const Term& arg = terms_[term.args[i]];
    if (op == ScalarOp::select || !arg.is_constant()) continue;
    if (std::isnan(arg.value()) && !is_comparison(op)) return term.args[i];
    constants.push_back(Expr::constant(arg.value()));
    is_scaled |= arg.scale > 0;
  }
  if (std::ssize(constants) < arity(op)) return intern(term);
  float value = 0;
  LaneEvaluator(Expr::apply(op, constants)).run({}, &value, 1);
  // No scale can change a zero, an infinity or a NaN.
  return constant(value, is_scaled && std::isnormal(value) ? scale_number(term) : 0);
}

TermId Terms::add(const Expr& expr) {
  std::vector<TermId> ids;
  for (const ExprStep& step : flatten(expr)) {
    Term term{step.expr.op()};
    for (int i = 0; i < arity(term.op); ++i) term.args[i] = ids[step.args[i]];
    const Term reader = term;
    for (int i = 0; i < arity(term.op); ++i) {
      if (term.args[i] == kNoTerm) term.args[i] = add_scale(step.expr.arg(i), reader);
    }
    if (step.expr.is_scale()) {
      ids.push_back(step.uses > 0 ? kNoTerm : add_scale(step.expr, term));
    } else if (term.is_constant()) {
      ids.push_back(constant(static_cast<float>(step.expr.value())));
    } else if (term.op == input) {
      ids.push_back(intern({.op = input, .leaf = static_cast<uint32_t>(step.expr.input_index())}));
    } else {
      // Its halves are numbered below it, so that they can be computed before it.
      if (term.op == ScalarOp::select) split_select(term);
      ids.push_back(apply(term.op, term.args[0], term.args[1], term.args[2]));
    }
    if (ids.back() != kNoTerm && terms_[ids.back()].is_constant())
      sources_.try_emplace(family_of(terms_[ids.back()]), step.expr.identity());
  }
  return ids.back();
}

const void* Terms::source_of(TermId constant) const {
  const auto found = sources_.find(family_of(terms_[constant]));
  return found == sources_.end() ? nullptr : found->second;
}

TermId Terms::negated(TermId id) {
  const Term& term = terms_[id];
  if (term.is_constant()) return constant(-term.value(), term.scale);
  return term.op == neg ? term.args[0] : apply(neg, id);
}

TermId Terms::replaced(TermId id, std::map<TermId, TermId>& replacements) {
  if (const auto known = replacements.find(id); known != replacements.end()) return known->second;
  Term term = terms_[id];
  if (term.is_leaf()) return id;
  for (int i = 0; i < arity(term.op); ++i) term.args[i] = replaced(term.args[i], replacements);
  return replacements[id] = apply(term.op, term.args[0], term.args[1], term.args[2]);
}

// Adding -0 changes no number, so a select of three streams is a sum of two selects of two.
TermId Terms::split_select(const Term& term) {
  const auto [condition, if_true, if_false] = term.args;
  const TermId nothing = constant(-0.0F);
  const TermId first = apply(ScalarOp::select, condition, if_true, nothing);
  return apply(ScalarOp::add, first, apply(ScalarOp::select, condition, nothing, if_false));
}

bool Terms::is_number(TermId id, float value) const {
  return terms_[id].is_literal() && terms_[id].leaf == std::bit_cast<uint32_t>(value);
}

bool Terms::absorbs_sign(TermId id, int depth) const {
  const Term& term = terms_[id];
  if (term.is_constant() || term.op == neg) return true;
  return term.op == mul && depth > 0 &&
         (absorbs_sign(term.args[0], depth - 1) || absorbs_sign(term.args[1], depth - 1));
}

// One plus an error function or a hyperbolic tangent: 0, or from 2^-24 to 2.
bool Terms::is_gate(TermId id) const {
  return terms_[id].op == ScalarOp::add &&
         std::ranges::any_of(both_orders(terms_[id]), [&](const auto& pair) {
           const ScalarOp curve = terms_[pair.first].op;
           return (curve == erf || curve == tanh) && is_number(pair.second, 1);
         });
}

// Whether the choice is immaterial when `x` has the value.
bool Terms::branches_agree(const Term& select, TermId x, float value) {
  std::map<TermId, TermId> replacements{{x, constant(value)}};
  const TermId a = replaced(select.args[1], replacements);
  const TermId b = replaced(select.args[2], replacements);
  return a == b || (zeros_alike_ && is_number(a, 0) && is_number(b, -0.0F)) ||
         (zeros_alike_ && is_number(b, 0) && is_number(a, -0.0F));
}

void Terms::respell_sum(const Term& term, std::vector<TermId>& found) {
  for (const auto& [a, b] : both_orders(term)) {
    if (absorbs_sign(b, kSignDepth)) found.push_back(apply(sub, a, negated(b)));
  }
  if (term.args[0] == term.args[1]) found.push_back(apply(mul, term.args[0], constant(2)));
}

void Terms::respell_product(const Term& term, std::vector<TermId>& found) {
  for (const auto& [a, b] : both_orders(term)) {
    if (is_number(b, 2)) found.push_back(apply(ScalarOp::add, a, a));
    if (is_number(b, 0.5F) && is_gate(a)) {
      const auto [first, second, none] = terms_[a].args;
      found.push_back(apply(ScalarOp::add, apply(mul, is_number(first, 1) ? second : first, b), b));
    }
    if (is_number(b, -1)) found.push_back(apply(neg, a));
    if (absorbs_sign(b, kSignDepth)) found.push_back(apply(neg, apply(mul, a, negated(b))));
  }
  if (const Term& root = terms_[term.args[0]]; term.args[0] == term.args[1] && root.op == sub) {
    const TermId reversed = apply(sub, root.args[1], root.args[0]);
    found.push_back(apply(mul, reversed, reversed));
  }
}

// The lanes order all numbers, both zeros included, and pass NaN on.
void Terms::respell_extreme(const Term& term, std::vector<TermId>& found) {
  const ScalarOp op = term.op;
  const ScalarOp opposite = op == ScalarOp::min ? ScalarOp::max : ScalarOp::min;
  for (const auto& [first, outer] : both_orders(term)) {
    const Term& inner = terms_[first];
    if (inner.op != op && inner.op != opposite && inner.op != mul) continue;
    for (const auto& [x, other] : both_orders(inner)) {
      if (inner.op == op) found.push_back(apply(op, apply(op, x, outer), other));
      if (!terms_[other].is_constant()) continue;
      const float number = terms_[other].value();
      if (inner.op == opposite && terms_[outer].is_constant() &&
          (op == ScalarOp::min ? number < terms_[outer].value() : number > terms_[outer].value())) {
        found.push_back(apply(opposite, apply(op, x, outer), other));
      }
      if (op == ScalarOp::max && inner.op == mul && x == outer && terms_[other].is_literal() &&
          number > 0 && number <= 1) {
        found.push_back(apply(ScalarOp::select, apply(less, x, constant(0)), first, x));
      }
    }
  }
}

void Terms::respell_select(const Term& term, std::vector<TermId>& found) {
  const auto [condition, if_true, if_false] = term.args;
  const Term& test = terms_[condition];
  if (!terms_[if_true].is_constant() && !terms_[if_false].is_constant()) {
    found.push_back(split_select(term));
  }
  if (is_comparison(test.op) && is_number(if_true, 1) && is_number(if_false, 0)) {
    found.push_back(condition);
  }
  if (test.op != less && test.op != less_equal) return;
  const ScalarOp other = test.op == less ? less_equal : less;
  for (const auto& [x, bound] : both_orders(test)) {
    const float limit = terms_[bound].value();
    if (!terms_[bound].is_literal() || std::isnan(limit)) continue;
    if (branches_agree(term, x, NAN)) {
      const TermId inverse = apply(other, test.args[1], test.args[0]);
      found.push_back(apply(ScalarOp::select, inverse, if_false, if_true));
    }
    if (branches_agree(term, x, limit) && (limit != 0 || branches_agree(term, x, -limit))) {
      const TermId shifted = apply(other, test.args[0], test.args[1]);
      found.push_back(apply(ScalarOp::select, shifted, if_true, if_false));
    }
  }
}

std::vector<TermId> Terms::respelled(TermId id) {
  const Term& term = terms_[id];
  std::vector<TermId> found;
  if (term.is_leaf()) return found;
  const Term& first = terms_[term.args[0]];
  switch (term.op) {
    case ScalarOp::add: respell_sum(term, found); break;
    case sub: found.push_back(apply(ScalarOp::add, term.args[0], negated(term.args[1]))); break;
    case mul: respell_product(term, found); break;
    case ScalarOp::min:
    case ScalarOp::max: respell_extreme(term, found); break;
    case ScalarOp::select: respell_select(term, found); break;
    case abs:
      if (first.op == sub) found.push_back(apply(abs, apply(sub, first.args[1], first.args[0])));
      break;
    case neg:
      found.push_back(apply(mul, term.args[0], constant(-1)));
      if (first.op != mul) break;
      for (const auto& [a, b] : both_orders(first)) found.push_back(apply(mul, a, negated(b)));
      break;
    default: break;
  }
  return found;
}

const std::vector<TermId>& Terms::spellings(TermId id) {
  std::vector<TermId>& all = spellings_[id];
  if (!all.empty()) return all;
  all.push_back(id);
  for (size_t next = 0; next < all.size(); ++next) {
    for (const TermId found : respelled(all[next])) {
      if (all.size() < kMostSpellings && std::ranges::count(all, found) == 0) all.push_back(found);
    }
  }
  return all;
}

// Of x * (gate * 0.5), as the quantiser leaves it before a scale for each channel.
std::vector<TermId> Terms::with_half_moved(TermId id) {
  if (terms_[id].op != mul) return {};
  for (const auto& [x, halved] : both_orders(terms_[id])) {
    if (terms_[halved].op != mul) continue;
    for (const auto& [gate, half] : both_orders(terms_[halved])) {
      if (!is_gate(gate) || !is_number(half, 0.5F)) continue;
      return {apply(mul, apply(mul, x, half), gate), apply(mul, apply(mul, x, gate), half)};
    }
  }
  return {};
}

// Halving is exact but where a value underflows, and moving it across a gate also where one
// overflows. With a moderate scale, both spellings then round to 0, or both saturate.
std::vector<TermId> Terms::integer_spellings(TermId id) {
  std::vector<TermId> all{id};
  if (terms_[id].op != mul) return all;
  for (const auto& [value, scale] : both_orders(terms_[id])) {
    if (terms_[scale].op == ScalarOp::input) {
      for (const TermId gelu : with_half_moved(value)) all.push_back(apply(mul, gelu, scale));
    }
    const float factor = terms_[scale].value();
    if (!terms_[scale].is_constant() || terms_[value].is_leaf() ||
        !(std::fabs(factor) > 0x1p-60F && std::fabs(factor) < 0x1p60F)) {
      continue;
    }
    const TermId half = constant(0.5F);
    const auto offer = [&](TermId halved) {
      all.push_back(apply(mul, halved, constant(2 * factor, terms_[scale].scale)));
    };
    offer(apply(mul, value, half));
    if (terms_[value].op != mul) continue;
    for (const auto& [x, gate] : both_orders(terms_[value])) {
      if (!is_gate(gate)) continue;
      offer(apply(mul, apply(mul, x, half), gate));
      offer(apply(mul, x, apply(mul, gate, half)));
    }
  }
  return all;
}

}  // namespace systola::npu
