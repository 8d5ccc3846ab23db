// Compiles and times every model on each of several hardwares, in worker processes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/progress.h"
#include "explore/suggest/results.h"
#include "explore/sweep/evaluate.h"

namespace systola::explore {

struct HardwareTrial {
  Measurement measured;
  std::string refusal;  // of a model that cannot be compiled; `measured` is then incomplete
};

struct TrialBench {
  std::span<const PreparedModel> models;
  sim::Technology technology;
  int jobs = 1;
  Progress progress;

  // Throws ProgramFault if a worker dies or meets a fault.
  std::vector<HardwareTrial> run(std::span<const isa::Hardware> hardwares) const;
};

}  // namespace systola::explore
