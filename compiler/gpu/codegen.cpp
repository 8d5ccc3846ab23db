#include "compiler/gpu/codegen.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>

#include <numeric>

#include "compiler/gpu/index_width.h"
#include "compiler/gpu/program.h"
#include "compiler/loops/llvm/emitter.h"
#include "compiler/loops/llvm/machine.h"

namespace systola::gpu {
namespace {

using namespace loops;

constexpr const char* kTriple = "nvptx64-nvidia-cuda";
// The first with all the forms of mma that sm_75 has. A newer architecture raises it.
constexpr const char* kFeatures = "+ptx65";
constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;
constexpr int64_t kWidestAccessBytes = 16;

std::string processor_name(int arch) {
  return fmt::format("sm_{}", arch);
}

class GpuEmitter : public Emitter {
 public:
  GpuEmitter(llvm::Module& module, const Function& function, const ScalarTarget& target)
      : Emitter(module, function, target) {
    if (fits_32_bits(function)) index_type_ = builder_.getInt32Ty();
  }

  void define() {
    const auto count = std::ranges::count(function_.buffers, Space::argument, &Buffer::space);
    const std::vector<llvm::Type*> parameters(count + 1, builder_.getPtrTy(kGlobalSpace));
    entry_ =
        llvm::Function::Create(llvm::FunctionType::get(builder_.getVoidTy(), parameters, false),
                               llvm::Function::ExternalLinkage, function_.name, module_);
    entry_->setCallingConv(llvm::CallingConv::PTX_Kernel);
    entry_->setDoesNotThrow();
    entry_->setConvergent();
    const std::vector<bool> written = find_written(function_);
    unsigned next = 0;
    for (size_t id = 0; id < written.size(); ++id) {
      if (function_.buffers[id].space != Space::argument) continue;
      entry_->addParamAttr(next, llvm::Attribute::NoAlias);
      // Such loads go through the read-only cache.
      if (!written[id]) entry_->addParamAttr(next, llvm::Attribute::ReadOnly);
      ++next;
    }
    limit_threads();
    emit_body(entry_);
    builder_.CreateRetVoid();
  }

 private:
  // Knowing the block's size, ptxas can give each thread all the registers that there are for it.
  void limit_threads() {
#if LLVM_VERSION_MAJOR >= 21
    entry_->addFnAttr("nvvm.maxntid", std::to_string(function_.threads()));
#else
    llvm::LLVMContext& context = module_.getContext();
    module_.getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(
            context, {llvm::ValueAsMetadata::get(entry_), llvm::MDString::get(context, "maxntidx"),
                      llvm::ValueAsMetadata::get(builder_.getInt32(function_.threads()))}));
#endif
  }

  llvm::Value* call(const std::string& intrinsic, llvm::Type* result,
                    llvm::ArrayRef<llvm::Value*> operands = {}) {
    std::vector<llvm::Type*> types;
    for (llvm::Value* operand : operands) types.push_back(operand->getType());
    return builder_.CreateCall(
        module_.getOrInsertFunction("llvm.nvvm." + intrinsic,
                                    llvm::FunctionType::get(result, types, false)),
        operands);
  }

  llvm::Value* buffer_address(BufferId id) override {
    const Buffer& buffer = function_.buffers[id];
    if (buffer.space == Space::argument) return entry_->getArg(arguments_++);
    SYSTOLA_ASSERT(buffer.space == Space::shared);
    auto* type =
        llvm::ArrayType::get(builder_.getInt8Ty(), buffer.count * size_bytes(buffer.dtype));
    auto* memory = new llvm::GlobalVariable(
        module_, type, false, llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
        fmt::format("{}_{}", function_.name, buffer.name), nullptr,
        llvm::GlobalValue::NotThreadLocal, kSharedSpace);
    memory->setAlignment(llvm::Align(kWidestAccessBytes));
    return memory;
  }

