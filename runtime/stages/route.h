// The way that one run takes through a program's stages.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/graph/flow.h"

namespace systola::runtime {

struct Visit {
  size_t stage = 0;
  std::map<std::string, int64_t> lengths;  // that cut it short. One that is absent cuts nothing

  bool operator==(const Visit&) const = default;
};
using Route = std::vector<Visit>;

// By stage.
using Jumps = std::span<const std::optional<graph::Jump>>;

// Visits the stages from the first on. `holds` gives the condition of the jump that ends the stage
// just visited. Refuses a loop that goes past its limit.
void walk(Jumps jumps, const std::function<void(size_t stage)>& visit,
          const std::function<bool(const graph::Jump&)>& holds);

// The dearer side of every branch, and the most turns of every loop.
Route longest_route(Jumps jumps, std::span<const double> costs);

}  // namespace systola::runtime
