#include "compiler/loops/index.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace systola::loops {
namespace {

using Operation = Index::Operation;

// True if the parts of a sum that is never negative are never negative either.
bool has_positive_parts(const Index& index) {
  return index.constant() >= 0 && std::ranges::all_of(index.terms(), [](const Index::Term& term) {
           return term.factor > 0 &&
                  !(term.operation && term.operation->kind == Operation::minimum);
         });
}

Index apply(Operation::Kind kind, const Index& a, const Index& b) {
  if (kind == Operation::minimum) return min(a, b);
  return kind == Operation::quotient ? a / b.constant() : a % b.constant();
}

Interval bounds_of(const Operation& operation, const std::function<Interval(Var)>& range) {
  const Interval a = operation.a.bounds(range);
  const Interval b = operation.b.bounds(range);
  if (operation.kind == Operation::minimum)
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  const int64_t low = std::max<int64_t>(a.low, 0);
  const Interval quotient{low / b.low, a.high / b.low};
  if (operation.kind == Operation::quotient) return quotient;
  return quotient.low == quotient.high ? Interval{low % b.low, a.high % b.low}
                                       : Interval{0, b.low - 1};
}

}  // namespace

std::optional<int64_t> Index::as_constant() const {
  return terms_.empty() ? std::optional(constant_) : std::nullopt;
}

bool Index::uses(Var var) const {
  return stride(var) != 0;
}

std::optional<int64_t> Index::stride(Var var) const {
  int64_t stride = 0;
  for (const Term& term : terms_) {
    if (!term.operation) {
      if (term.var == var) stride = term.factor;
    } else if (term.operation->a.uses(var) || term.operation->b.uses(var)) {
      return std::nullopt;
    }
  }
  return stride;
}

Index Index::substitute(const std::function<Index(Var)>& value) const {
  Index sum = constant_;
  for (const auto& [factor, var, operation] : terms_) {
    const Index part = operation ? apply(operation->kind, operation->a.substitute(value),
                                         operation->b.substitute(value))
                                 : value(var);
    sum = sum + part * factor;
  }
  return sum;
}

Index Index::substitute(Var var, const Index& value) const {
  return substitute([&](Var other) { return other == var ? value : Index(other); });
}

Interval Index::bounds(const std::function<Interval(Var)>& range) const {
  Interval sum{constant_, constant_};
  for (const auto& [factor, var, operation] : terms_) {
    const Interval part = operation ? bounds_of(*operation, range) : range(var);
    sum.low = checked_add(sum.low, checked_mul(factor, factor > 0 ? part.low : part.high));
    sum.high = checked_add(sum.high, checked_mul(factor, factor > 0 ? part.high : part.low));
  }
  return sum;
}

std::string Index::text(const std::function<std::string(Var)>& name) const {
  std::string text;
  const auto append = [&](int64_t sign, const std::string& part) {
    if (text.empty()) {
      text = (sign < 0 ? "-" : "") + part;
    } else {
      text += (sign < 0 ? " - " : " + ") + part;
    }
  };
  for (const auto& [factor, var, operation] : terms_) {
    std::string part;
    if (operation) {
      constexpr const char* kNames[] = {"div", "mod", "min"};
      part = fmt::format("{}({}, {})", kNames[operation->kind], operation->a.text(name),
                         operation->b.text(name));
    } else {
      part = name(var);
    }
    append(factor, std::abs(factor) == 1 ? part : fmt::format("{}*{}", std::abs(factor), part));
  }
  if (constant_ != 0 || text.empty()) append(constant_, std::to_string(std::abs(constant_)));
  return text;
}

std::strong_ordering Index::compare_atoms(const Term& a, const Term& b) {
  if (a.operation == b.operation) return a.var <=> b.var;
  if (!a.operation || !b.operation) return bool(a.operation) <=> bool(b.operation);
  if (const auto order = a.operation->kind <=> b.operation->kind; order != 0) return order;
  if (const auto order = compare(a.operation->a, b.operation->a); order != 0) return order;
  return compare(a.operation->b, b.operation->b);
}

