// LLVM values with C++'s operators, so that generated arithmetic reads as a formula.
#pragma once

#include <concepts>
#include <initializer_list>
#include <span>
#include <string>
#include <variant>

#include "compiler/loops/llvm/scalar.h"

namespace systola::loops {

// Where instructions go, and how many elements each works on.
struct Site {
  llvm::IRBuilderBase* builder = nullptr;
  ScalarTarget target;
  int width = 1;
};

// One element or a vector of them. `boolean` is the one-bit type of comparisons, and `f16` holds
// bits and has no arithmetic. A literal takes the type of the operand that it meets.
class Number {
 public:
  Number() = default;
  Number(const Site& site, llvm::Value* value, DType type)
      : site_(&site), value_(value), type_(type) {}
  Number(double literal) : literal_(literal) {}
  template <std::integral T>
  Number(T literal) : literal_(static_cast<int64_t>(literal)) {}

  const Site& site() const { return *site_; }
  llvm::Value* value() const { return value_; }
  DType type() const { return type_; }
  bool is_literal() const { return site_ == nullptr; }
  // A literal as a constant of that type; anything else as it is.
  Number typed(const Site& site, DType type) const;
  Number like(const Number& other) const { return typed(other.site(), other.type()); }

  // As static_cast, so a float must be in the range of an integer that it becomes. A float16 needs
  // `has_float16`, and converts only to and from float32.
  Number to(DType type) const;
  // As std::bit_cast.
  Number as(DType type) const;
  // Some fixed value where LLVM holds it to be undefined, as in a lane that nothing loaded.
  Number frozen() const;

 private:
  const Site* site_ = nullptr;
  llvm::Value* value_ = nullptr;
  DType type_ = DType::f32;
  std::variant<int64_t, double> literal_;
};

bool is_signed_integer(DType type);
int width_of(const llvm::Value* value);

// Integers wrap. The caller keeps divisors and shifts in range.
Number operator-(const Number& a);
Number operator+(const Number& a, const Number& b);
Number operator-(const Number& a, const Number& b);
Number operator*(const Number& a, const Number& b);
Number operator/(const Number& a, const Number& b);
Number operator%(const Number& a, const Number& b);
Number operator&(const Number& a, const Number& b);
Number operator|(const Number& a, const Number& b);
Number operator^(const Number& a, const Number& b);
Number operator<<(const Number& a, const Number& b);
Number operator>>(const Number& a, const Number& b);
Number operator!(const Number& mask);
Number operator<(const Number& a, const Number& b);
Number operator<=(const Number& a, const Number& b);
Number operator>(const Number& a, const Number& b);
Number operator>=(const Number& a, const Number& b);
Number operator==(const Number& a, const Number& b);
Number operator!=(const Number& a, const Number& b);

Number choose(const Number& mask, const Number& if_true, const Number& if_false);
Number is_nan(const Number& x);
// LLVM's intrinsic of that name, such as "fabs", whose result has the type of its operands.
Number intrinsic(const std::string& name, std::initializer_list<Number> operands);
// The C library's function of that name, such as "tan", on each element.
Number call_libm(const std::string& name, std::initializer_list<Number> operands);
// `table[index]`, from a constant of the module that has that name.
Number look_up(const std::string& name, std::span<const int32_t> table, const Number& index);

}  // namespace systola::loops
