#include "simulator/memory/dram.h"

#include <algorithm>

#include "isa/program/encoding.h"
#include "isa/program/invocation.h"

namespace systola::sim {
namespace {

std::span<std::byte> part(std::span<std::byte> whole, int64_t address, int64_t size_bytes) {
  SYSTOLA_ASSERT(address >= 0 && size_bytes <= std::ssize(whole) - address);
  return whole.subspan(address, size_bytes);
}

}  // namespace

Dram::Dram(const isa::Program& program) : Dram(program.dram_bytes) {
  if (program.timing_only) refuse("the program was compiled for timing only and has no values");
  for (const isa::Segment& segment : program.constants) {
    const Tensor& contents = segment.contents.get();
    std::copy_n(contents.data(), contents.size_bytes(),
                part(bytes(), segment.address, contents.size_bytes()).data());
  }
  write_code(program);
}

Dram Dram::with_code_only(const isa::Program& program) {
  Dram dram(program.dram_bytes);
  dram.write_code(program);
  return dram;
}

void Dram::write_code(const isa::Program& program) {
  const int64_t word_bytes = program.hardware.config().instruction_bytes;
  for (size_t i = 0; const int64_t address : isa::code_addresses(program)) {
    isa::encode(program.hardware, program.instructions[i++], part(bytes(), address, word_bytes));
  }
}

}  // namespace systola::sim