std::strong_ordering Index::compare(const Index& a, const Index& b) {
  if (a.constant_ != b.constant_) return a.constant_ <=> b.constant_;
  return std::lexicographical_compare_three_way(
      a.terms_.begin(), a.terms_.end(), b.terms_.begin(), b.terms_.end(),
      [](const Term& x, const Term& y) {
        return x.factor != y.factor ? x.factor <=> y.factor : compare_atoms(x, y);
      });
}

Index Index::of(Operation operation) {
  Index index;
  index.terms_.push_back({1, {}, std::make_shared<const Operation>(std::move(operation))});
  return index;
}

void Index::add(const Term& term) {
  const auto place = std::ranges::find_if(
      terms_, [&](const Term& other) { return compare_atoms(other, term) >= 0; });
  if (place == terms_.end() || compare_atoms(*place, term) != 0) {
    terms_.insert(place, term);
    return;
  }
  place->factor = checked_add(place->factor, term.factor);
  if (place->factor == 0) terms_.erase(place);
}

// k*d*div(x, d) + k*mod(x, d) is k*x: fusing two loops over a dense array leaves no division.
Index Index::recombined() const {
  for (const Term& rest : terms_) {
    if (!rest.operation || rest.operation->kind != Operation::remainder) continue;
    const Operation& operation = *rest.operation;
    Term whole = of({Operation::quotient, operation.a, operation.b}).terms_.front();
    whole.factor = checked_mul(rest.factor, operation.b.constant_);
    if (std::ranges::none_of(terms_, [&](const Term& term) {
          return term.factor == whole.factor && compare_atoms(term, whole) == 0;
        })) {
      continue;
    }
    Index others = *this;
    others.add({-whole.factor, {}, whole.operation});
    others.add({-rest.factor, {}, rest.operation});
    return others + operation.a * rest.factor;
  }
  return *this;
}

Index operator+(const Index& a, const Index& b) {
  Index sum = a;
  sum.constant_ = checked_add(a.constant_, b.constant_);
  for (const Index::Term& term : b.terms_) sum.add(term);
  return sum.recombined();
}

Index operator-(const Index& a, const Index& b) {
  return a + b * -1;
}

Index operator*(const Index& a, int64_t factor) {
  if (factor == 0) return 0;
  Index product = a;
  product.constant_ = checked_mul(a.constant_, factor);
  for (Index::Term& term : product.terms_) term.factor = checked_mul(term.factor, factor);
  return product;
}

Index operator/(const Index& a, int64_t divisor) {
  SYSTOLA_ASSERT(divisor > 0);
  if (divisor == 1) return a;
  if (a.terms_.empty()) return a.constant_ / divisor;
  if (!has_positive_parts(a)) return Index::of({Operation::quotient, a, divisor});
  Index whole = a.constant_ / divisor;
  Index rest = a.constant_ % divisor;
  for (const Index::Term& term : a.terms_) {
    if (term.factor % divisor == 0) {
      whole.add({term.factor / divisor, term.var, term.operation});
    } else {
      rest.add(term);
    }
  }
  return rest.terms_.empty() ? whole : whole + Index::of({Operation::quotient, rest, divisor});
}

Index operator%(const Index& a, int64_t divisor) {
  SYSTOLA_ASSERT(divisor > 0);
  if (divisor == 1 || a.terms_.empty()) return a.constant_ % divisor;
  if (!has_positive_parts(a)) return Index::of({Operation::remainder, a, divisor});
  Index rest = a.constant_ % divisor;
  for (const Index::Term& term : a.terms_) {
    if (term.factor % divisor != 0) rest.add(term);
  }
  return rest.terms_.empty() ? rest : Index::of({Operation::remainder, rest, divisor});
}

Index min(const Index& a, const Index& b) {
  if (const auto excess = (a - b).as_constant()) return *excess > 0 ? b : a;
  return Index::of({Operation::minimum, a, b});
}

Index max(const Index& a, const Index& b) {
  return min(a * -1, b * -1) * -1;
}

}  // namespace systola::loops
