// The integer arithmetic of loop nests: a constant plus multiples of variables, quotients,
// remainders and minima. It is always in one normal form, so equal sums compare equal and a loop's
// stride through a buffer can be read off.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace systola::loops {

// A loop counter, or a value that a `Let` read. Its number is unique within a function.
struct Var {
  int32_t id = -1;

  auto operator<=>(const Var&) const = default;
};

// Both ends included.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;
};

class Index {
 public:
  struct Operation;
  // `factor` times a variable or, if there is one, times the operation.
  struct Term {
    int64_t factor = 1;
    Var var;
    std::shared_ptr<const Operation> operation;
  };

  Index(int64_t constant = 0) : constant_(constant) {}
  Index(Var var) : terms_{{1, var, nullptr}} {}

  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }
  std::optional<int64_t> as_constant() const;
  bool uses(Var var) const;
  // What a step of `var` adds; nothing if that varies.
  std::optional<int64_t> stride(Var var) const;
  // Replaces each variable by what `value` gives for it.
  Index substitute(const std::function<Index(Var)>& value) const;
  Index substitute(Var var, const Index& value) const;
  // Holds every value that it can take, given those of the variables.
  Interval bounds(const std::function<Interval(Var)>& range) const;
  std::string text(const std::function<std::string(Var)>& name) const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(const Index& a, int64_t factor);
  friend Index operator/(const Index& a, int64_t divisor);
  friend Index operator%(const Index& a, int64_t divisor);
  friend Index min(const Index& a, const Index& b);
  friend bool operator==(const Index& a, const Index& b) { return compare(a, b) == 0; }

 private:
  static std::strong_ordering compare(const Index& a, const Index& b);
  static std::strong_ordering compare_atoms(const Term& a, const Term& b);
  static Index of(Operation operation);
  void add(const Term& term);
  Index recombined() const;

  int64_t constant_ = 0;
  std::vector<Term> terms_;  // sorted, and none with a factor of 0
};

struct Index::Operation {
  enum Kind : uint8_t { quotient, remainder, minimum } kind = quotient;
  Index a;
  Index b;  // a constant, for a quotient or remainder
};

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
Index operator*(const Index& a, int64_t factor);
// The divisor is positive. Neither the dividend nor any variable in it is ever negative.
Index operator/(const Index& a, int64_t divisor);
Index operator%(const Index& a, int64_t divisor);
Index min(const Index& a, const Index& b);
Index max(const Index& a, const Index& b);

}  // namespace systola::loops
