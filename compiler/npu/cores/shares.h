// How one kernel's work can be shared among the cores, and roughly what each way costs.
#pragma once

#include <optional>
#include <vector>

#include "compiler/npu/lower/nest.h"

namespace systola::npu {

// A box of a kernel's results, and the kernel that computes it on one core.
struct Share {
  Box box;
  Kernel kernel;
};

// Nothing if the kernel cannot be cut down to the box.
std::optional<Share> share_of(const Kernel& kernel, const Box& box, int core);

// Of the slowest core. Results that only their own core reads can stay on chip.
double shares_cycles(const Target& target, const std::vector<Share>& shares, bool are_private);

// The quickest cut into a grid along one or two axes, or else the whole on core 0.
std::vector<Share> best_shares(const Target& target, const KernelList& list, const Kernel& kernel);

}  // namespace systola::npu
