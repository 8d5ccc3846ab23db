// Lane expressions as numbered terms, in which equal parts are one, and the other spellings of a
// term that give the same bits for every input.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "core/scalar/expr.h"

namespace systola::npu {

// A term's number is above those of its arguments.
using TermId = int;
constexpr TermId kNoTerm = -1;

struct Term {
  ScalarOp op = ScalarOp::constant;
  std::array<TermId, 3> args{kNoTerm, kNoTerm, kNoTerm};
  uint32_t leaf = 0;  // an input's index, or a constant's bits
  // Above 0 for a constant that calibration decides. It equals no other, whatever their values.
  int scale = 0;

  bool is_leaf() const { return args[0] == kNoTerm; }
  bool is_constant() const { return op == ScalarOp::constant; }
  bool is_literal() const { return is_constant() && scale == 0; }
  float value() const;
  bool operator==(const Term&) const = default;
};

// Whether an operator in it can turn the sign of a zero into more than that.
bool reveals_sign_of_zero(const Expr& expr);

class Terms {
 public:
  // With `zeros_alike`, two spellings may differ in the sign of a zero.
  explicit Terms(bool zeros_alike = false) : zeros_alike_(zeros_alike) {}

  TermId add(const Expr& expr);
  TermId constant(float value, int scale = 0);
  bool has_constant(float value) const;
  // The identity of the added part that a constant is a multiple of, or null.
  const void* source_of(TermId constant) const;
  const Term& operator[](TermId id) const { return terms_[id]; }
  TermId size() const { return static_cast<TermId>(terms_.size()); }

  // The term itself comes first. Swapped operands are not listed.
  const std::vector<TermId>& spellings(TermId id);
  // Likewise the terms that are stored as the same integer. They set a factor of one half apart
  // from a final scale, into which the quantiser has folded it.
  std::vector<TermId> integer_spellings(TermId id);

 private:
  struct Hash {
    size_t operator()(const Term& term) const;
  };

  TermId intern(const Term& term);
  TermId add_scale(const Expr& scale, Term reader);
  int scale_number(const Term& term);
  // Computes at once what depends on no input.
  TermId apply(ScalarOp op, TermId a, TermId b = kNoTerm, TermId c = kNoTerm);
  TermId negated(TermId id);
  TermId replaced(TermId id, std::map<TermId, TermId>& replacements);
  TermId split_select(const Term& term);
  std::vector<TermId> with_half_moved(TermId id);

  bool is_number(TermId id, float value) const;
  bool absorbs_sign(TermId id, int depth) const;
  bool is_gate(TermId id) const;
  bool branches_agree(const Term& select, TermId x, float value);

  void respell_sum(const Term& term, std::vector<TermId>& found);
  void respell_product(const Term& term, std::vector<TermId>& found);
  void respell_extreme(const Term& term, std::vector<TermId>& found);
  void respell_select(const Term& term, std::vector<TermId>& found);
  std::vector<TermId> respelled(TermId id);

  bool zeros_alike_;
  std::unordered_map<const void*, TermId> scales_;     // by identity
  std::unordered_map<Term, int, Hash> scale_numbers_;  // by the term that reads or yields one
  std::unordered_map<int64_t, const void*> sources_;   // by what a constant's multiples share
  std::deque<Term> terms_;
  std::unordered_map<Term, TermId, Hash> ids_;
  std::deque<std::vector<TermId>> spellings_;  // by term, and empty until asked for
};

}  // namespace systola::npu
