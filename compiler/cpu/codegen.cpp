#include "compiler/cpu/codegen.h"

#include <llvm/IR/Module.h>

#include "compiler/loops/llvm/emitter.h"
#include "compiler/loops/llvm/machine.h"

namespace systola::cpu {
namespace {

using namespace loops;

// The work is in a function of its own whose parameters are the buffers, because only parameters
// can tell LLVM that they do not overlap.
class CpuEmitter : public Emitter {
 public:
  CpuEmitter(llvm::Module& module, const Function& function, const Target& target)
      : Emitter(module, function, scalar_target(target.triple, target.cpu, target.features)),
        vector_bits_(std::to_string(8 * target.vector_bytes)) {}

  void define() {
    std::vector<llvm::Type*> parameters{builder_.getInt64Ty(), builder_.getInt64Ty(),
                                        builder_.getPtrTy()};
    for (const Buffer& buffer : function_.buffers) {
      slots_.push_back(parameters.size());
      if (buffer.space != Space::registers) parameters.push_back(builder_.getPtrTy());
    }
    work_ = declare(function_.name + ".work", parameters, llvm::Function::InternalLinkage);
    for (llvm::Argument& argument : work_->args()) {
      if (argument.getType()->isPointerTy()) argument.addAttr(llvm::Attribute::NoAlias);
    }
    emit_body(work_);
    builder_.CreateRet(builder_.getInt32(0));
    define_entry();
  }

 private:
  llvm::Function* declare(const std::string& name, llvm::ArrayRef<llvm::Type*> parameters,
                          llvm::Function::LinkageTypes linkage) {
    auto* function = llvm::Function::Create(
        llvm::FunctionType::get(builder_.getInt32Ty(), parameters, false), linkage, name, module_);
    function->setDoesNotThrow();
    function->addFnAttr("prefer-vector-width", vector_bits_);
    return function;
  }

  void define_entry() {
    llvm::Type* pointer = builder_.getPtrTy();
    llvm::Function* entry =
        declare(function_.name, {pointer, builder_.getInt64Ty(), builder_.getInt64Ty(), pointer},
                llvm::Function::ExternalLinkage);
    builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "entry", entry));
    std::vector<llvm::Value*> values{entry->getArg(1), entry->getArg(2), entry->getArg(3)};
    const ScratchLayout scratch = lay_out_scratch(function_);
    uint64_t arguments = 0;
    for (size_t id = 0; id < function_.buffers.size(); ++id) {
      if (function_.buffers[id].space == Space::argument) {
        values.push_back(builder_.CreateLoad(
            pointer, builder_.CreateConstGEP1_64(pointer, entry->getArg(0), arguments++)));
      } else if (function_.buffers[id].space == Space::scratch) {
        values.push_back(builder_.CreateConstGEP1_64(builder_.getInt8Ty(), entry->getArg(3),
                                                     scratch.offsets[id]));
      }
    }
    builder_.CreateRet(builder_.CreateCall(work_, values));
  }

  llvm::Value* buffer_address(BufferId id) override { return work_->getArg(slots_[id]); }

  void emit_parallel(const Loop& loop) override {
    emit_counted(loop, work_->getArg(0), work_->getArg(1));
  }

  void emit_fail(llvm::Value* value) override {
    builder_.CreateStore(value, work_->getArg(2));
    builder_.CreateRet(builder_.getInt32(1));
    builder_.SetInsertPoint(add_block("unreachable"));
  }

  std::string vector_bits_;
  llvm::Function* work_ = nullptr;
  std::vector<size_t> slots_;  // each buffer's parameter
};

}  // namespace

std::string generate_object(std::span<const Function* const> functions, const Target& target,
                            std::string* llvm_text) {
  const Machine machine(target.triple, target.cpu, target.features);
  llvm::LLVMContext context;
  context.setDiscardValueNames(llvm_text == nullptr);
  llvm::Module module("systola", context);
  machine.adopt(module);
  for (const Function* function : functions) CpuEmitter(module, *function, target).define();
  machine.optimize(module);
  if (llvm_text != nullptr) *llvm_text = to_text(module);
  return machine.object_code(module);
}

}  // namespace systola::cpu
