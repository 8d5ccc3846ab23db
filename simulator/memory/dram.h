// The contents of DRAM while a program runs.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>

#include "isa/program.h"

namespace systola::sim {

class Dram {
 public:
  // Holds the program's constants and code, and zeros elsewhere.
  explicit Dram(const isa::Program& program);

  std::span<std::byte> bytes() { return {data_.get(), size_}; }
  std::span<const std::byte> bytes() const { return {data_.get(), size_}; }

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };
  std::unique_ptr<std::byte, Free> data_;
  size_t size_ = 0;
};

}  // namespace systola::sim
