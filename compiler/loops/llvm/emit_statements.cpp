// The Emitter's statements and control flow.
#include <llvm/IR/Module.h>

#include "compiler/loops/llvm/emitter.h"

namespace systola::loops {

Emitter::Emitter(llvm::Module& module, const Function& function, const ScalarTarget& target)
    : module_(module), function_(function), target_(target), builder_(module.getContext()) {}

void Emitter::emit_body(llvm::Function* function) {
  builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "entry", function));
  for (BufferId id = 0; id < std::ssize(function_.buffers); ++id) {
    const Buffer& buffer = function_.buffers[id];
    llvm::Type* element = llvm_type(module_.getContext(), buffer.dtype, 1);
    buffers_.push_back(buffer.space == Space::registers
                           ? builder_.CreateAlloca(llvm::ArrayType::get(element, buffer.count))
                           : buffer_address(id));
  }
  stopped_ = builder_.CreateAlloca(builder_.getInt1Ty());
  builder_.CreateStore(builder_.getFalse(), stopped_);
  emit(function_.body);
  // Only at the end, since a GPU's thread that left sooner would miss the barriers.
  if (!stop_types(function_).empty()) {
    emit_branch(builder_.CreateLoad(builder_.getInt1Ty(), stopped_),
                [&] { emit_fail(builder_.getInt64(0)); });
  }
}

void Emitter::emit(const Block& block) {
  for (const Statement& statement : block) statement.visit(*this);
}

llvm::BasicBlock* Emitter::add_block(const char* name) {
  return llvm::BasicBlock::Create(module_.getContext(), name,
                                  builder_.GetInsertBlock()->getParent());
}

void Emitter::bind(Var var, llvm::Value* value) {
  bindings_[var] = {value, ++depth_};
}

void Emitter::operator()(const Assign& assign) {
  std::vector<llvm::Value*> inputs;
  std::vector<DType> types;
  for (const Operand& operand : assign.operands) {
    const Read* read = std::get_if<Read>(&operand);
    types.push_back(read != nullptr ? dtype_of(read->at) : DType::i64);
    inputs.push_back(
        read != nullptr ? load(*read)
                        : builder_.CreateSExt(widen(value_of(std::get<Index>(operand))),
                                              llvm_type(module_.getContext(), DType::i64, width_)));
  }
  llvm::Value* stops = nullptr;
  store(assign.target, emit_expr(builder_, target_, assign.expr, assign.lanes,
                                 {inputs, types, dtype_of(assign.target), width_}, &stops));
  if (stops == nullptr) return;
  llvm::Value* earlier = builder_.CreateLoad(builder_.getInt1Ty(), stopped_);
  builder_.CreateStore(builder_.CreateOr(earlier, in_any_lane(stops)), stopped_);
}

void Emitter::operator()(const Let& let) {
  if (varies(let.source.index)) {
    llvm::Value* any = in_any_lane(builder_.CreateIsNotNull(load({let.source})));
    return bind(let.var, builder_.CreateZExt(any, builder_.getInt64Ty()));
  }
  bind(let.var,
       emit_cast(builder_, target_, load_scalar(let.source), dtype_of(let.source), DType::i64));
}

void Emitter::operator()(const Prefetch& prefetch) {
  // A read of data, into the second-level cache.
  builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                           {address_of(at_lane(prefetch.at, 0)), builder_.getInt32(0),
                            builder_.getInt32(2), builder_.getInt32(1)});
}

void Emitter::operator()(const Loop& loop) {
  switch (loop.kind) {
    case LoopKind::serial: {
      llvm::Value* end = value_of(loop.extent);
      return emit_counted(loop, llvm::ConstantInt::get(end->getType(), 0), end);
    }
    case LoopKind::unrolled:
      for (int64_t i = 0; i < loop.extent.constant(); ++i) {
        constants_[loop.var] = i;
        emit(loop.body);
      }
      constants_.erase(loop.var);
      return;
    case LoopKind::vector:
      if (loop.extent.constant() <= 1)
        return (*this)({loop.var, loop.extent, LoopKind::unrolled, loop.body});
      lane_ = loop.var;
      width_ = static_cast<int>(loop.extent.constant());
      emit(loop.body);
      lane_.reset();
      width_ = 1;
      return;
    default: return emit_parallel(loop);
  }
}

void Emitter::emit_counted(const Loop& loop, llvm::Value* first, llvm::Value* end) {
  emit_branch(builder_.CreateICmpSLT(first, end), [&] {
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::BasicBlock* head = add_block("loop");
    builder_.CreateBr(head);
    builder_.SetInsertPoint(head);
    llvm::PHINode* counter =
        builder_.CreatePHI(end->getType(), 2, function_.var_names[loop.var.id]);
    counter->addIncoming(first, before);
    bind(loop.var, counter);
    emit(loop.body);
    llvm::Value* next = builder_.CreateNSWAdd(counter, llvm::ConstantInt::get(end->getType(), 1));
    counter->addIncoming(next, builder_.GetInsertBlock());
    llvm::BasicBlock* after = add_block("done");
    builder_.CreateCondBr(builder_.CreateICmpNE(next, end), head, after);
    builder_.SetInsertPoint(after);
  });
}

void Emitter::emit_branch(llvm::Value* condition, const std::function<void()>& then,
                          const std::function<void()>& otherwise) {
  const auto* known = llvm::dyn_cast_or_null<llvm::ConstantInt>(condition);
  if (condition == nullptr || known != nullptr) {
    const auto& taken = condition == nullptr || known->isOne() ? then : otherwise;
    if (taken) taken();
    return;
  }
  llvm::BasicBlock* yes = add_block("then");
  llvm::BasicBlock* no = add_block("else");
  llvm::BasicBlock* after = add_block("join");
  builder_.CreateCondBr(condition, yes, no);
  for (const auto& [block, body] : {std::pair(yes, &then), std::pair(no, &otherwise)}) {
    builder_.SetInsertPoint(block);
    if (*body) (*body)();
    builder_.CreateBr(after);
  }
  builder_.SetInsertPoint(after);
}

void Emitter::operator()(const If& branch) {
  const auto under = [&](llvm::Value* lanes, const Block& block) {
    llvm::Value* outside = mask_;
    mask_ = both(mask_, lanes);
    const auto* known = llvm::dyn_cast_or_null<llvm::Constant>(mask_);
    if (known == nullptr || !known->isNullValue()) emit(block);
    mask_ = outside;
  };
  const auto then = [&] {
    llvm::Value* lanes = test(branch.conditions, true);
    under(lanes, branch.then);
    if (lanes != nullptr && !branch.otherwise.empty())
      under(builder_.CreateNot(lanes), branch.otherwise);
  };
  emit_branch(test(branch.conditions, false), then, [&] { emit(branch.otherwise); });
}

}  // namespace systola::loops
