// Kernels that call OpenCL's built-in functions, for opencl_c.h to print.
#include "compiler/gpu/dialects/kernel_emitter.h"
#include "compiler/gpu/dialects/opencl_c.h"

namespace systola::gpu {
namespace {

class OpenClEmitter : public KernelEmitter {
 public:
  using KernelEmitter::KernelEmitter;

 private:
  void mark_kernel(llvm::Function& kernel) override {
    kernel.addFnAttr(kThreadsAttribute, std::to_string(function_.threads()));
  }

  llvm::Value* position(const char* name) {
    llvm::CallInst* number = call(name, builder_.getInt32Ty(), {builder_.getInt32(0)});
    number->setDoesNotAccessMemory();
    return number;
  }
  llvm::Value* thread_number() override { return position("get_local_id"); }
  llvm::Value* block_number() override { return position("get_group_id"); }

  void emit_barrier() override { call(kBarrier, builder_.getVoidTy())->setConvergent(); }

  // Every thread of the block reaches it, as the schedules see to.
  llvm::Value* swap_word(llvm::Value* word, int lane_mask) override {
    if (swapped_ == nullptr) swapped_ = add_shared("swapped", 4 * function_.threads());
    const auto place = [&](llvm::Value* thread) {
      return builder_.CreateGEP(word->getType(), swapped_, thread);
    };
    builder_.CreateStore(word, place(thread_number()));
    emit_barrier();
    word =
        builder_.CreateLoad(word->getType(), place(builder_.CreateXor(thread_number(), lane_mask)));
    emit_barrier();
    return word;
  }

  llvm::Value* swapped_ = nullptr;
};

}  // namespace

void define_opencl_kernel(const KernelSite& site) {
  OpenClEmitter(site).define();
}

}  // namespace systola::gpu
