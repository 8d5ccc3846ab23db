// One run of a program that has entry points or arguments.
#pragma once

#include <map>
#include <string>

#include "isa/program/program.h"

namespace systola::isa {

struct Invocation {
  std::string entry;  // may be empty unless there are several
  std::map<std::string, int64_t> arguments;
};

// The entry point's instructions are [first, end).
struct InstructionRange {
  int64_t first = 0;
  int64_t end = 0;
};
InstructionRange range_of(const Program& program, size_t entry);
// Those of all entry points, or else the whole.
std::vector<InstructionRange> ranges_of(const Program& program);
// In DRAM, a range has core 0's instructions, then core 1's and so on. For each core, how many come
// before its first.
std::vector<int64_t> core_starts(const Program& program, InstructionRange range);
// The address in DRAM of each instruction.
std::vector<int64_t> code_addresses(const Program& program);

// The member that an affine changes, or null if the instruction has none such.
int64_t* field_of(Instruction& instruction, AffineField field);

// What the hardware makes of one entry point under these arguments: a plain program with the same
// DRAM, whose fields are final and whose idle instructions are marked. It is for the simulators and
// the reports; the code in DRAM stays that of `program`, which must have passed `check`. Refuses an
// unknown name, and a value that is missing or out of range.
Program specialize(const Program& program, const Invocation& invocation);

}  // namespace systola::isa