  // A GPU makes a wide access only if it is known to be aligned.
  int64_t base_alignment_bytes(const Buffer& buffer) const override {
    if (buffer.space == Space::registers) return size_bytes(buffer.dtype);
    return buffer.is_aligned ? kWidestAccessBytes : size_bytes(buffer.dtype);
  }

  void emit_parallel(const Loop& loop) override {
    const char* counter =
        loop.kind == LoopKind::thread ? "read.ptx.sreg.tid.x" : "read.ptx.sreg.ctaid.x";
    bind(loop.var, builder_.CreateZExt(call(counter, builder_.getInt32Ty()), index_type_));
    emit(loop.body);
  }

  void emit_fail(llvm::Value* value) override {
    llvm::Value* status = entry_->getArg(entry_->arg_size() - 1);
    builder_.CreateStore(builder_.getInt64(1), status);
    builder_.CreateStore(value, builder_.CreateConstGEP1_64(builder_.getInt64Ty(), status, 1));
    builder_.CreateRetVoid();
    builder_.SetInsertPoint(add_block("unreachable"));
  }

  void emit_collective(const Collective& collective) override {
    std::visit([&](const auto& operation) { emit_one(operation); }, collective);
  }

  void emit_one(const Barrier& /*barrier*/) {
#if LLVM_VERSION_MAJOR >= 21
    call("barrier.cta.sync.aligned.all", builder_.getVoidTy(), {builder_.getInt32(0)});
#else
    call("barrier0", builder_.getVoidTy());
#endif
  }

  // A word at a time.
  void emit_one(const Shuffle& shuffle) {
    llvm::Value* value = load({shuffle.source});
    const unsigned bits = 8 * size_bytes(dtype_of(shuffle.source));
    llvm::Type* whole = builder_.getIntNTy(bits);
    llvm::Value* own = builder_.CreateBitCast(value, whole);
    llvm::Value* theirs = nullptr;
    for (unsigned low = 0; low < bits; low += 32) {
      llvm::Value* word = builder_.CreateZExtOrTrunc(low == 0 ? own : builder_.CreateLShr(own, low),
                                                     builder_.getInt32Ty());
      word = call("shfl.sync.bfly.i32", word->getType(),
                  {builder_.getInt32(-1), word, builder_.getInt32(shuffle.lane_mask),
                   builder_.getInt32(kWarpThreads - 1)});
      word = builder_.CreateZExtOrTrunc(word, whole);
      theirs = low == 0 ? word : builder_.CreateOr(theirs, builder_.CreateShl(word, low));
    }
    store(shuffle.target, builder_.CreateBitCast(theirs, value->getType()));
  }

  void emit_one(const Mma& mma) {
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
        call(fmt::format("mma.m{}n8k{}.row.col.{}", rows, depth, types),
             llvm::StructType::get(module_.getContext(),
                                   std::vector(rows / 4, operands.back()->getType())),
             operands);
    for (unsigned i = 0; i < rows / 4; ++i) store(sum(i), builder_.CreateExtractValue(result, i));
  }

  llvm::Function* entry_ = nullptr;
  unsigned arguments_ = 0;
};

}  // namespace

int supported_arch(int arch) {
  constexpr int kNewestTried = 90;
  const auto known = subtarget(kTriple, processor_name(kOldestArch), "");
  arch = std::min(arch, kNewestTried);
  while (!known->isCPUStringValid(processor_name(arch))) --arch;
  return arch;
}

std::string generate_ptx(std::span<const Function> functions, int arch, std::string* llvm_text) {
  const Machine machine(kTriple, processor_name(arch), kFeatures);
  const ScalarTarget target = scalar_target(kTriple, processor_name(arch), kFeatures);
  llvm::LLVMContext context;
  llvm::Module module("systola", context);
  machine.adopt(module);
  for (const Function& function : functions) GpuEmitter(module, function, target).define();
  machine.optimize(module);
  if (llvm_text != nullptr) *llvm_text = to_text(module);
  return machine.assembly(module);
}

}  // namespace systola::gpu
