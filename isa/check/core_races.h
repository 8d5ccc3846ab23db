// Finds two instructions of different cores that no `await` orders although they share DRAM.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "isa/check/races.h"
#include "isa/shared_dram.h"

namespace systola::isa {

struct CoreRace {
  DramHistory::Use earlier;
  Access access;
};

class CoreRaceDetector {
 public:
  // `cores` has each core's own detector.
  CoreRaceDetector(const Program& program, std::span<const RaceDetector> cores);

  // Takes the instructions in order, each after its core's detector has. Refuses an `await` of
  // instructions that do not come before it, so no program that passes can deadlock.
  std::optional<CoreRace> add(int64_t index);

 private:
  // For each core, how many of its LOAD's and of its STORE's instructions have completed.
  using Progress = std::array<std::array<int32_t, 2>, kMostCores>;

  struct Core {
    std::vector<int64_t> awaits;         // their places among LOAD's instructions
    std::vector<Progress> known{{}};     // before the first, and after each
    std::array<DramHistory, 2> history;  // of reads and of writes

    // What it knows of the others once its LOAD has got past so many instructions.
    const Progress& known_after(int64_t loads) const;
  };

  void add_await(size_t core, const Dma& await);

  const Program& program_;
  std::span<const RaceDetector> detectors_;
  DramRegions regions_;
  std::vector<Core> cores_;
};

}  // namespace systola::isa
