#include "compiler/loops/llvm/machine.h"

#include <llvm-c/Error.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include "core/error.h"

namespace systola::loops {
namespace {

// The schedules have already tiled, unrolled and vectorised.
constexpr const char* kPasses =
    "function(sroa,early-cse,simplifycfg,loop-mssa(licm),early-cse,adce)";

#if LLVM_VERSION_MAJOR >= 21
using TripleArgument = llvm::Triple;
#define SYSTOLA_GATE_CONST const
#else
using TripleArgument = std::string;
#define SYSTOLA_GATE_CONST
#endif
using SubtargetTriple = std::conditional_t<LLVM_VERSION_MAJOR >= 22, llvm::Triple, std::string>;

// Strength reduction would take most of the compile time, and the emitter's addresses are already
// one running base and a constant.
class SlowPassGate : public llvm::OptPassGate {
  bool shouldRunPass(llvm::StringRef name, llvm::StringRef) SYSTOLA_GATE_CONST override {
    return name != "Loop Strength Reduction";
  }
  bool isEnabled() const override { return true; }
};

const llvm::Target& back_end(const std::string& triple) {
  initialize_llvm();
  std::string why;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(TripleArgument(triple), why);
  if (target == nullptr) refuse("this build of LLVM has no back end for {}: {}", triple, why);
  return *target;
}

}  // namespace

void initialize_llvm() {
  [[maybe_unused]] static const bool done = [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    return true;
  }();
}

std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string& triple, const std::string& cpu,
                                                 const std::string& features) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      back_end(triple).createMCSubtargetInfo(SubtargetTriple(triple), cpu, features));
}

Machine::Machine(const std::string& triple, const std::string& cpu, const std::string& features) {
  llvm::TargetOptions options;
  if (llvm::Triple(triple).isRISCV()) options.MCOptions.ABIName = "lp64d";
  machine_.reset(back_end(triple).createTargetMachine(TripleArgument(triple), cpu, features,
                                                      options, llvm::Reloc::PIC_));
}

Machine::~Machine() = default;

void Machine::adopt(llvm::Module& module) const {
  module.setTargetTriple(TripleArgument(machine_->getTargetTriple().str()));
  module.setDataLayout(machine_->createDataLayout());
}

void Machine::optimize(llvm::Module& module) const {
  std::string complaints;
  llvm::raw_string_ostream stream(complaints);
  if (llvm::verifyModule(module, &stream)) throw InternalError("invalid LLVM IR: " + complaints);
  // The C interface spares this file LLVM's heaviest headers.
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error =
      LLVMRunPasses(llvm::wrap(&module), kPasses,
                    reinterpret_cast<LLVMTargetMachineRef>(machine_.get()), options);
  LLVMDisposePassBuilderOptions(options);
  if (error != nullptr) throw InternalError(llvm::toString(llvm::unwrap(error)));
}

std::string Machine::generate(llvm::Module& module, bool as_text) const {
  llvm::SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  const auto kind =
      as_text ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  SYSTOLA_ASSERT(!machine_->addPassesToEmitFile(passes, stream, nullptr, kind));
  SlowPassGate gate;
  llvm::OptPassGate& usual = module.getContext().getOptPassGate();
  module.getContext().setOptPassGate(gate);
  passes.run(module);
  module.getContext().setOptPassGate(usual);
  return {bytes.begin(), bytes.end()};
}

std::string Machine::object_code(llvm::Module& module) const {
  return generate(module, false);
}

std::string Machine::assembly(llvm::Module& module) const {
  return generate(module, true);
}

std::string to_text(const llvm::Module& module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, nullptr);
  return text;
}

}  // namespace systola::loops
