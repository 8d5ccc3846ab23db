// Checks how a program lays out DRAM: its code, its constants, its state and its bindings.
#pragma once

#include <string>
#include <vector>

#include "isa/footprint.h"
#include "isa/program/program.h"

namespace systola::isa {

class MemoryMap {
 public:
  // Refuses parts that leave the program's DRAM, or that overlap and must not.
  explicit MemoryMap(const Program& program);

  // Refuses a DRAM access that leaves the program's DRAM, or that writes to code or a constant.
  void check_access(const Access& access) const;

 private:
  struct Region {
    std::string name;
    int64_t begin = 0;
    int64_t end = 0;
  };
  Region region(std::string name, int64_t address, int64_t size) const;
  Region binding_region(const Program& program, const Binding& binding, std::string name) const;

  int64_t dram_bytes_ = 0;
  std::vector<Region> read_only_;  // disjoint, not empty, and in order
};

}  // namespace systola::isa
