// A function of the loop IR as a GPU's kernel. A dialect gives the few operations that differ.
#pragma once

#include <llvm/IR/Module.h>

#include "compiler/gpu/target.h"
#include "compiler/loops/llvm/emitter.h"

namespace systola::gpu {

// LLVM's numbers, which all the dialects share.
constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

struct KernelSite {
  llvm::Module& module;
  const loops::Function& function;
  const loops::ScalarTarget& scalars;
  const Target& target;
};

class KernelEmitter : public loops::Emitter {
 public:
  explicit KernelEmitter(const KernelSite& site);

  void define();

 protected:
  virtual void mark_kernel(llvm::Function& kernel) = 0;
  // Along x, as int32.
  virtual llvm::Value* thread_number() = 0;
  virtual llvm::Value* block_number() = 0;
  virtual void emit_barrier() = 0;
  // The int32 of the thread whose number differs in the bits of the mask.
  virtual llvm::Value* swap_word(llvm::Value* word, int lane_mask) = 0;
  virtual void emit_mma(const loops::Mma& /*mma*/) { SYSTOLA_ASSERT(false); }

  llvm::CallInst* call(const std::string& name, llvm::Type* result,
                       llvm::ArrayRef<llvm::Value*> operands = {});
  llvm::GlobalVariable* add_shared(const std::string& name, int64_t size_bytes);

  const Target& gpu_;

 private:
  llvm::Value* buffer_address(loops::BufferId id) override;
  int64_t base_alignment_bytes(const loops::Buffer& buffer) const override;
  void emit_parallel(const loops::Loop& loop) override;
  void emit_fail(llvm::Value* value) override;
  void emit_collective(const loops::Collective& collective) override;
  void emit_shuffle(const loops::Shuffle& shuffle);

  llvm::Function* entry_ = nullptr;
  unsigned arguments_ = 0;
  int64_t shared_bytes_ = 0;
};

// Each is in the file of its dialect.
void define_ptx_kernel(const KernelSite& site);
void define_opencl_kernel(const KernelSite& site);
void define_amd_kernel(const KernelSite& site);
// Makes the shared object that AMD's runtimes load. Refuses if LLVM's linker is absent.
std::string link_code_object(const std::string& object);

}  // namespace systola::gpu
