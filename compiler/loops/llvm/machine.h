// LLVM's back ends: finding one, and taking a module through it.
#pragma once

#include <memory>
#include <string>

namespace llvm {
class MCSubtargetInfo;
class Module;
class TargetMachine;
}  // namespace llvm

namespace systola::loops {

// Registers the back ends with LLVM, once. All else here calls it.
void initialize_llvm();

std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string& triple, const std::string& cpu,
                                                 const std::string& features);

// One thread uses it at a time.
class Machine {
 public:
  Machine(const std::string& triple, const std::string& cpu, const std::string& features);
  ~Machine();

  // Gives a new module the machine's triple and data layout.
  void adopt(llvm::Module& module) const;
  // Verifies it and runs the few passes that scheduled code still needs.
  void optimize(llvm::Module& module) const;
  std::string object_code(llvm::Module& module) const;
  std::string assembly(llvm::Module& module) const;

 private:
  std::string generate(llvm::Module& module, bool as_text) const;

  std::unique_ptr<llvm::TargetMachine> machine_;
};

std::string to_text(const llvm::Module& module);

}  // namespace systola::loops
