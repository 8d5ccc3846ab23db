#include "runtime/cpu/jit.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Object/ObjectFile.h>

#include "compiler/loops/llvm/machine.h"
#include "core/error.h"

namespace systola::runtime {
namespace {

void check(llvm::Error error) {
  if (error) refuse("its code cannot be linked: {}", llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> value) {
  check(value.takeError());
  return std::move(*value);
}

}  // namespace

struct Jit::State {
  std::string reported;  // the cause of a failed look-up, which LLVM would otherwise print
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

Jit::Jit(std::span<const std::string> objects) : state_(std::make_unique<State>()) {
  loops::initialize_llvm();
  // Kernels have no constructors to run. The process's own symbols give them libc and libm.
  state_->jit = checked(llvm::orc::LLJITBuilder()
                            .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                            .setLinkProcessSymbolsByDefault(true)
                            .create());
  llvm::orc::LLJIT& jit = *state_->jit;
  jit.getExecutionSession().setErrorReporter([state = state_.get()](llvm::Error error) {
    state->reported = llvm::toString(std::move(error));
  });
  for (const std::string& object : objects) {
    auto buffer = llvm::MemoryBuffer::getMemBufferCopy(object, "kernels");
    const auto file = checked(llvm::object::ObjectFile::createObjectFile(*buffer));
    if (!file->isELF() || file->getArch() != jit.getTargetTriple().getArch()) {
      refuse("its code is {}, and this machine is {}", file->getFileFormatName().str(),
             jit.getTargetTriple().str());
    }
    check(jit.addObjectFile(std::move(buffer)));
  }
}

Jit::~Jit() = default;

cpu::Kernel Jit::find(const std::string& symbol) const {
  auto address = state_->jit->lookup(symbol);
  if (address) return address->toPtr<cpu::Kernel>();
  const std::string cause = llvm::toString(address.takeError());
  refuse("its kernel '{}' cannot be linked: {}", symbol,
         state_->reported.empty() ? cause : state_->reported);
}

}  // namespace systola::runtime
