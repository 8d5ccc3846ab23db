// A simulator of the PTX that our GPU back end writes. It computes values and checks the rules that
// a GPU leaves unchecked; it knows nothing of time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace systola::sim::ptx {

struct Counts {
  int64_t warp_instructions = 0;
  int64_t thread_instructions = 0;
  int64_t mma_instructions = 0;  // by warp
  int64_t global_read_bytes = 0;
  int64_t global_write_bytes = 0;
  // The 32-byte sectors that each warp's accesses touch, which shows how well they coalesce.
  int64_t global_sectors = 0;
  int64_t shared_read_bytes = 0;
  int64_t shared_write_bytes = 0;

  Counts& operator+=(const Counts& other) {
    for (const auto count :
         {&Counts::warp_instructions, &Counts::thread_instructions, &Counts::mma_instructions,
          &Counts::global_read_bytes, &Counts::global_write_bytes, &Counts::global_sectors,
          &Counts::shared_read_bytes, &Counts::shared_write_bytes})
      this->*count += other.*count;
    return *this;
  }
};

// One thread uses it at a time.
class Machine {
 public:
  // Refuses, by its line, any instruction or directive that it does not know. A block that runs
  // more warp instructions than its budget is taken to hang.
  explicit Machine(std::string_view ptx, int64_t block_budget_instructions = int64_t{1} << 31);
  ~Machine();

  // Global memory, at a multiple of 256 and apart from all other allocations. It starts as a
  // pattern that is a NaN in every float type.
  uint64_t allocate(int64_t size_bytes);
  // The range must lie within one allocation.
  std::span<std::byte> memory(uint64_t address, int64_t size_bytes);

  // Refuses a launch that a GPU would refuse.
  // A ProgramFault names the kernel, the line, the block, the thread and the rule that it broke.
  Counts launch(const std::string& kernel, int64_t blocks, int threads,
                std::span<const uint64_t> parameters);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace systola::sim::ptx
