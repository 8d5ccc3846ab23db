#include "compiler/loops/verifier.h"

#include <map>

namespace systola::loops {
namespace {

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function) {}

  void block(const Block& statements) {
    const auto outside = bound_;
    for (const Statement& statement : statements) statement.visit(*this);
    bound_ = outside;
  }

  void operator()(const Assign& assign) {
    std::vector<DType> types;
    for (const Operand& operand : assign.operands) {
      if (const Read* read = std::get_if<Read>(&operand)) {
        types.push_back(check(read->at));
        for (const Index& guard : read->guards) check(guard);
      } else {
        check(std::get<Index>(operand));
        types.push_back(DType::i64);
      }
    }
    for (const ExprStep& step : flatten(assign.expr)) {
      if (step.expr.op() != ScalarOp::input) continue;
      const int input = step.expr.input_index();
      require(input < std::ssize(types), "an expression lacks an operand");
      require(assign.lanes || step.expr.type() == types[input], "an operand has the wrong type");
    }
    const DType type = check_target(assign.target);
    require(assign.lanes || assign.expr.type() == type, "a result has the wrong type");
  }
  void operator()(const MultiplyAdd& step) {
    check_target(step.sum);
    check(step.a);
    check(step.b);
  }
  void operator()(const TileStep& step) {
    for (const Access& access : step.at) check(access);
  }
  void operator()(const Let& let) {
    const DType type = check(let.source);
    require(!is_float(type), "a Let reads a float");
    require(type == DType::boolean || !varies(let.source.index), "a Let varies by lane");
    bind(let.var, LoopKind::serial);
  }
  void operator()(const Prefetch& prefetch) { check(prefetch.at); }
  void operator()(const Fail& fail) {
    check(fail.value);
    require(!varies(fail.value), "a Fail varies by lane");
  }
  void operator()(const Collective& collective) {
    require(function_.thread_loop() != nullptr && !lane_,
            "a collective is outside a thread loop, or in a vector loop");
    std::visit(*this, collective);
  }
  void operator()(const Barrier& /*barrier*/) {}
  void operator()(const Shuffle& shuffle) {
    require(check(shuffle.target) == check(shuffle.source), "a shuffle changes the type");
  }
  void operator()(const Mma& mma) {
    check(mma.sum);
    for (const Access& word : mma.a) check(word);
    for (const Access& word : mma.b) check(word);
  }
  void operator()(const Loop& loop) {
    require(loop.kind != LoopKind::thread || function_.thread_loop() == &loop,
            "a thread loop is not the whole body");
    check(loop.extent);
    require(loop.kind == LoopKind::serial || loop.extent.as_constant(),
            "an extent must be constant");
    require(!lane_ || (loop.kind != LoopKind::vector && !varies(loop.extent)),
            "a vector loop holds a loop that it may not");
    require(loop.kind != LoopKind::parallel ||
                (function_.body.size() == 1 && function_.body.front().as<Loop>() == &loop),
            "a parallel loop is not the whole body");
    bind(loop.var, loop.kind);
    if (loop.kind == LoopKind::vector) lane_ = loop.var;
    block(loop.body);
    if (loop.kind == LoopKind::vector) lane_.reset();
    bound_.erase(loop.var);
  }
  void operator()(const If& branch) {
    for (const Index& condition : branch.conditions) check(condition);
    block(branch.then);
    block(branch.otherwise);
  }

 private:
  void require(bool rule, const char* complaint) const {
    if (!rule) throw InternalError(fmt::format("loop IR of {}: {}", function_.name, complaint));
  }
  bool varies(const Index& index) const { return lane_ && index.uses(*lane_); }
  void bind(Var var, LoopKind kind) {
    require(bound_.emplace(var, kind).second, "a variable is bound twice");
  }

  void check(const Index& index, bool in_registers = false) const {
    index.substitute([&](Var var) {
      const auto kind = bound_.find(var);
      require(kind != bound_.end(), "a variable is used outside its scope");
      require(
          !in_registers || kind->second == LoopKind::unrolled || kind->second == LoopKind::vector,
          "registers are indexed by a loop that is not unrolled");
      return Index(var);
    });
  }
  DType check(const Access& at) const {
    require(at.buffer >= 0 && at.buffer < std::ssize(function_.buffers), "there is no such buffer");
    const Buffer& buffer = function_.buffers[at.buffer];
    check(at.index, buffer.space == Space::registers);
    return buffer.dtype;
  }
  DType check_target(const Access& at) const {
    require(!lane_ || varies(at.index), "all lanes write one element");
    return check(at);
  }

  const Function& function_;
  std::map<Var, LoopKind> bound_;
  std::optional<Var> lane_;
};

}  // namespace

void verify(const Function& function) {
  Verifier(function).block(function.body);
}

}  // namespace systola::loops
