#include "compiler/gpu/dialects/kernel_emitter.h"

#include "compiler/gpu/index_width.h"

namespace systola::gpu {

using namespace loops;

namespace {

constexpr int64_t kWidestAccessBytes = 16;

}  // namespace

KernelEmitter::KernelEmitter(const KernelSite& site)
    : Emitter(site.module, site.function, site.scalars), gpu_(site.target) {
  if (fits_32_bits(function_)) index_type_ = builder_.getInt32Ty();
}

void KernelEmitter::define() {
  const auto count = std::ranges::count(function_.buffers, Space::argument, &Buffer::space);
  const std::vector<llvm::Type*> parameters(count + 1, builder_.getPtrTy(kGlobalSpace));
  entry_ = llvm::Function::Create(llvm::FunctionType::get(builder_.getVoidTy(), parameters, false),
                                  llvm::Function::ExternalLinkage, function_.name, module_);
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
  mark_kernel(*entry_);
  emit_body(entry_);
  builder_.CreateRetVoid();
  SYSTOLA_ASSERT(shared_bytes_ <= gpu_.shared_bytes && function_.threads() <= gpu_.most_threads);
}

llvm::CallInst* KernelEmitter::call(const std::string& name, llvm::Type* result,
                                    llvm::ArrayRef<llvm::Value*> operands) {
  std::vector<llvm::Type*> types;
  for (llvm::Value* operand : operands) types.push_back(operand->getType());
  return builder_.CreateCall(
      module_.getOrInsertFunction(name, llvm::FunctionType::get(result, types, false)), operands);
}

llvm::GlobalVariable* KernelEmitter::add_shared(const std::string& name, int64_t size_bytes) {
  shared_bytes_ += size_bytes;
  auto* type = llvm::ArrayType::get(builder_.getInt8Ty(), size_bytes);
  auto* memory = new llvm::GlobalVariable(module_, type, false, llvm::GlobalValue::InternalLinkage,
                                          llvm::UndefValue::get(type),
                                          fmt::format("{}_{}", function_.name, name), nullptr,
                                          llvm::GlobalValue::NotThreadLocal, kSharedSpace);
  memory->setAlignment(llvm::Align(kWidestAccessBytes));
  return memory;
}

llvm::Value* KernelEmitter::buffer_address(BufferId id) {
  const Buffer& buffer = function_.buffers[id];
  if (buffer.space == Space::argument) return entry_->getArg(arguments_++);
  SYSTOLA_ASSERT(buffer.space == Space::shared);
  return add_shared(buffer.name, buffer.count * size_bytes(buffer.dtype));
}

// A GPU makes a wide access only if it is known to be aligned.
int64_t KernelEmitter::base_alignment_bytes(const Buffer& buffer) const {
  if (buffer.space == Space::registers) return size_bytes(buffer.dtype);
  return buffer.is_aligned ? kWidestAccessBytes : size_bytes(buffer.dtype);
}

void KernelEmitter::emit_parallel(const Loop& loop) {
  llvm::Value* number = loop.kind == LoopKind::thread ? thread_number() : block_number();
  bind(loop.var, builder_.CreateZExt(number, index_type_));
  emit(loop.body);
}

void KernelEmitter::emit_fail(llvm::Value* value) {
  llvm::Value* status = entry_->getArg(entry_->arg_size() - 1);
  builder_.CreateStore(builder_.getInt64(1), status);
  builder_.CreateStore(value, builder_.CreateConstGEP1_64(builder_.getInt64Ty(), status, 1));
  builder_.CreateRetVoid();
  builder_.SetInsertPoint(add_block("unreachable"));
}

void KernelEmitter::emit_collective(const Collective& collective) {
  if (const auto* shuffle = std::get_if<Shuffle>(&collective)) return emit_shuffle(*shuffle);
  if (const auto* mma = std::get_if<Mma>(&collective)) return emit_mma(*mma);
  emit_barrier();
}

// A word at a time.
void KernelEmitter::emit_shuffle(const Shuffle& shuffle) {
  llvm::Value* value = load({shuffle.source});
  const unsigned bits = 8 * size_bytes(dtype_of(shuffle.source));
  llvm::Type* whole = builder_.getIntNTy(bits);
  llvm::Value* own = builder_.CreateBitCast(value, whole);
  llvm::Value* theirs = nullptr;
  for (unsigned low = 0; low < bits; low += 32) {
    llvm::Value* word = builder_.CreateZExtOrTrunc(low == 0 ? own : builder_.CreateLShr(own, low),
                                                   builder_.getInt32Ty());
    word = swap_word(word, shuffle.lane_mask);
    word = builder_.CreateZExtOrTrunc(word, whole);
    theirs = low == 0 ? word : builder_.CreateOr(theirs, builder_.CreateShl(word, low));
  }
  store(shuffle.target, builder_.CreateBitCast(theirs, value->getType()));
}

}  // namespace systola::gpu
