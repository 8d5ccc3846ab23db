#include "compiler/npu/select_instructions.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

namespace systola::npu {
namespace {

using Identity = const void*;

// A match in progress: what is bound so far, and the pairs of pattern and expression still to try.
struct Match {
  std::vector<Expr> operands;
  std::set<std::pair<Identity, Identity>> inner_edges;  // (reader, part), both within the pattern
  std::vector<Expr> covered;
  struct Pending {
    Expr pattern;
    Expr part;
    Identity reader = nullptr;
  };
  std::vector<Pending> pending;
};

class Selector {
 public:
  Selector(const isa::Hardware& hardware, const std::vector<bool>& is_stream)
      : is_stream_(is_stream) {
    std::multimap<size_t, const isa::InstructionSpec*, std::greater<>> by_size;
    for (const isa::InstructionSpec& spec : hardware.instructions()) {
      if (spec.semantics != isa::Semantics::vector || spec.reduction != isa::Reduction::none)
        continue;
      const auto size = std::ranges::count_if(
          flatten(spec.expr), [](const ExprStep& step) { return !step.expr.args().empty(); });
      by_size.emplace(size, &spec);
    }
    for (const auto& [size, spec] : by_size) specs_.push_back(spec);
  }

  LaneProgram run(const Expr& original) {
    const Expr expr = transform(original, [&](const Expr& part) { return split_select(part); });
    for (const ExprStep& step : flatten(expr)) {
      for (const Expr& arg : step.expr.args())
        readers_[arg.identity()].insert(step.expr.identity());
    }
    cover(expr);
    assign_temporaries();
    return std::move(program_);
  }

 private:
  size_t count_streams(const std::vector<Expr>& operands) const {
    std::set<Identity> streams;
    for (const Expr& operand : operands) {
      if (!operand || operand.is_constant()) continue;
      if (operand.op() != ScalarOp::input || is_stream_[operand.input_index()]) {
        streams.insert(operand.identity());
      }
    }
    return streams.size();
  }

  // Adding -0 changes no number, so a select of three streams is a sum of two selects of two.
  Expr split_select(const Expr& part) const {
    if (part.op() != ScalarOp::select || count_streams(part.args()) < 3) return part;
    const Expr nothing = Expr::constant(-0.0);
    return select(part.arg(0), part.arg(1), nothing) + select(part.arg(0), nothing, part.arg(2));
  }

  // A part that something outside the match also reads must be stored, so cannot be inside it.
  bool is_usable(const Match& match) const {
    for (size_t i = 1; i < match.covered.size(); ++i) {
      const Identity part = match.covered[i].identity();
      for (const Identity reader : readers_.at(part)) {
        if (!match.inner_edges.contains({reader, part})) return false;
      }
      const auto is_part = [&](const Expr& operand) { return operand.identity() == part; };
      if (std::ranges::any_of(match.operands, is_part)) return false;
    }
    return count_streams(match.operands) <= 2;
  }

  std::optional<Match> complete(Match match) const {
    while (!match.pending.empty()) {
      const auto [pattern, part, reader] = match.pending.back();
      match.pending.pop_back();
      if (pattern.op() == ScalarOp::input) {
        Expr& operand = match.operands[pattern.input_index()];
        if (operand && operand.identity() != part.identity()) return std::nullopt;
        operand = part;
        continue;
      }
      if (pattern.op() != part.op()) return std::nullopt;
      if (pattern.is_constant()) {
        if (!same_structure(pattern, part)) return std::nullopt;
        continue;
      }
      match.covered.push_back(part);
      match.inner_edges.emplace(reader, part.identity());
      Match swapped = match;
      const int count = arity(part.op());
      for (int i = 0; i < count; ++i) {
        match.pending.push_back({pattern.arg(i), part.arg(i), part.identity()});
        swapped.pending.push_back({pattern.arg(i), part.arg(count - 1 - i), part.identity()});
      }
      if (is_commutative(part.op())) {
        if (std::optional<Match> straight = complete(match)) return straight;
        match = std::move(swapped);
      }
    }
    return is_usable(match) ? std::optional(std::move(match)) : std::nullopt;
  }

  LaneValue value_of(const Expr& part) {
    using Kind = LaneValue::Kind;
    if (!part) return {};  // an operand that the instruction's expression does not use
    if (part.is_constant()) return {.immediate = static_cast<float>(part.value())};
    if (part.op() == ScalarOp::input) return {Kind::input, part.input_index()};
    if (!step_of_.contains(part.identity())) cover(part);
    return {Kind::temporary, step_of_.at(part.identity())};
  }

  void cover(const Expr& part) {
    for (const isa::InstructionSpec* spec : specs_) {
      if (spec->expr.op() != (part.args().empty() ? ScalarOp::input : part.op())) continue;
      const std::optional<Match> match = complete(
          {.operands = std::vector<Expr>(spec->operands.size()), .pending = {{spec->expr, part}}});
      if (!match) continue;
      LaneStep step{spec};
      for (const Expr& operand : match->operands) step.operands.push_back(value_of(operand));
      step_of_[part.identity()] = static_cast<int>(program_.steps.size());
      program_.steps.push_back(std::move(step));
      return;
    }
    refuse("the ISA has no vector instruction for '{}'", name_of(part.op()));
  }

  // Until now a temporary was named by the step that writes it.
  void assign_temporaries() {
    std::vector<LaneStep>& steps = program_.steps;
    std::vector<int> last_read(steps.size(), 0);
    for (int s = 0; s < std::ssize(steps); ++s) {
      for (LaneValue& operand : steps[s].operands) {
        if (operand.kind == LaneValue::Kind::temporary) last_read[operand.index] = s;
      }
    }
    std::vector<int> busy_until;
    for (int s = 0; s < std::ssize(steps); ++s) {
      for (LaneValue& operand : steps[s].operands) {
        if (operand.kind == LaneValue::Kind::temporary)
          operand.index = steps[operand.index].temporary;
      }
      if (s + 1 == std::ssize(steps)) break;
      auto free = std::ranges::find_if(busy_until, [&](int until) { return until < s; });
      if (free == busy_until.end()) free = busy_until.insert(free, 0);
      *free = last_read[s];
      steps[s].temporary = static_cast<int>(free - busy_until.begin());
    }
    program_.temporaries = static_cast<int>(busy_until.size());
  }

  const std::vector<bool>& is_stream_;
  std::vector<const isa::InstructionSpec*> specs_;
  std::unordered_map<Identity, std::set<Identity>> readers_;
  std::unordered_map<Identity, int> step_of_;
  LaneProgram program_;
};

}  // namespace

LaneProgram select_instructions(const isa::Hardware& hardware, const Expr& expr,
                                const std::vector<bool>& is_stream) {
  return Selector(hardware, is_stream).run(expr);
}

}  // namespace systola::npu
