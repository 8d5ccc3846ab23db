#include "isa/lane_expression.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "core/text.h"
#include "isa/literals.h"

namespace systola::isa {
namespace {

struct Translator {
  const Place& place;
  std::span<const std::string> operands;
  const OperatorLatencies& operators;
  std::vector<Expr> inputs = std::vector<Expr>(operands.size());

  Expr constant(const std::string& text, double sign) const {
    const double value = *parse_number(text);
    if (value > std::numeric_limits<float>::max() * (1 + 0x1p-25)) {
      refuse_at(place, "{} is too large for float32", text);
    }
    return Expr::constant(sign * value);
  }

  Expr operand(const std::string& name) {
    const auto found = std::ranges::find(operands, name);
    if (found == operands.end()) {
      refuse_at(place, "'{}' is not one of the operands ({})", name, join(operands));
    }
    const auto index = static_cast<int>(found - operands.begin());
    if (!inputs[index]) inputs[index] = Expr::input(index);
    return inputs[index];
  }

  ScalarOp lane_operator(const std::string& name) const {
    const auto op = scalar_op_named(name);
    if (op && operators.contains(*op)) return *op;
    if (op == ScalarOp::div) refuse_at(place, "the lanes cannot divide; write a * recip(b)");
    std::vector<std::string> names;
    for (const auto& [known, cycles] : operators) names.emplace_back(name_of(known));
    refuse_at(place, "the lanes have no operator '{}'; they have {}", name, join(names));
  }

  Expr translate(const Syntax& syntax) {
    if (syntax.kind == Syntax::Kind::number) return constant(syntax.text, 1);
    if (syntax.kind == Syntax::Kind::name) return operand(syntax.text);
    const ScalarOp op = lane_operator(syntax.text);
    if (std::ssize(syntax.args) != arity(op)) {
      refuse_at(place, "{} takes {} arguments, not {}", syntax.text, arity(op), syntax.args.size());
    }
    if (op == ScalarOp::neg && syntax.args[0].kind == Syntax::Kind::number) {
      return constant(syntax.args[0].text, -1);
    }
    std::vector<Expr> args;
    for (const Syntax& arg : syntax.args) args.push_back(translate(arg));
    return Expr::apply(op, std::move(args));
  }
};

}  // namespace

std::optional<ScalarOp> scalar_op_named(std::string_view name) {
  for (int i = 0; i < kScalarOpCount; ++i) {
    if (name_of(static_cast<ScalarOp>(i)) == name) return static_cast<ScalarOp>(i);
  }
  return std::nullopt;
}

Expr lane_expression(const ParsedExpression& expression, std::span<const std::string> operands,
                     const OperatorLatencies& operators) {
  Translator translator{expression.place, operands, operators};
  Expr result = translator.translate(expression.syntax);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!translator.inputs[i]) {
      refuse_at(expression.place, "the expression never uses the operand '{}'", operands[i]);
    }
  }
  return result;
}

int64_t critical_path_cycles(const Expr& expr, const OperatorLatencies& operators) {
  if (expr.args().empty()) return 0;
  int64_t longest = 0;
  for (const Expr& arg : expr.args()) {
    longest = std::max(longest, critical_path_cycles(arg, operators));
  }
  return longest + operators.at(expr.op());
}

}  // namespace systola::isa
