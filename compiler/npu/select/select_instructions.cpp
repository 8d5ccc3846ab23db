#include "compiler/npu/select/select_instructions.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "compiler/npu/select/match_instruction.h"

namespace systola::npu {
namespace {

using Kind = LaneValue::Kind;
using TermSet = std::vector<TermId>;  // sorted

// The search is exact while it has no more partial covers than this to tell apart.
constexpr size_t kMostCovers = 256;
// Costs are in cycles times this, and the rest breaks ties in favour of the ISA's earlier
// instructions. So an added one is used only where it gains.
constexpr int64_t kCycle = 1 << 20;

// One instruction that gives a value.
struct Choice {
  const isa::InstructionSpec* spec = nullptr;
  std::vector<TermId> operands;
  TermSet needs;  // the operands that other instructions must compute
  int64_t cost = 0;
};

// What a step must give.
struct Goal {
  TermId term = kNoTerm;
  isa::Reduction reduction = isa::Reduction::none;
  bool per_row = false;
  bool is_result = false;  // so the term itself may be an operand
};

// The choices so far, from the results backwards.
struct Cover {
  int64_t cost = 0;
  std::vector<std::pair<TermId, const Choice*>> chosen;
};
using Covers = std::map<TermSet, Cover>;  // by what they still need

// No integer shows it.
bool hides_sign_of_zero(const LaneTask& task) {
  return std::ranges::none_of(task.reductions, reveals_sign_of_zero, &RowReduction::term) &&
         std::ranges::all_of(task.outputs, [&](const LaneTask::Output& output) {
           return output.is_integer && !reveals_sign_of_zero(output.expr);
         });
}

// Gives how many are needed. A step never writes one that it reads.
int assign_temporaries(std::vector<LaneStep>& steps, Kind kind) {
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

class Selector {
 public:
  Selector(const isa::Hardware& hardware, const LaneTask& task)
      : hardware_(hardware),
        task_(task),
        terms_(hides_sign_of_zero(task)),
        matcher_(hardware.instructions(), terms_) {}

  LaneProgram run() {
    const std::vector<std::vector<Goal>> results = result_goals();
    find_extents();
    // The results are numbered after the terms, as if each were one more.
    const TermId first_result = terms_.size();
    TermSet all;
    for (const std::vector<Goal>& spellings : results) {
      all.push_back(first_result + static_cast<TermId>(all.size()));
      for (const Goal& goal : spellings) find_choices(goal, choices_[all.back()]);
    }
    for (const auto& [id, choice] : cheapest_cover(all).chosen) chosen_[id] = choice;

    TermId result = first_result;
    while (reduced_.size() < task_.reductions.size()) {
      reduced_.push_back(append(step_for(result++), Kind::row_temporary));
    }
    for (int i = 0; i < std::ssize(task_.outputs); ++i) {
      LaneStep step = step_for(result++);
      step.per_row = task_.outputs[i].per_row;
      step.target = {Kind::result, i};
      program_.steps.push_back(std::move(step));
    }
    program_.temporaries = assign_temporaries(program_.steps, Kind::temporary);
    program_.row_temporaries = assign_temporaries(program_.steps, Kind::row_temporary);
    return std::move(program_);
  }

 private:
  // For each reduction and then each output, the goals of which any one will do.
  std::vector<std::vector<Goal>> result_goals() {
    std::vector<std::vector<Goal>> results;
    for (const RowReduction& reduction : task_.reductions) {
      const bool sums = reduction.op == graph::ReduceOp::sum;
      results.push_back({{terms_.add(reduction.term),
                          sums ? isa::Reduction::sum : isa::Reduction::max, false, true}});
    }
    for (const LaneTask::Output& output : task_.outputs) {
      const TermId root = terms_.add(output.expr);
      results.emplace_back();
      const bool respells = output.is_integer && matcher_.has_literal(0.5F);
      for (const TermId id : respells ? terms_.integer_spellings(root) : TermSet{root}) {
        results.back().push_back({id, isa::Reduction::none, output.per_row, true});
      }
    }
    return results;
  }

  // Of each value as it is held on chip. What is computed from channels alone is held in full.
  void find_extents() {
    for (TermId id = 0; id < terms_.size(); ++id) {
      const Term& term = terms_[id];
      Extent extent = Extent::none;
      for (int i = 0; i < arity(term.op); ++i) extent = std::max(extent, extents_[term.args[i]]);
      if (term.op == ScalarOp::input) {
        extent = term.leaf < task_.inputs.size() ? task_.inputs[term.leaf] : Extent::row;
      } else if (extent == Extent::channel) {
        extent = Extent::full;
      }
      extents_.push_back(extent);
    }
  }

  Extent extent(TermId id) const { return terms_[id].is_constant() ? Extent::none : extents_[id]; }

  // By the ISA's own formulas, for the instruction that the epilogue would make of it.
  int64_t cycles(const Choice& choice, bool per_row, bool serial) {
    const auto count = [&](Extent wanted) {
      return std::ranges::count(choice.operands, wanted, [&](TermId id) { return extent(id); });
    };
    const int64_t by_row = per_row ? 0 : count(Extent::row);
    const int64_t by_channel = count(per_row ? Extent::row : Extent::channel);
    int64_t& known = cycles_[{choice.spec->opcode, by_row, by_channel, per_row, serial}];
    if (known != 0) return known;
    const int64_t room = std::max<int64_t>(hardware_.config().bank_bytes / 4, 1);
    const int64_t channels = std::clamp<int64_t>(task_.channels, 1, room);
    const int64_t rows = std::clamp<int64_t>(task_.rows, 1, room / channels);
    isa::Vector vector{.channels = per_row ? rows : channels};
    vector.first.out_width = per_row ? 1 : rows;
    vector.serial = serial;
    vector.across_channels = choice.spec->reduction != isa::Reduction::none;
    std::fill_n(std::fill_n(vector.operands.begin(), by_row, isa::Operand{isa::Source::row}),
                by_channel, isa::Operand{isa::Source::channel});
    const isa::Timing timing = hardware_.timing({.opcode = choice.spec->opcode, .fields = vector});
    return known = timing.issue_cycles + timing.latency_cycles;
  }

  // Keeps only choices that no other beats in both cost and needs.
  void offer(const isa::InstructionSpec& spec, std::span<const TermId> operands, const Goal& goal,
             std::vector<Choice>& choices) {
    Choice& choice = offered_;
    choice.spec = &spec;
    choice.operands.assign(operands.begin(), operands.end());
    choice.needs.clear();
    int streams = 0;
    int temporaries = 0;
    for (auto id = operands.begin(); id != operands.end(); ++id) {
      if (std::find(operands.begin(), id, *id) != id) continue;
      if (!terms_[*id].is_leaf()) choice.needs.push_back(*id);
      if (extent(*id) != Extent::full) continue;
      ++streams;
      temporaries += terms_[*id].is_leaf() ? 0 : 1;
    }
    std::ranges::sort(choice.needs);
    if (streams > 2) return;
    // Temporaries share their banks, so two are read in turn.
    const bool serial = streams == 2 && (temporaries == 2 || !hardware_.config().fused_residual);
    choice.cost = kCycle * cycles(choice, goal.per_row, serial) +
                  (choice.spec - hardware_.instructions().data());
    const auto beats = [](const Choice& a, const Choice& b) {
      return a.cost <= b.cost && std::ranges::includes(b.needs, a.needs);
    };
    if (std::ranges::any_of(choices, [&](const Choice& other) { return beats(other, choice); }))
      return;
    std::erase_if(choices, [&](const Choice& other) { return beats(choice, other); });
    choices.push_back(choice);
  }

  void find_choices(const Goal& goal, std::vector<Choice>& choices) {
    // A value for each row that was computed in full can only be copied.
    const bool only_copies = goal.per_row && extent(goal.term) != Extent::row;
    matcher_.match(goal.term, goal.reduction, goal.term + (goal.is_result ? 1 : 0),
                   [&](const isa::InstructionSpec& spec, std::span<const TermId> operands) {
                     if (!only_copies || spec.expr.args().empty())
                       offer(spec, operands, goal, choices);
                   });
    if (choices.empty()) {
      refuse("the ISA has no vector instruction for '{}'", name_of(terms_[goal.term].op));
    }
  }

  const std::vector<Choice>& choices_for(TermId id) {
    std::vector<Choice>& choices = choices_[id];
    if (choices.empty()) find_choices({.term = id, .per_row = extent(id) == Extent::row}, choices);
    return choices;
  }

  // The cost of the dearest chain of instructions that a term cannot do without.
  int64_t least_cost(TermId id) {
    if (const auto known = least_costs_.find(id); known != least_costs_.end()) return known->second;
    int64_t least = INT64_MAX;
    for (const Choice& choice : choices_for(id)) {
      int64_t dearest = 0;
      for (const TermId need : choice.needs) dearest = std::max(dearest, least_cost(need));
      least = std::min(least, choice.cost + dearest);
    }
    return least_costs_[id] = least;
  }

  void keep_most_promising(Covers& covers) {
    std::multimap<int64_t, Covers::iterator> ranked;
    for (auto cover = covers.begin(); cover != covers.end(); ++cover) {
      int64_t promise = cover->second.cost;
      for (const TermId need : cover->first) promise += least_cost(need);
      ranked.emplace(promise, cover);
    }
    for (auto worst = ranked.rbegin(); covers.size() > kMostCovers; ++worst) {
      covers.erase(worst->second);
    }
  }

  // Decides the highest term that is still needed, and so all readers of a term before it. A part
  // with several readers is stored once, or computed again inside them, whichever costs less.
  Cover cheapest_cover(const TermSet& results) {
    Covers covers{{results, {}}};
    for (TermId id = results.back(); id >= 0; --id) {
      for (auto at = covers.begin(); at != covers.end();) {
        const auto present = at++;
        if (present->first.empty() || present->first.back() != id) continue;
        const auto& [needs, cover] = *present;
        for (const Choice& choice : choices_for(id)) {
          TermSet rest;
          std::ranges::set_union(std::span(needs).first(needs.size() - 1), choice.needs,
                                 std::back_inserter(rest));
          const auto [next, is_new] = covers.try_emplace(std::move(rest));
          if (!is_new && next->second.cost <= cover.cost + choice.cost) continue;
          next->second = {cover.cost + choice.cost, cover.chosen};
          next->second.chosen.emplace_back(id, &choice);
        }
        covers.erase(present);
      }
      if (covers.size() > kMostCovers) keep_most_promising(covers);
    }
    return covers.at({});
  }

  // Until `assign_temporaries`, a temporary is named by the step that writes it.
  LaneValue append(LaneStep step, Kind kind) {
    step.target = {kind, static_cast<int>(program_.steps.size())};
    return program_.steps.emplace_back(std::move(step)).target;
  }

  LaneValue value_of(TermId id) {
    const Term& term = terms_[id];
    if (term.is_constant()) {
      const auto part = std::ranges::find(parts_, terms_.source_of(id), &Expr::identity);
      return {.index = part == parts_.end() ? -1 : static_cast<int>(part - parts_.begin()),
              .immediate = term.value()};
    }
    if (term.op == ScalarOp::input) {
      if (term.leaf < task_.inputs.size()) return {Kind::input, static_cast<int>(term.leaf)};
      return reduced_.at(term.leaf - task_.inputs.size());
    }
    if (!computed_.contains(id)) {
      LaneStep step = step_for(id);
      step.per_row = extent(id) == Extent::row;
      const Kind kind = step.per_row ? Kind::row_temporary : Kind::temporary;
      computed_[id] = append(std::move(step), kind);
    }
    return computed_.at(id);
  }

  // Appends the steps that it needs.
  LaneStep step_for(TermId id) {
    const Choice& choice = *chosen_.at(id);
    LaneStep step{choice.spec};
    for (const TermId operand : choice.operands) step.operands.push_back(value_of(operand));
    return step;
  }

  const isa::Hardware& hardware_;
  const LaneTask& task_;
  const std::vector<Expr> parts_ = parts_of(task_);
  Terms terms_;
  Matcher matcher_;
  Choice offered_;  // kept for its memory, since most offers are turned down
  std::vector<Extent> extents_;
  std::map<std::tuple<int, int64_t, int64_t, bool, bool>, int64_t> cycles_;
  std::map<TermId, std::vector<Choice>> choices_;
  std::map<TermId, int64_t> least_costs_;
  std::map<TermId, const Choice*> chosen_;
  std::map<TermId, LaneValue> computed_;
  std::vector<LaneValue> reduced_;
  LaneProgram program_;
};

}  // namespace

std::vector<Expr> parts_of(const LaneTask& task) {
  std::vector<Expr> parts;
  const auto add = [&](const Expr& expr) {
    std::ranges::transform(flatten(expr), std::back_inserter(parts), &ExprStep::expr);
  };
  for (const RowReduction& reduction : task.reductions) add(reduction.term);
  for (const LaneTask::Output& output : task.outputs) add(output.expr);
  return parts;
}

LaneProgram select_instructions(const isa::Hardware& hardware, const LaneTask& task) {
  return Selector(hardware, task).run();
}

}  // namespace systola::npu
