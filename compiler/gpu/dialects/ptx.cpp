// Kernels for NVIDIA's GPUs, by NVVM's intrinsics.
#include <llvm/Config/llvm-config.h>

#include "compiler/gpu/dialects/kernel_emitter.h"

namespace systola::gpu {
namespace {

using namespace loops;

class PtxEmitter : public KernelEmitter {
 public:
  using KernelEmitter::KernelEmitter;

 private:
  // Knowing the block's size, ptxas can give each thread all the registers that there are for it.
  void mark_kernel(llvm::Function& kernel) override {
    kernel.setCallingConv(llvm::CallingConv::PTX_Kernel);
#if LLVM_VERSION_MAJOR >= 21
    kernel.addFnAttr("nvvm.maxntid", std::to_string(function_.threads()));
#else
    llvm::LLVMContext& context = module_.getContext();
    module_.getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(
            context, {llvm::ValueAsMetadata::get(&kernel), llvm::MDString::get(context, "maxntidx"),
                      llvm::ValueAsMetadata::get(builder_.getInt32(function_.threads()))}));
#endif
  }

  llvm::Value* thread_number() override {
    return call("llvm.nvvm.read.ptx.sreg.tid.x", builder_.getInt32Ty());
  }
  llvm::Value* block_number() override {
    return call("llvm.nvvm.read.ptx.sreg.ctaid.x", builder_.getInt32Ty());
  }

  void emit_barrier() override {
#if LLVM_VERSION_MAJOR >= 21
    call("llvm.nvvm.barrier.cta.sync.aligned.all", builder_.getVoidTy(), {builder_.getInt32(0)});
#else
    call("llvm.nvvm.barrier0", builder_.getVoidTy());
#endif
  }

  llvm::Value* swap_word(llvm::Value* word, int lane_mask) override {
    return call("llvm.nvvm.shfl.sync.bfly.i32", word->getType(),
                {builder_.getInt32(-1), word, builder_.getInt32(lane_mask),
                 builder_.getInt32(gpu_.warp_threads - 1)});
  }

  void emit_mma(const Mma& mma) override {
    const DType a = dtype_of(mma.a.front());
    const DType b = dtype_of(mma.b.front());
    const auto sign = [](DType type) { return type == DType::i8 ? "s8" : "u8"; };
    const std::string types = a == DType::f16 ? "f32.f32"
                              : a == b        ? sign(a)
                                              : fmt::format("{}.{}", sign(a), sign(b));
    const size_t rows = 8 * mma.a.size() / mma.b.size();
    const size_t depth = 16 * mma.b.size() / size_bytes(a);
    llvm::Type* word = builder_.getInt32Ty();
    if (a == DType::f16) word = llvm::FixedVectorType::get(builder_.getHalfTy(), 2);

    std::vector<llvm::Value*> operands;
    for (const std::vector<Access>* fragment : {&mma.a, &mma.b}) {
      for (const Access& at : *fragment)
        operands.push_back(builder_.CreateAlignedLoad(word, address_of(at), llvm::Align(4)));
    }
    const auto sum = [&](size_t i) {
      return Access{mma.sum.buffer, mma.sum.index + static_cast<int64_t>(i)};
    };
    for (size_t i = 0; i < rows / 4; ++i) operands.push_back(load({sum(i)}));
    llvm::Value* result =
        call(fmt::format("llvm.nvvm.mma.m{}n8k{}.row.col.{}", rows, depth, types),
             llvm::StructType::get(module_.getContext(),
                                   std::vector(rows / 4, operands.back()->getType())),
             operands);
    for (unsigned i = 0; i < rows / 4; ++i) store(sum(i), builder_.CreateExtractValue(result, i));
  }
};

}  // namespace

void define_ptx_kernel(const KernelSite& site) {
  PtxEmitter(site).define();
}

}  // namespace systola::gpu
