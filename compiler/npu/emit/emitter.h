// Collects the instructions of a whole program, in an order that would be right if each ran alone.
// Waits and the final order come later.
#pragma once

#include <vector>

#include "compiler/npu/emit/cutoffs.h"
#include "compiler/npu/emit/scratchpad.h"
#include "compiler/npu/lower/dram_map.h"
#include "compiler/npu/target.h"

namespace systola::npu {

class Emitter {
 public:
  Emitter(const Target& target, std::vector<Buffer> buffers, const isa::Program* linked);

  const Target& target;
  DramMap dram;
  std::vector<isa::Instruction> instructions;
  const Numbers* numbers = nullptr;  // to trace the scales into them

  // What follows is this kernel's.
  void begin(const Kernel& kernel);
  Scratchpad& scratchpad() { return cores_[core_].scratchpad; }
  bool is_beside_products() const { return is_beside_products_; }

  // For rings whose sizes are given. Refuses those that do not fit.
  void allocate(std::vector<RingRequest> rings);
  // Refuses the program if at least `count` more instructions make it too long. A kernel asks
  // before it lists its tiles.
  void expect(double count) const;
  void emit(const isa::Instruction& instruction);
  // These move a box between DRAM and the scratchpad, where it is dense. One that stays on chip
  // needs no store.
  void load(const Operand& box, int64_t address, const Cutoffs& cutoffs = {},
            int64_t alignment_bytes = 1);
  void store(const Operand& box, int64_t address, const Cutoffs& cutoffs = {},
             const std::optional<CopyKernel::Shift>& shift = {});
  // Loads the box into a ring, unless it is still there or stays on chip. Gives its address.
  // There, each run of its last axis starts at a multiple of `alignment_bytes`.
  int64_t fetch(int ring, const Operand& box, const Cutoffs& cutoffs = {},
                int64_t alignment_bytes = 1);
  // Where to compute a box: in a ring's next slot, or in its own place on chip.
  int64_t make_room(int ring, const Operand& box);
  // Loads the entries that `count` indices at `index_address` pick from a box of a table.
  void gather(const Operand& table, int64_t index_address, int64_t count, int64_t address);
  // The first row of the next accumulator banks, in turn.
  int64_t next_accumulator_banks(int64_t count);

 private:
  std::vector<isa::Instruction> transfer(isa::Engine direction, const Operand& box, int64_t address,
                                         const Cutoffs& cutoffs, int64_t alignment_bytes = 1);

  struct Core {
    Scratchpad scratchpad;
    int64_t accumulator_bank = 0;
  };

  std::vector<Core> cores_;
  uint8_t core_ = 0;
  std::optional<int> skip_argument_;
  bool is_beside_products_ = false;
};

// Refuses a kernel for which even the smallest tiles need these rings.
[[noreturn]] void refuse_too_small(const isa::Config& config, std::span<const RingRequest> rings);

}  // namespace systola::npu
