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
  Selector(const isa::Hardware& hardware, LaneTask task) : task_(std::move(task)) {
    std::multimap<size_t, const isa::InstructionSpec*, std::greater<>> by_size;
    for (const isa::InstructionSpec& spec : hardware.instructions()) {
      if (spec.semantics != isa::Semantics::vector) continue;
      const auto size = std::ranges::count_if(
          flatten(spec.expr), [](const ExprStep& step) { return !step.expr.args().empty(); });
      by_size.emplace(size, &spec);
    }
    for (const auto& [size, spec] : by_size) specs_.push_back(spec);
  }

  LaneProgram run() {
    for (RowReduction& reduction : task_.reductions) prepare(reduction.term);
    for (LaneTask::Output& output : task_.outputs) prepare(output.expr);
    for (const RowReduction& reduction : task_.reductions) {
      const bool sums = reduction.op == graph::ReduceOp::sum;
      LaneStep step = cover(reduction.term, sums ? isa::Reduction::sum : isa::Reduction::max,
                            readers_.at(reduction.term.identity()).size() == 1);
      step.sum_shift = reduction.sum_shift;
      reduced_.push_back(append(std::move(step), Kind::row_temporary));
    }
    for (int i = 0; i < std::ssize(task_.outputs); ++i) {
      const auto& [expr, per_row] = task_.outputs[i];
      const bool direct =
          readers_.at(expr.identity()).size() == 1 && (extent(expr) == Extent::row) == per_row;
      LaneStep step = cover(expr, isa::Reduction::none, direct);
      step.per_row = per_row;
      step.target = {Kind::result, i};
      program_.steps.push_back(std::move(step));
    }
    program_.temporaries = assign_temporaries(Kind::temporary);
    program_.row_temporaries = assign_temporaries(Kind::row_temporary);
    return std::move(program_);
  }

 private:
  using Kind = LaneValue::Kind;

  void prepare(Expr& root) {
    root = transform(root, [&](const Expr& part) { return split_select(part); });
    for (const ExprStep& step : flatten(root)) {
      for (const Expr& arg : step.expr.args())
        readers_[arg.identity()].insert(step.expr.identity());
    }
    readers_[root.identity()].insert(&root);
  }

  // Of the value as it is held on chip. What is computed from channels alone is held in full.
  Extent extent(const Expr& part) const {
    if (part.is_constant()) return Extent::none;
    if (part.op() == ScalarOp::input) {
      return part.input_index() < std::ssize(task_.inputs) ? task_.inputs[part.input_index()]
                                                           : Extent::row;
    }
    if (const auto known = extents_.find(part.identity()); known != extents_.end())
      return known->second.second;
    Extent widest = Extent::none;
    for (const Expr& arg : part.args()) widest = std::max(widest, extent(arg));
    const Extent found = widest == Extent::row ? widest : Extent::full;
    extents_.emplace(part.identity(), std::pair(part, found));
    return found;
  }

  size_t count_distinct(const std::vector<Expr>& operands, Extent wanted) const {
    std::set<Identity> distinct;
    for (const Expr& operand : operands) {
      if (operand && extent(operand) == wanted) distinct.insert(operand.identity());
    }
    return distinct.size();
  }

  // Adding -0 changes no number, so a select of three streams is a sum of two selects of two.
  Expr split_select(const Expr& part) const {
    if (part.op() != ScalarOp::select || count_distinct(part.args(), Extent::full) < 3) return part;
    const Expr nothing = Expr::constant(-0.0);
    return select(part.arg(0), part.arg(1), nothing) + select(part.arg(0), nothing, part.arg(2));
  }

  // A part that something outside the match also reads must be stored, so cannot be inside it.
  bool is_usable(const Match& match) const {
    for (size_t i = 1; i < match.covered.size(); ++i) {
      // What varies only by row is cheaper apart, once for each row.
      if (extent(match.covered[i]) != extent(match.covered[0])) return false;
      const Identity part = match.covered[i].identity();
      for (const Identity reader : readers_.at(part)) {
        if (!match.inner_edges.contains({reader, part})) return false;
      }
      const auto is_part = [&](const Expr& operand) { return operand.identity() == part; };
      if (std::ranges::any_of(match.operands, is_part)) return false;
    }
    // With both, the per-channel operands would be read again at every step.
    const bool mixes = count_distinct(match.operands, Extent::row) > 0 &&
                       count_distinct(match.operands, Extent::channel) > 0;
    return count_distinct(match.operands, Extent::full) <= 2 &&
           (!mixes || match.covered.size() <= 1);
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

  // Until `assign_temporaries`, a temporary is named by the step that writes it.
  LaneValue append(LaneStep step, Kind kind) {
    step.target = {kind, static_cast<int>(program_.steps.size())};
    return program_.steps.emplace_back(std::move(step)).target;
  }

  LaneValue value_of(const Expr& part) {
    if (part.is_constant()) return {.immediate = static_cast<float>(part.value())};
    if (part.op() == ScalarOp::input) {
      const int64_t reduction = part.input_index() - std::ssize(task_.inputs);
      return reduction < 0 ? LaneValue{Kind::input, part.input_index()} : reduced_.at(reduction);
    }
    if (!computed_.contains(part.identity())) {
      LaneStep step = cover(part, isa::Reduction::none, true);
      step.per_row = extent(part) == Extent::row;
      const Kind kind = step.per_row ? Kind::row_temporary : Kind::temporary;
      computed_[part.identity()] = append(std::move(step), kind);
    }
    return computed_.at(part.identity());
  }

  // Unless `computes`, the step takes `part` as a bare operand.
  LaneStep cover(const Expr& part, isa::Reduction reduction, bool computes) {
    const bool stays_whole = !computes || part.args().empty();
    for (const isa::InstructionSpec* spec : specs_) {
      const bool is_bare = spec->expr.op() == ScalarOp::input;
      const bool suits = is_bare ? stays_whole || reduction != isa::Reduction::none
                                 : !stays_whole && spec->expr.op() == part.op();
      if (spec->reduction != reduction || !suits) continue;
      const std::optional<Match> match = complete(
          {.operands = std::vector<Expr>(spec->operands.size()), .pending = {{spec->expr, part}}});
      if (!match) continue;
      LaneStep step{spec};
      for (const Expr& operand : match->operands) step.operands.push_back(value_of(operand));
      return step;
    }
    refuse("the ISA has no vector instruction for '{}'", name_of(part.op()));
  }

  // Gives how many are needed. A step never writes one that it reads.
  int assign_temporaries(Kind kind) {
    std::vector<LaneStep>& steps = program_.steps;
    std::vector<int> last_read(steps.size(), 0);
    for (int s = 0; s < std::ssize(steps); ++s) {
      for (const LaneValue& operand : steps[s].operands) {
        if (operand.kind == kind) last_read[operand.index] = s;
      }
    }
    std::vector<int> busy_until;
    for (int s = 0; s < std::ssize(steps); ++s) {
      for (LaneValue& operand : steps[s].operands) {
        if (operand.kind == kind) operand = steps[operand.index].target;
      }
      if (steps[s].target.kind != kind) continue;
      auto free = std::ranges::find_if(busy_until, [&](int until) { return until < s; });
      if (free == busy_until.end()) free = busy_until.insert(free, 0);
      *free = last_read[s];
      steps[s].target.index = static_cast<int>(free - busy_until.begin());
    }
    return static_cast<int>(busy_until.size());
  }

  LaneTask task_;
  std::vector<const isa::InstructionSpec*> specs_;
  std::unordered_map<Identity, std::set<Identity>> readers_;
  // Holding each expression keeps its identity from being used again.
  mutable std::unordered_map<Identity, std::pair<Expr, Extent>> extents_;
  std::unordered_map<Identity, LaneValue> computed_;
  std::vector<LaneValue> reduced_;
  LaneProgram program_;
};

}  // namespace

LaneProgram select_instructions(const isa::Hardware& hardware, LaneTask task) {
  return Selector(hardware, std::move(task)).run();
}

}  // namespace systola::npu
