#include "compiler/loops/rewrite.h"

namespace systola::loops {
namespace {

struct Rewriter {
  const Rewrite& rules;

  void update(Access& access) const { access = rules.access(access); }

  void operator()(Assign& assign) const {
    update(assign.target);
    for (Operand& operand : assign.operands) {
      if (Read* read = std::get_if<Read>(&operand)) {
        update(read->at);
        read->guards = rules.conditions(read->guards);
      } else {
        operand = rules.index(std::get<Index>(operand));
      }
    }
  }
  void operator()(MultiplyAdd& step) const {
    for (Access* access : {&step.sum, &step.a, &step.b}) update(*access);
  }
  void operator()(TileStep& step) const {
    for (Access& access : step.at) update(access);
  }
  void operator()(Let& let) const { update(let.source); }
  void operator()(Prefetch& prefetch) const { update(prefetch.at); }
  void operator()(Fail& fail) const { fail.value = rules.index(fail.value); }
  void operator()(Collective& collective) const { std::visit(*this, collective); }
  void operator()(Barrier& /*barrier*/) const {}
  void operator()(Shuffle& shuffle) const {
    update(shuffle.target);
    update(shuffle.source);
  }
  void operator()(Mma& mma) const {
    update(mma.sum);
    for (Access& word : mma.a) update(word);
    for (Access& word : mma.b) update(word);
  }
  void operator()(Loop& loop) const {
    loop.extent = rules.index(loop.extent);
    loop.body = rewrite(std::move(loop.body), rules);
  }
  void operator()(If& branch) const {
    branch.conditions = rules.conditions(branch.conditions);
    branch.then = rewrite(std::move(branch.then), rules);
    branch.otherwise = rewrite(std::move(branch.otherwise), rules);
  }
};

}  // namespace

Block rewrite(Block block, const Rewrite& rules) {
  for (Statement::variant& statement : block) std::visit(Rewriter{rules}, statement);
  return block;
}

}  // namespace systola::loops
