#include "runtime/figures/launches.h"

namespace systola::runtime {

std::vector<const loops::Launch*> launches_of(const KernelFacts& facts) {
  std::vector<const loops::Launch*> launches;
  for (const loops::Plan* plan : facts.plans) {
    for (const loops::Launch& launch : plan->launches) launches.push_back(&launch);
  }
  return launches;
}

sim::ptx::Counts total_counts(const RunResult& result) {
  sim::ptx::Counts total;
  for (const sim::ptx::Counts& counts : result.launch_counts) total += counts;
  return total;
}

}  // namespace systola::runtime
