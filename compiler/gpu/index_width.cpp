#include "compiler/gpu/index_width.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/loops/rewrite.h"

namespace systola::gpu {
namespace {

using namespace loops;

class Magnitudes {
 public:
  explicit Magnitudes(const Function& function) {
    for_each_statement(function.body, [&](const Statement& statement) {
      if (const Loop* loop = statement.as<Loop>())
        limits_[loop->var] = std::max(limits_[loop->var], of(loop->extent));
      if (const Let* let = statement.as<Let>()) limits_[let->var] = 0x1p63;
    });
  }

  double largest() const { return largest_; }

  // No partial sum of the index is greater.
  double of(const Index& index) {
    double sum = std::fabs(static_cast<double>(index.constant()));
    for (const auto& [factor, var, operation] : index.terms()) {
      sum +=
          std::fabs(static_cast<double>(factor)) * (operation ? of(*operation) : limits_.at(var));
    }
    largest_ = std::max(largest_, sum);
    return sum;
  }

 private:
  double of(const Index::Operation& operation) {
    const double a = of(operation.a);
    const double b = of(operation.b);
    if (operation.kind == Index::Operation::minimum) return std::max(a, b);
    return operation.kind == Index::Operation::quotient ? a / b : b;
  }

  std::map<Var, double> limits_;
  double largest_ = 0;
};

}  // namespace

bool fits_32_bits(const Function& function) {
  Magnitudes magnitudes(function);
  rewrite(function.body, {[&](const Index& index) { return magnitudes.of(index), index; },
                          [&](const Access& at) { return magnitudes.of(at.index), at; },
                          [&](const Conditions& conditions) {
                            for (const Index& condition : conditions) magnitudes.of(condition);
                            return conditions;
                          }});
  return magnitudes.largest() < 0x1p31;
}

}  // namespace systola::gpu
