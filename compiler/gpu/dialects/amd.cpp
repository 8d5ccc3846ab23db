// Kernels for AMD's GPUs, and their code object.
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>

#include "compiler/gpu/dialects/kernel_emitter.h"
#include "core/io/files.h"
#include "core/io/process.h"

namespace systola::gpu {
namespace {

class AmdEmitter : public KernelEmitter {
 public:
  using KernelEmitter::KernelEmitter;

 private:
  void mark_kernel(llvm::Function& kernel) override {
    kernel.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
    kernel.setVisibility(llvm::GlobalValue::ProtectedVisibility);
    kernel.addFnAttr("amdgpu-flat-work-group-size", fmt::format("{0},{0}", function_.threads()));
    kernel.addFnAttr("uniform-work-group-size", "true");
    // It reads only its own parameters.
    kernel.addFnAttr("amdgpu-no-implicitarg-ptr");
  }

  llvm::Value* thread_number() override {
    return call("llvm.amdgcn.workitem.id.x", builder_.getInt32Ty());
  }
  llvm::Value* block_number() override {
    return call("llvm.amdgcn.workgroup.id.x", builder_.getInt32Ty());
  }

  // The instruction itself orders no memory.
  void emit_barrier() override {
    const llvm::SyncScope::ID block = module_.getContext().getOrInsertSyncScopeID("workgroup");
    builder_.CreateFence(llvm::AtomicOrdering::Release, block);
    call("llvm.amdgcn.s.barrier", builder_.getVoidTy());
    builder_.CreateFence(llvm::AtomicOrdering::Acquire, block);
  }

  // It takes a lane's number in bytes.
  llvm::Value* swap_word(llvm::Value* word, int lane_mask) override {
    llvm::Value* lane = builder_.CreateAnd(thread_number(), gpu_.warp_threads - 1);
    return call("llvm.amdgcn.ds.bpermute", word->getType(),
                {builder_.CreateShl(builder_.CreateXor(lane, lane_mask), 2), word});
  }
};

std::filesystem::path find_linker() {
  // The wheel has its own.
  if (auto own = data_directory() / "ld.lld"; std::filesystem::exists(own)) return own;
  for (const char* name : {"ld.lld-22", "ld.lld-21", "ld.lld-20", "ld.lld-19", "ld.lld"}) {
    if (const auto found = find_program(name)) return *found;
  }
  refuse("a code object for AMD needs LLVM's linker, ld.lld, on the PATH; Debian has it in lld-19");
}

std::string temporary_file(const char* ending) {
  llvm::SmallString<128> path;
  if (const std::error_code error = llvm::sys::fs::createTemporaryFile("systola", ending, path))
    refuse("no temporary file can be made: {}", error.message());
  return std::string(path);
}

}  // namespace

void define_amd_kernel(const KernelSite& site) {
  AmdEmitter(site).define();
}

std::string link_code_object(const std::string& object) {
  const std::filesystem::path linker = find_linker();
  const std::string input = temporary_file("o");
  const llvm::FileRemover input_remover(input);
  const std::string output = temporary_file("hsaco");
  const llvm::FileRemover output_remover(output);
  write_file(input, object);
  const ProcessResult result =
      run_process({linker, {"-shared", "--no-undefined", input, "-o", output}});
  if (!result.succeeded) refuse("{} failed: {}", linker.string(), result.output);
  return read_file(output);
}

}  // namespace systola::gpu
