// The processor that code is generated for, and what the schedules need to know of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace systola::cpu {

struct Target {
  std::string triple;
  std::string cpu;                // as LLVM names it
  std::string features;           // "+avx2,+fma,..."
  int vector_bytes = 32;          // 4 without a vector unit
  int registers = 16;             // that hold vectors
  bool multiplies_pairs = false;  // of 16-bit integers, and adds each pair, in one instruction
  // Of four bytes by four signed ones, and adds all, in one instruction.
  bool dots_unsigned = false;
  bool dots_signed = false;
  bool has_tiles = false;  // AMX
  int64_t l2_bytes = 512 << 10;
};

// With neither, this machine. With a triple, that architecture's baseline unless `cpu` names a
// processor, such as "x86-64-v3" or "neoverse-n1". Refuses what it does not know.
Target find_target(const std::optional<std::string>& triple = {},
                   const std::optional<std::string>& cpu = {});

// Why this machine cannot run code for `target`, or nothing if it can.
std::optional<std::string> why_not_runnable(const Target& target);

}  // namespace systola::cpu
