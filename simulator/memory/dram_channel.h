// One channel of a DRAM device behind its controller, in the device's clocks. Each access takes the
// earliest clocks that the timing constraints leave free among those already given out. So it may
// overtake accesses of other banks, but never delays a read that came before it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "isa/config/dram_device.h"

namespace systola::sim {

struct DramCounts {
  int64_t accesses = 0;
  int64_t activations = 0;  // the other accesses found their row open

  DramCounts& operator+=(const DramCounts& other) {
    accesses += other.accesses;
    activations += other.activations;
    return *this;
  }
  bool operator==(const DramCounts&) const = default;
};

class DramChannel {
 public:
  // As an address: a row that is never open, in each bank in turn.
  static constexpr int64_t kAnywhere = -1;
  // As an address: the row that the last such access opened.
  static constexpr int64_t kSameRow = -2;

  struct Command {
    int64_t clock = 0;
    int32_t bank = 0;  // of all groups; its group is the rest of a division by their number
    bool writes = false;
  };
  // For tests. An activation has its row in `rows`, and so has each access.
  struct Log {
    std::vector<Command> activations;
    std::vector<Command> accesses;
    std::vector<int64_t> activated_rows;
    std::vector<int64_t> accessed_rows;
  };

  // `device` and `log` must outlive it.
  explicit DramChannel(const isa::DramDevice& device, Log* log = nullptr);

  // Each takes one access that arrives in this clock, or with the one before if that came later.
  // A read gives the clock by which its data has come. A write is posted, and gives the clock in
  // which it enters the write buffer.
  int64_t read(int64_t address, int64_t clock);
  int64_t write(int64_t address, int64_t clock);
  // With the writes that are still in the buffer.
  DramCounts finish();

 private:
  static constexpr int64_t kLongAgo = INT64_MIN / 2;

  struct Place {
    int64_t access = 0;  // its number in the address space; negative if it has no address
    int64_t row = 0;
    int32_t bank = 0;
  };
  struct Bank {
    int64_t row = kLongAgo;
    int64_t open_until = kLongAgo;  // when a refresh closes it
    int64_t last_access = kLongAgo;
    int64_t precharge_from = kLongAgo;
  };

  // Commands of one kind, in order, with the clocks that must lie between any two.
  class Commands {
   public:
    // By whether the earlier writes, whether the later does, and whether they share a group.
    using Gaps = std::array<std::array<std::array<int64_t, 2>, 2>, 2>;
    Commands(const Gaps& gaps, int64_t groups);

    int64_t first_free_clock(Command command) const;
    // The same, if no five may lie within `window` clocks.
    int64_t first_free_clock(Command command, int64_t window) const;
    bool has_other_bank_after(int64_t clock, int32_t bank) const;
    void add(const Command& command);
    // Of the one that has `places` - 1 after it.
    int64_t clock_from_end(int64_t places) const;
    // Forgets those that cannot hold back one from this clock on, but for the last `kept`.
    void forget_before(int64_t clock, size_t kept);

   private:
    size_t first_after(int64_t clock) const;

    Gaps gaps_;
    int64_t longest_gap_ = 0;
    int32_t group_mask_;
    std::vector<Command> all_;
  };

  Place place_of(int64_t address);
  void arrive(int64_t clock);
  void drain_writes(int64_t clock);
  int64_t schedule(const Place& place, bool writes, int64_t ready);
  int64_t open_row(const Place& place, bool writes, int64_t ready);
  int64_t recovery_clocks(bool writes) const;

  const isa::DramDevice& device_;
  Log* log_;
  int access_shift_;
  int group_shift_ = 0;  // these three in an access's number
  int bank_shift_ = 0;
  int row_shift_ = 0;
  std::vector<Bank> banks_;
  Commands accesses_;
  Commands activations_;

  int64_t now_ = 0;
  int64_t strays_ = 0;  // rows opened for accesses without an address
  int64_t last_read_ = -1;
  int64_t last_read_clock_ = kLongAgo;
  std::vector<Place> buffered_;
  int64_t last_write_clock_ = 0;
  std::vector<int64_t> drained_;  // the clocks of the batch before, which free its places
  DramCounts counts_;
};

}  // namespace systola::sim
