// Finds two instructions that the waits leave unordered although they share memory or a bank's
// port. docs/hardware.md gives the rules.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "isa/footprint.h"

namespace systola::isa {

struct Race {
  int64_t earlier = 0;  // the other instruction's index in the program
  Access earlier_access;
  Access access;
  std::optional<int64_t> bank;  // if they share only its port
  int64_t missing_wait = 0;     // on the earlier one's engine
};

// Takes one core's instructions in order, in O(log n) amortised time for each access.
class RaceDetector {
 public:
  explicit RaceDetector(const Config& config);

  // Refuses a wait that reaches back before the program's start. Accesses are within bounds. After
  // a race, add no more.
  std::optional<Race> add(int64_t index, Engine engine,
                          const std::array<int64_t, kEngineCount>& waits,
                          std::span<const Access> accesses);

  // Of the engine's instructions so far.
  int64_t count(Engine engine) const { return std::ssize(clocks_[static_cast<size_t>(engine)]); }
  // How many of `other`'s have certainly completed once `started` of the engine's have started.
  int64_t completed_before(Engine engine, int64_t started, Engine other) const {
    if (started == 0) return 0;
    return clocks_[static_cast<size_t>(engine)][started - 1][static_cast<size_t>(other)];
  }

 private:
  // How many of each engine's instructions have certainly completed.
  using Clock = std::array<int64_t, kEngineCount>;

  struct Use {
    Access access;
    int engine = 0;
    int64_t ordinal = -1;  // among its engine's instructions
    int64_t index = 0;     // in the program
  };

  // One engine's view of a history: the uses that it has not yet waited for.
  class Pending {
   public:
    const Use* find_overlap(const std::vector<Use>& uses, int64_t completed, const Access& access);

   private:
    struct Piece {
      int64_t end = 0;
      size_t use = 0;
    };
    void paint(const Access& access, size_t use);

    size_t first_ = 0;                 // all before it have completed
    size_t painted_ = 0;               // all before it are in `pieces_`, or have completed
    std::map<int64_t, Piece> pieces_;  // disjoint, by their start: the latest use of each address
  };

  // One engine's reads, or its writes, of one space.
  struct History {
    std::vector<Use> uses;
    std::array<Pending, kEngineCount> views;
  };

  Clock clock_at_start(int engine, const Clock& waits) const;
  History& history(Space space, int engine, bool writes);
  const Use* memory_conflict(const Use& use, const Clock& clock);
  std::optional<Race> take_ports(const Use& use, const Clock& clock);
  Race race(const Use& earlier, const Use& use, std::optional<int64_t> bank) const;

  Config config_;
  std::array<std::vector<Clock>, kEngineCount> clocks_;  // at each instruction's start
  std::array<History, kSpaceCount * kEngineCount * 2> histories_;
  // By space, the last use of each bank's read and write port. A port's users are all ordered, so
  // whoever follows the last follows them all.
  std::array<std::vector<std::array<Use, 2>>, kSpaceCount> ports_;
};

}  // namespace systola::isa
