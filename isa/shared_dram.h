// The bytes of DRAM that each core's transfers touch. Cores that share a layer write interleaved
// parts of one tensor, which their bounding intervals cannot tell apart.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "isa/footprint.h"
#include "isa/program/program.h"

namespace systola::isa {

// Runs of bytes under loops that step forwards from `bounds.begin`.
struct DramRegion {
  struct Steps {
    int64_t count = 1;
    int64_t stride = 0;
  };

  Access bounds;
  int64_t run_bytes = 0;
  std::array<Steps, 4> loops;

  // False if the bounds are apart, or if the two keep to different parts of one's stride.
  bool may_meet(const DramRegion& other) const;
};

// Gives the regions of a program's transfers, for every value of the arguments.
class DramRegions {
 public:
  explicit DramRegions(const Program& program);

  // Nothing if it touches no DRAM, or only reads a constant.
  std::optional<DramRegion> of(const Instruction& instruction) const;

 private:
  const Program& program_;
  std::vector<std::pair<int64_t, int64_t>> constants_;  // their ends and beginnings, in order
};

// Regions in the order in which they complete.
class DramHistory {
 public:
  struct Use {
    DramRegion region;
    int64_t count = 0;  // how many instructions have completed once it has; rising
    int64_t index = 0;  // in the program
  };

  void add(const Use& use);
  // The latest that may meet the region, of those beyond the first `completed`. Null if none.
  const Use* latest(const DramRegion& region, int64_t completed) const;

 private:
  struct Hull {
    int64_t begin = 0;
    int64_t end = 0;
  };

  std::vector<Use> uses_;
  std::array<std::vector<Hull>, 4> hulls_;  // of each 8 uses, of each 8 of those, and so on
};

}  // namespace systola::isa
