// Object code, linked into this process by LLVM's ORC JIT.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "compiler/cpu/compile.h"

namespace systola::runtime {

class Jit {
 public:
  // Refuses bytes that are no object file for this machine.
  explicit Jit(std::span<const std::string> objects);
  ~Jit();

  // Valid while this lives.
  cpu::Kernel find(const std::string& symbol) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace systola::runtime
