// Numbered jobs in forked processes, which share what the parent has prepared and die with it.
// SystemC's kernel is global, so threads would only take turns.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace systola::explore {

constexpr int kAttempts = 3;

struct Jobs {
  size_t count = 0;
  // In a worker. Its text goes to `done`.
  std::function<std::string(size_t job)> work;
  // In the parent, as jobs end. A job is `lost` once it has outlived `kAttempts` workers.
  std::function<void(size_t job, const std::string& result)> done;
  std::function<void(size_t job, const std::string& cause)> lost;
  // Asked several times a second. Jobs that are under way are then dropped.
  std::function<bool()> should_stop = [] { return false; };
};

void run_in_workers(const Jobs& jobs, int workers);

}  // namespace systola::explore
